// The chart's alerts and dashboard as Helm renders them, and promtool to judge them. No control plane is needed.
import { execFileSync, spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { kubernetesTool } from '../harness/binaries.ts';
import { CHART } from '../harness/cluster.ts';
import { scratchFolder } from '../harness/processes.ts';
import { promtoolPath } from '../harness/promtool.ts';

export function renderedAll(values, namespace = 'ops') {
  const args = ['template', 'taintkeeper', CHART, '-n', namespace, '-f', '-'];
  const options = { input: JSON.stringify(values), encoding: 'utf8', stdio: 'pipe' } as const;
  return parseAllDocuments(execFileSync(kubernetesTool('helm'), args, options))
    .map((each) => each.toJS())
    .filter(Boolean);
}

export const rendered = (kind, values, namespace?) =>
  renderedAll(values, namespace).find((object) => object.kind === kind);

export const alertRules = (namespace?) =>
  rendered('PrometheusRule', { alerts: { enabled: true } }, namespace).spec.groups.flatMap(
    ({ rules }) => rules,
  );

/** Returns promtool's complaint, or nothing. */
function promtool(args, files) {
  const { path: cwd, remove } = scratchFolder();
  for (const [name, content] of Object.entries(files))
    writeFileSync(join(cwd, name), JSON.stringify(content));
  const { status, stdout, stderr } = spawnSync(promtoolPath(), args, { cwd, encoding: 'utf8' });
  remove();
  return status === 0 ? '' : `exit ${status}: ${stdout}${stderr}`;
}

const ruleFile = (rules) => ({ 'rules.json': { groups: [{ name: 'taintkeeper', rules }] } });

export const checkRules = (rules) => promtool(['check', 'rules', 'rules.json'], ruleFile(rules));

export const testRules = (rules, tests) =>
  promtool(['test', 'rules', 'tests.json'], {
    ...ruleFile(rules),
    'tests.json': { rule_files: ['rules.json'], tests: tests.map((each) => ({ interval: '1m', ...each })) },
  });

export function series(metric, labels, values) {
  const matchers = Object.entries(labels).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return { series: `${metric}{${matchers.join()}}`, values };
}
