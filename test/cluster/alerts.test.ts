import { expect, test } from 'vitest';
import { sectionsOf } from '../harness/manual.ts';
import { alertRules, checkRules, rendered, series, testRules } from './monitoring.ts';

const rules = alertRules();
const ruleNamed = (name) => rules.find(({ alert }) => alert === `Taintkeeper${name}`);
const [BAD, GOOD, RISING, FLAT] = ['3x90', '0x90', '0+1x90', '3x90'];
const WEEK = 7 * 86_400;

/** The alert, its metric and labels, values that are bad and good, and the minute in which the bad ones fire. */
const CASES: [string, string, object, string, string, number][] = [
  ['NoLeader', 'leader', {}, '0x90', '1x90', 3],
  ['LeaderStalled', 'leader_stalled_seconds', {}, '45x90', '0x90', 3],
  ['NodesStuck', 'gate_nodes', { gate: 'cni', state: 'timed_out' }, BAD, GOOD, 5],
  ['NodesStuck', 'gate_nodes', { gate: 'cni', state: 'stranded' }, BAD, GOOD, 5],
  ['NodesUncovered', 'gate_nodes', { gate: 'cni', state: 'uncovered' }, BAD, GOOD, 5],
  ['WritesRefused', 'problems', { reason: 'WriteRefused' }, BAD, GOOD, 5],
  ['ReplacementsPaused', 'problems', { reason: 'ReplacementsPaused' }, BAD, GOOD, 5],
  ['GateRemoved', 'problems', { reason: 'GateRemoved' }, BAD, GOOD, 5],
  ['CRDMissing', 'problems', { reason: 'CRDMissing' }, BAD, GOOD, 5],
  ['GateTimeouts', 'gate_timeouts_total', { gate: 'cni', phase: 'readiness' }, '_x20 1x9', FLAT, 20],
  ['PolicyNotReady', 'policy_ready', { policy: 'StartupGate/cni' }, '0x90', '1x90', 10],
  ['WritesFailing', 'write_errors_total', { loop: 'nodes' }, RISING, '0 1x90', 16],
  ['WatchesFailing', 'watch_errors_total', { resource: 'pods' }, RISING, '0 1x90', 16],
  ['CertificateExpiring', 'certificate_expiry_timestamp_seconds', {}, `${WEEK - 1}x90`, `${2 * WEEK}x90`, 60],
  ['RuleWaiting', 'rule_nodes', { rule: 'gpu', state: 'waiting' }, BAD, GOOD, 30],
  ['RemediationsWaiting', 'remediations', { state: 'waiting' }, BAD, GOOD, 30],
  ['RemediationTooLong', 'remediation_oldest_age_seconds', {}, '14340+60x90', '14400x90', 2],
];

/** That at this minute the alert fires with these labels, or with none that it is quiet. */
function expectation(name, minute, labels?) {
  const { alert, annotations, labels: own } = ruleNamed(name);
  const summary = annotations.summary
    .replaceAll('{{ $value }}', '3')
    .replaceAll(/\{\{ \$labels\.(\w+) \}\}/g, (_, label) => labels?.[label]);
  const firing = {
    exp_labels: { severity: own.severity, ...labels },
    exp_annotations: { ...annotations, summary },
  };
  return { alertname: alert, eval_time: `${minute}m`, exp_alerts: labels ? [firing] : [] };
}

test('Prometheus accepts the rules, and each has a case below', () => {
  expect(checkRules(rules)).toBe('');
  expect(new Set(rules.map(({ alert }) => alert))).toEqual(
    new Set(CASES.map(([name]) => `Taintkeeper${name}`)),
  );
});

test.each(CASES)(
  '%s fires on %s %j in time, with its namespace, and not otherwise',
  (name, metric, others, bad, good, minute) => {
    const labels = { namespace: 'ops', ...others };
    const own = (values) => series(`taintkeeper_${metric}`, labels, values);
    const elsewhere = (values) => series(`taintkeeper_${metric}`, { ...labels, namespace: 'other' }, values);
    const tests = [
      {
        input_series: [own(bad), elsewhere(good)],
        alert_rule_test: [expectation(name, minute - 1), expectation(name, minute, labels)],
      },
      { input_series: [own(good), elsewhere(bad)], alert_rule_test: [expectation(name, minute)] },
    ];
    expect(testRules(rules, tests)).toBe('');
  },
);

test('NoLeader has its namespace when nothing is scraped, even one that looks like a number', () => {
  const alert_rule_test = [expectation('NoLeader', 3, { namespace: '007' })];
  expect(testRules(alertRules('007'), [{ input_series: [], alert_rule_test }])).toBe('');
});

test('GateTimeouts fires on a later timeout too, and ends after 15 minutes', () => {
  const labels = { namespace: 'ops', gate: 'cni', phase: 'readiness' };
  const input_series = [series('taintkeeper_gate_timeouts_total', labels, '1x29 2x60')];
  const alert_rule_test = [
    expectation('GateTimeouts', 29),
    expectation('GateTimeouts', 30, labels),
    expectation('GateTimeouts', 46),
  ];
  expect(testRules(rules, [{ input_series, alert_rule_test }])).toBe('');
});

test('nodes that merely wait, and a leader beside a follower, raise no alert', () => {
  const input_series = [
    series('taintkeeper_leader', { namespace: 'ops', pod: 'a' }, '1x90'),
    series('taintkeeper_leader', { namespace: 'ops', pod: 'b' }, '0x90'),
    series('taintkeeper_gate_nodes', { namespace: 'ops', gate: 'cni', state: 'waiting' }, BAD),
    series('taintkeeper_rule_nodes', { namespace: 'ops', rule: 'gpu', state: 'tainted' }, BAD),
    series('taintkeeper_remediations', { namespace: 'ops', state: 'active' }, BAD),
    series('taintkeeper_problems', { namespace: 'ops', reason: 'Other' }, BAD),
  ];
  const promql_expr_test = [{ expr: 'ALERTS', eval_time: '80m', exp_samples: [] }];
  expect(testRules(rules, [{ input_series, promql_expr_test }])).toBe('');
});

test.each(['NodesUncovered', 'WritesRefused', 'GateRemoved', 'CRDMissing'])(
  '%s names the command to run',
  (name) => {
    expect(ruleNamed(name).annotations.summary).toContain('taintkeeper status');
  },
);

test('each alert links to the section of the troubleshooting page that names it', () => {
  const astray = rules.filter(({ alert, annotations }) => {
    const [page, anchor] = annotations.runbook_url.split('#');
    return !sectionsOf(page).get(anchor)?.includes(`\`${alert}\``);
  });
  expect(astray).toEqual([]);
});

const linksWith = (runbookUrl) =>
  rendered('PrometheusRule', { alerts: { enabled: true, runbookUrl } }).spec.groups[0].rules.map(
    ({ annotations }) => annotations.runbook_url,
  );

test("the links lead to the user's own copy of the page", () => {
  const page = 'https://wiki.example.com/ops/troubleshooting?view=1&lang=en';
  expect(linksWith(page)).toEqual(
    rules.map(({ annotations }) => annotations.runbook_url.replace('docs/troubleshooting.md', page)),
  );
});

test.each(['https://example.com/page#top', 'https://example.com/{{ $value }}'])(
  'the address %s is refused, since it would spoil the link',
  (address) => {
    expect(() => linksWith(address)).toThrow(/runbookUrl/);
  },
);
