// Random lives of nodes: reboots, silences, flapping agents, remediations and changes of leader.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readRecord } from '../../src/model/record.ts';
import { gate, gateTaint, remediation } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

const NODES = ['n0', 'n1', 'n2'];
const TIMEOUTS_MS = 900_000;
const node = fc.constantFrom(...NODES);
const steps = fc.oneof(
  fc.tuple(fc.constantFrom('ready', 'ready', 'crash', 'crash', 'lose', 'reboot', 'join', 'remediate'), node),
  fc.tuple(fc.constantFrom('silence', 'return', 'ready', 'remediate'), node),
  fc.tuple(fc.constant('wait'), fc.constantFrom(2, 70, 400, 1000)),
  fc.tuple(fc.constantFrom('failover', 'outage')),
);

test('a gate never evicts, keeps its budget and its timeouts, and never opens on evidence from another boot', () => {
  const closedFor = new Set();
  fc.assert(
    fc.property(fc.array(steps, { minLength: 20, maxLength: 50 }), (life: any[]) => {
      const closeAgain = { when: ['Reboot', 'RemediationEnd', 'AgentUnready'], maxNodes: 1 };
      const scene = newScene(gate('g', { closeAgain, taintNewNodes: true }));
      scene.addAgent('g');
      const [readyInBoot, waited] = [{}, {}];
      let isLed = true;
      const actions = {
        ready(name) {
          scene.startPod('g', name, true);
          readyInBoot[name] = scene.nodes[name].status.nodeInfo.bootID;
        },
        crash: (name) => scene.crash('g', name),
        lose: (name) => (scene.pods = scene.pods.filter(({ spec }) => spec.nodeName !== name)),
        // A kubelet corrects its pods within a second. The model lets a leader look first, and then take any time.
        reboot(name) {
          scene.reboot(name).report('True', undefined, name);
          if (!isLed) scene.crash('g', name);
        },
        silence: (name) => scene.report('Unknown', undefined, name),
        return: (name) => scene.report('True', undefined, name),
        join(name) {
          actions.lose(name);
          scene.addNode(name, isLed ? [gateTaint('g')] : []).metadata.uid += scene.now;
          delete waited[name];
        },
        remediate(name) {
          const others = scene.policies.filter(({ metadata }) => metadata.name !== name);
          const request = scene.pinned(remediation(name));
          request.status.nodeUID = scene.nodes[name].metadata.uid;
          scene.policies = others.length < scene.policies.length ? others : [...others, request];
        },
        wait: (seconds) => (scene.now += seconds * 1000),
        failover: () => ((isLed = true), scene.changeLeader()),
        outage: () => (isLed = false),
      };
      for (const name of NODES) actions.join(name);
      scene.settle();
      for (const [action, argument] of life) {
        scene.now += 2000;
        const wasLed = isLed;
        actions[action](argument);
        if (!isLed) continue;
        scene.events = [];
        scene.settle();
        const owners = NODES.flatMap((name) =>
          readRecord(scene.record(name))!.taints.flatMap((entry) => entry.owners),
        );
        for (const owner of owners) closedFor.add(owner.closedFor);
        expect(owners.filter((owner) => owner.closedFor === 'AgentUnready').length).toBeLessThanOrEqual(1);
        for (const name of NODES) {
          const own = scene.nodes[name].spec.taints.filter(({ key }) => key === gateTaint('g').key);
          expect(own.filter(({ effect }) => effect !== 'NoSchedule')).toEqual([]);
          const events = scene.events.filter((event) => event.node === name).map(({ reason }) => reason);
          const isStale = readyInBoot[name] !== scene.nodes[name].status.nodeInfo.bootID;
          expect(events.includes('GateOpened') && isStale).toBe(false);
          // A hold without a clock ends with the downtime.
          const isForDowntime = !!scene.record(name)?.includes('NodeDown');
          expect(isForDowntime && !scene.node(name).isDown).toBe(false);
          if (isForDowntime) own.length = 0;
          // The time for which its agents could have started.
          const isBlocked =
            scene.node(name).isDown || scene.taints(name).some((each) => each.includes('remediation'));
          const isRunning =
            own.length > 0 && !events.includes('GateClosed') && !events.includes('TimeoutsRestarted');
          const before = waited[name];
          const ms = isRunning && before ? before.ms + (before.isBlocked ? 0 : scene.now - before.at) : 0;
          waited[name] = { ms: wasLed ? ms : 0, isBlocked, at: scene.now };
          expect(isBlocked ? 0 : waited[name].ms).toBeLessThanOrEqual(TIMEOUTS_MS);
        }
      }
    }),
    { seed: 12, numRuns: 150 },
  );
  expect([...closedFor]).toEqual(
    expect.arrayContaining(['Reboot', 'RemediationEnd', 'AgentUnready', 'CatchUp', 'NodeDown']),
  );
});
