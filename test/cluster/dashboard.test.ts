import { collectDefaultMetrics, Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { processMetrics } from '../../src/cli/serve/process-metrics.ts';
import { controllerMetrics } from '../../src/controller/metrics.ts';
import { admissionMetrics } from '../../src/server/metrics.ts';
import { ServingCertificate } from '../../src/tls/serving-certificate.ts';
import { alertRules, checkRules, rendered, series, testRules } from './monitoring.ts';

const configMap = (dashboard) => rendered('ConfigMap', { dashboard });
const dashboard = JSON.parse(configMap({ enabled: true }).data['taintkeeper.json']);
const panels = dashboard.panels.filter(({ type }) => type !== 'row');
const filledIn = (expr) =>
  expr.replaceAll('$namespace', 'ops').replaceAll(/\$__(rate_interval|range)\b/g, '5m');
const captures = (text, pattern) => [...text.matchAll(pattern)].map(([, first]) => first);

const queries = [
  ...panels.flatMap(({ targets }) =>
    targets.map(({ expr, legendFormat = '' }) => ({
      expr: filledIn(expr),
      shown: captures(legendFormat, /\{\{(\w+)\}\}/g),
    })),
  ),
  ...dashboard.templating.list
    .filter(({ type }) => type === 'query')
    .map(({ query }) => /^label_values\((.+), (\w+)\)$/.exec(query)!)
    .map(([, expr, label]) => ({ expr, shown: [label] })),
  ...alertRules().map(({ expr, annotations }) => ({
    expr,
    shown: captures(annotations.summary, /\$labels\.(\w+)/g),
  })),
];

/** Each series name that a scrape can give, with its labels and help. */
function offeredSeries() {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  admissionMetrics(registry);
  processMetrics(registry, new ServingCertificate());
  controllerMetrics(registry);
  const offered = new Map();
  for (const { name, type, labelNames, help } of registry.getMetricsAsArray()) {
    // Prometheus adds the first three as it scrapes.
    const labels = ['namespace', 'pod', 'instance', ...labelNames];
    const suffixes = type === 'histogram' ? { _bucket: ['le'], _sum: [], _count: [] } : { '': [] };
    for (const [suffix, more] of Object.entries(suffixes))
      offered.set(name + suffix, { labels: [...labels, ...more], help });
  }
  return offered;
}
const offered = offeredSeries();

/** What a query names that the program does not have. A metric's help lists its states and outcomes. */
function unknownIn({ expr, shown = [] as string[] }) {
  const GROUPING = /\b(?:by|on|without|ignoring) \(([^)]*)\)/g;
  const NO_METRIC = /\[\w+\]|\boffset \w+|\b(?:and|or|unless|sum|min|max|count)\b|\w+\(/g;
  const selectors = expr.replaceAll(GROUPING, ' ').replaceAll(NO_METRIC, ' ');
  const unknown: string[] = [];
  const available: string[] = [];
  for (const [, name, matchers = ''] of selectors.matchAll(/\b([a-z_]\w*)(\{[^}]*\})?/gi)) {
    const { labels = [], help = '' } = offered.get(name) ?? {};
    if (!offered.has(name)) unknown.push(name);
    available.push(...labels);
    for (const [, label, values] of matchers.matchAll(/(\w+)\s*[=!]~?=?\s*"([^"]*)"/g)) {
      if (!labels.includes(label)) unknown.push(label);
      if (['state', 'outcome'].includes(label))
        unknown.push(...values.split('|').filter((value) => !help.split(/\W+/).includes(value)));
    }
  }
  const groups = captures(expr, GROUPING).flatMap((list) => list.match(/\w+/g) ?? []);
  return [...unknown, ...[...groups, ...shown].filter((label) => !available.includes(label))];
}

test('Prometheus parses every query of the dashboard and the alerts', () => {
  const rules = queries.map(({ expr }, index) => ({ record: `query_${index}`, expr }));
  expect(checkRules(rules)).toBe('');
  expect(checkRules([{ record: 'broken', expr: 'sum(' }])).toContain('parse error');
});

test('every query uses only metrics, labels and states that the program has', () => {
  expect(queries.flatMap((query) => unknownIn(query).map((name) => `${name} in ${query.expr}`))).toEqual([]);
});

test.each([
  ['sum(taintkeeper_leaders)', 'taintkeeper_leaders'],
  ['rate(taintkeeper_gate_wait_seconds[5m])', 'taintkeeper_gate_wait_seconds'],
  ['taintkeeper_problems{gate!="a"}', 'gate'],
  ['sum by (rule) (taintkeeper_gate_nodes)', 'rule'],
  ['taintkeeper_gate_nodes{state=~"waiting|timedout"}', 'timedout'],
])('that check would catch %s', (expr, mistake) => {
  expect(unknownIn({ expr })).toEqual([mistake]);
});

test('every panel follows the chosen data source and namespace', () => {
  expect(dashboard.templating.list.map(({ name }) => name)).toEqual(['datasource', 'namespace']);
  for (const { datasource, targets } of panels) {
    expect(datasource.uid).toBe('${datasource}');
    for (const { expr } of targets)
      expect(expr).not.toMatch(/\b(taintkeeper|process|nodejs)_\w+\b(?!\{namespace="\$namespace")/);
  }
});

test.each(['Stuck nodes', 'Uncovered nodes', 'Problems', 'Policies not in force'])(
  'the tile "%s" shows 0 only while a replica leads',
  (title) => {
    const expr = filledIn(panels.find((panel) => panel.title === title).targets[0].expr);
    const input_series = [series('taintkeeper_leader', { namespace: 'ops' }, '1 0')];
    const promql_expr_test = [
      { expr, eval_time: '0m', exp_samples: [{ labels: '{}', value: 0 }] },
      { expr, eval_time: '1m', exp_samples: [] },
    ];
    expect(testRules([], [{ input_series, promql_expr_test }])).toBe('');
  },
);

test("the dashboard is off by default, and carries the label that Grafana's sidecar looks for", () => {
  expect(configMap({})).toBeUndefined();
  expect(configMap({ enabled: true }).metadata.labels).toMatchObject({ grafana_dashboard: '1' });
  const { labels } = configMap({ enabled: true, labels: { grafana_dashboard: null, team: 'a' } }).metadata;
  expect(labels.team).toBe('a');
  expect(labels).not.toHaveProperty('grafana_dashboard');
});

// Null takes a default away, which leaves the values as `helm upgrade --reuse-values` does.
test('the chart renders with the values of a release that had no dashboard', () => {
  expect(configMap(null)).toBeUndefined();
  expect(configMap({ enabled: true, labels: null }).metadata.labels).toMatchObject({
    grafana_dashboard: '1',
  });
});
