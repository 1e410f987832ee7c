import fc from 'fast-check';
import { expect, test } from 'vitest';
import { summarize as summarizeActions } from '../../src/admission/actions.ts';
import { doctorFindings } from '../../src/diagnosis/doctor.ts';
import { diagnoseCluster, summarize } from '../../src/diagnosis/cluster.ts';
import { toStatus } from '../../src/diagnosis/conditions.ts';
import { explainNode } from '../../src/diagnosis/node-explanation.ts';
import { gateReport } from '../../src/diagnosis/reports.ts';
import { describeAll } from '../../src/diagnosis/wording/table.ts';
import { selects } from '../../src/scheduling/selectors.ts';
import { admit, contextOf } from '../admission/admit.ts';
import { daemonSet, gate, placement, pod, rule } from '../builders.ts';
import { nodeManifest } from '../harness/kubelet.ts';
import { clusters, gateSpecs } from './clusters.ts';

const NO_AUTOSCALERS = {
  nodePools: [],
  autoscalers: [],
  sourceOf: () => undefined,
};
const problems = (findings) => findings.filter(({ severity }) => severity === 'problem');
const messages = (findings) => problems(findings).map(({ message }) => message);

test('the status, `status`, `explain` and `doctor` agree on any cluster', () => {
  const seen = new Set();
  fc.assert(
    fc.property(clusters, (build) => {
      const snapshot = build().snapshot();
      const { cluster, nodes, now } = snapshot;
      const summary = summarize(snapshot);
      const doctor = doctorFindings(snapshot, NO_AUTOSCALERS);
      const byDoctor = (name) => describeAll(doctor.filter((each: any) => each.node === name));
      for (const node of nodes) {
        const listed = messages(summary.nodes.find(({ name }) => name === node.name)?.findings ?? []);
        expect(messages(explainNode(node, cluster, [], now).findings)).toEqual(listed);
        expect(messages(byDoctor(node.name))).toEqual(listed);
        for (const { reason } of problems(byDoctor(node.name))) seen.add(reason);
      }
      const { index, setting } = diagnoseCluster(snapshot);
      for (const each of cluster.policies.gates) {
        const status: any = toStatus(gateReport(each, setting, index), { generation: 1, status: {} }, now);
        const its = doctor.filter(
          ({ policy, type }: any) => policy === each.id && type !== 'toleration-missing',
        );
        const found = problems(describeAll(its));
        const degraded = status.conditions[1];
        expect(degraded.status).toBe(found.length > 0 ? 'True' : 'False');
        expect([...found.map(({ reason }) => reason), 'NoProblems']).toContain(degraded.reason);
        const count = (...types) =>
          new Set(its.filter(({ type }) => types.includes(type)).map((one: any) => one.node)).size;
        expect([status.nodesTimedOut, status.nodesUncovered]).toEqual([
          count('timed-out', 'overdue'),
          count('uncovered'),
        ]);
        expect(summary.gates.find(({ name }) => name === each.name)).toMatchObject({
          waiting: status.nodesWaiting,
          timedOut: status.nodesTimedOut,
          uncovered: status.nodesUncovered,
        });
      }
    }),
    { seed: 10, numRuns: 400 },
  );
  expect([...seen]).toEqual(
    expect.arrayContaining([
      'WriteRefused',
      'TaintMismatch',
      'NodeNotSelected',
      'NoAgent',
      'TimedOut',
      'Uncovered',
      'KeptOffByTaint',
    ]),
  );
});

test("past every timeout, a node that still has a gate's key is never called fine", () => {
  fc.assert(
    fc.property(clusters, (build) => {
      const scene = build().settle(1000).settle(1000).settle(1000);
      const snapshot = scene.snapshot();
      const { gates } = snapshot.cluster.policies;
      const listed = summarize(snapshot).nodes.filter(({ findings }) => problems(findings).length > 0);
      const shut = snapshot.nodes.filter(({ taints, labels }) =>
        gates.some(
          ({ spec }) =>
            selects(spec.nodeSelector, labels) && taints.some(({ key }) => key === spec.taint.key),
        ),
      );
      expect(listed.map(({ name }) => name)).toEqual(expect.arrayContaining(shut.map(({ name }) => name)));
    }),
    { seed: 11, numRuns: 200 },
  );
});

const dryRuns = fc.oneof(
  gateSpecs.map((spec) => gate('dry', { ...spec, dryRun: true })),
  fc.constantFrom('hot=other:NoSchedule', 'example.com/a:NoExecute', 'dedicated=x:NoSchedule').map((text) =>
    rule('dry', [text], {
      dryRun: true,
      tolerate: [{ namespace: 'default' }],
      matchFeatures: rule('hot', []).spec.rules[0].matchFeatures,
    }),
  ),
  fc.constant(placement('dry', { dryRun: true, priority: 9, inherit: ['nodeSelector'] })),
);

test('adding a dry run changes no patch, plan or live finding', () => {
  fc.assert(
    fc.property(clusters, dryRuns, (build, dryRun) => {
      const observe = (scene) => ({
        nodes: scene.nodes,
        events: scene.events,
        findings: doctorFindings(scene.snapshot(), NO_AUTOSCALERS).filter(
          (each: any) => !each.dryRun && each.policy !== `${dryRun.kind}/dry`,
        ),
        patches: [pod('a'), pod('other'), daemonSet('b'), nodeManifest('n', { labels: { pool: 'x' } })].map(
          (object) => admit(object, contextOf([...scene.policies, placement('p')])).patch,
        ),
      });
      expect(observe(build(dryRun))).toEqual(observe(build()));
    }),
    { seed: 12, numRuns: 200 },
  );
});

test('a dry run reports the difference that it would make', () => {
  const dry = gate('dry', { taint: { key: 'dedicated' }, dryRun: true });
  expect(summarizeActions(admit(pod('other'), contextOf([placement('p'), dry])).actions, true)).toBe(
    'PlacementPolicy/p: no longer tolerate dedicated',
  );
});
