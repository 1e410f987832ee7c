// `plan` on files, from starting the program until it has printed and exited.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { daemonSet, gate, gateTaint, requirement, taint } from '../test/builders.ts';
import { scratchFolder } from '../test/harness/processes.ts';
import { taintkeeper } from '../test/harness/program.ts';
import { nodePool, ownDeployment } from '../test/rehearsal/inventories.ts';
import { interleave, report } from './figures.ts';
import { container } from './objects.ts';

const [GROUPS, DAEMON_SETS, GATES] = [50, 200, 10];
const range = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** Every pool makes two kinds of node, and every tenth has a taint that keeps the agents off. */
const OBJECTS = [
  ownDeployment({ tolerations: [{ operator: 'Exists' }] }),
  ...range(GROUPS, (index) =>
    nodePool(`pool-${index}`, {
      requirements: [requirement('kubernetes.io/arch', 'In', 'amd64', 'arm64')],
      startupTaints: range(GATES, (each) => gateTaint(`agent-${each}`)),
      taints: index % 10 === 0 ? [taint('dedicated:NoSchedule')] : [],
    }),
  ),
  ...range(GATES, (index) =>
    gate(`agent-${index}`, { whenNoAgent: 'Skip', after: index % 3 > 0 ? [`agent-${index - 1}`] : [] }),
  ),
  ...range(DAEMON_SETS, (index) => {
    const arch = { 'kubernetes.io/arch': index === 0 ? 'amd64' : 'arm64' };
    const spec = { containers: [container(index)], nodeSelector: index % 20 === 0 ? arch : {} };
    return daemonSet(`agent-${index}`, { spec });
  }),
];

export async function plan() {
  const folder = scratchFolder();
  const texts = {
    YAML: OBJECTS.map((each) => stringify(each)).join('---\n'),
    JSON: JSON.stringify({ apiVersion: 'v1', kind: 'List', items: OBJECTS }, undefined, 2),
  };
  for (const [name, text] of Object.entries(texts)) writeFileSync(join(folder.path, name), text);
  const times = await interleave(Object.keys(texts), async (name) => {
    const start = performance.now();
    const { stdout } = await taintkeeper(['plan', join(folder.path, name), '-o', 'json']);
    const elapsed = performance.now() - start;
    const opening = JSON.parse(stdout).groups.filter(({ outcome }) => outcome === 'opens');
    if (opening.length !== GROUPS * 0.9) throw new Error(`${opening.length} groups open`);
    return elapsed;
  });
  for (const [name, text] of Object.entries(texts))
    report(
      `ms for ${GROUPS} groups, ${DAEMON_SETS} DaemonSets, in ${Math.round(text.length / 1000)} KB of ${name}`,
      times[name],
    );
  folder.remove();
}
