import { describe, expect, test } from 'vitest';
import { app, gate, gateTaint, remediation } from '../builders.ts';
import { closingFor, running, SHUT } from './running.ts';

describe('Reboot, on a node that is down', () => {
  const down = () => closingFor('Reboot').report('Unknown').crash('a', 'n').settle();

  test.each([
    ['Unknown', undefined],
    ['False', 'node is shutting down'],
    ['False', 'container runtime is down, node is shutting down'],
  ])('the taint is there before it returns (%s, %s)', (status, message) => {
    expect(closingFor('Reboot').report(status, message).settle().taints()).toEqual(SHUT);
  });

  test('a node whose kubelet still reports is not down', () => {
    expect(closingFor('Reboot').report('False', 'PLEG is not healthy').settle().taints()).toEqual([]);
  });

  test('it waits with no timeout and no further write, under any leader', () => {
    const scene = down();
    const { writes } = scene;
    expect(scene.run(899).states()).toEqual(['waiting']);
    scene.settle(86_400).changeLeader().settle(86_400);
    expect([scene.taints(), scene.states()]).toEqual([SHUT, ['waiting', 'blocked']]);
    expect([scene.writes - writes, scene.reasons().slice(2)]).toEqual([0, ['GateClosed']]);
  });

  test('the timeouts start with the new boot', () => {
    const scene = down().settle(86_400).reboot().report('True');
    expect(scene.plan('n').taints).toEqual([gateTaint('a')]);
    expect(scene.settle().settle(599).taints()).toEqual(SHUT);
    expect(scene.settle(2).taints()).toEqual([]);
    expect(scene.reasons().at(-1)).toBe('GateTimedOut');
  });

  test('back in the same boot it opens at once, whatever its agent does', () => {
    const scene = down().settle(86_400).report('True').settle();
    expect([scene.taints(), scene.states()]).toEqual([[], []]);
    expect([scene.run(599).states(), scene.run(1).reasons().slice(-2)]).toEqual([
      [],
      ['TaintRemoved', 'Uncovered'],
    ]);
  });

  test('its downtime does not count towards unreadyFor', () => {
    const scene = running({ closeAgain: { when: ['Reboot', 'AgentUnready'] } });
    scene.report('Unknown').crash('a', 'n').settle().settle(3600);
    expect(scene.report('True').settle().settle(59).taints()).toEqual([]);
    expect(scene.settle(1).taints()).toEqual(SHUT);
  });

  test.each([
    ['is held open', ({ policies }) => (policies[0].spec.holdOpen = true)],
    ['no longer closes', ({ policies }) => delete policies[0].spec.closeAgain],
    ['is deleted', ({ policies }) => policies.pop()],
  ])('it opens when the gate %s', (_, change) => {
    const scene = down();
    change(scene);
    expect(scene.settle().taints()).toEqual([]);
  });

  test('a taint that someone lifts is not put back, but the new boot closes the node', () => {
    const scene = down();
    scene.nodes.n.spec.taints = [];
    expect([scene.settle(60).changeLeader().settle(60).taints(), scene.reasons().slice(3)]).toEqual([
      [],
      ['GateOpenedByHand'],
    ]);
    expect(scene.reboot().report('True').settle().taints()).toEqual(SHUT);
  });

  test('a remediation takes its place, and hands the node back to the gate', () => {
    const scene = down();
    scene.policies.push(scene.pinned(remediation('n')));
    expect(scene.settle().taints()).not.toContain(SHUT[0]);
    scene.reboot().report('True').settle().settle(3600).policies.pop();
    expect(scene.plan('n').taints).toEqual([gateTaint('a')]);
  });

  test("it stays open unless taintkeeper's own pods could start behind the taint", () => {
    const scene = closingFor('Reboot').report('Unknown');
    const taintsWith = (...tolerations) =>
      scene.plan('n', { replicas: () => [{ node: 'other', spec: { tolerations } }] }).taints;
    expect([taintsWith(), taintsWith({ key: 'example.com/a', operator: 'Exists' })]).toEqual([
      [],
      [gateTaint('a')],
    ]);
    const isChangedWhileUnknown = () => scene.plan('n', { replicas: () => undefined }).isChange;
    expect([isChangedWhileUnknown(), scene.settle() && isChangedWhileUnknown()]).toEqual([false, false]);
  });

  test('that holds too while every replica is being replaced', () => {
    const scene = closingFor('Reboot').report('Unknown');
    expect(scene.plan('n', { replicas: () => [], ownTolerations: [] }).taints).toEqual([]);
  });

  test('it counts as waiting only while the taint is there, though writes are refused', () => {
    const [open, shut] = [closingFor('Reboot').report('Unknown').crash('a', 'n'), down().report('True')];
    for (const scene of [open, shut]) scene.writeRefusals = { n: 'denied' };
    expect([open, shut].map((scene) => [scene.run(3600).taints(), scene.states()])).toEqual([
      [[], ['write-refused', 'blocked']],
      [SHUT, ['write-refused', 'waiting']],
    ]);
  });

  test('a gate that turns invalid keeps its taint, and once mended knows of the reboot', () => {
    const scene = down();
    scene.policies[0].spec.after = ['a'];
    expect(scene.settle().reboot().report('True').settle(60).taints()).toEqual(SHUT);
    expect(scene.states()).toEqual(['gate-removed']);
    delete scene.policies[0].spec.after;
    expect([scene.settle().taints(), scene.states()]).toEqual([SHUT, ['waiting']]);
  });

  test('if a remediation ends before it returns, the timeouts start as it does', () => {
    const scene = running({ closeAgain: { when: ['Reboot', 'RemediationEnd'] } });
    scene.policies.push(scene.pinned(remediation('n')));
    scene.report('Unknown').crash('a', 'n').settle().policies.pop();
    expect([scene.settle().settle(86_400).taints(), scene.states()]).toEqual([SHUT, ['waiting', 'blocked']]);
    scene.reboot().report('True').settle();
    expect([scene.run(599).taints(), scene.run(2).taints()]).toEqual([SHUT, []]);
  });

  test('a new leader keeps the taint before it has read the agents, in either boot', () => {
    for (const scene of [down(), down().reboot().report('True')])
      expect(scene.changeLeader().plan('n', { agentPods: () => undefined }).taints).toEqual([gateTaint('a')]);
  });

  test('gates that share a taint add it once', () => {
    const scene = closingFor('Reboot');
    const closeAgain = { when: ['Reboot'] };
    scene.policies.push(gate('b', { taint: gateTaint('a'), agents: [app('a')], closeAgain }));
    expect([scene.report('Unknown').settle().taints(), scene.states()]).toEqual([
      SHUT,
      ['waiting', 'waiting'],
    ]);
  });

  test('a gate that only shares the taint lets go with it', () => {
    const scene = closingFor('Reboot');
    scene.policies.push(gate('b', { taint: gateTaint('a'), agents: [app('a')] }));
    expect(scene.settle().report('Unknown').crash('a', 'n').run(60).taints()).toEqual(SHUT);
    expect(scene.report('True').settle().taints()).toEqual([]);
  });
});
