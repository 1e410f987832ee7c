// `doctor`: finds the silent failures, and prints the fix for each.
import { doctorFindings } from '../../diagnosis/doctor.ts';
import type { Finding } from '../../diagnosis/findings.ts';
import { misplacedFindings } from '../../diagnosis/misplaced.ts';
import { oneLine } from '../../diagnosis/text.ts';
import type { Check } from '../../diagnosis/wording/entry.ts';
import { restartCommand } from '../../diagnosis/wording/misplaced.ts';
import { describeAll } from '../../diagnosis/wording/table.ts';
import { ApiError } from '../../kube/errors.ts';
import { paths } from '../../kube/paths.ts';
import { readAutoscalers, readNodePools } from '../../state/read-autoscalers.ts';
import { readSnapshot } from '../../state/read-snapshot.ts';
import { readMisplaced } from '../../state/read-misplaced.ts';
import { ownWebhooks, type Registration } from '../../registration/registration.ts';
import { describeFailure, isMissingPermission } from '../errors.ts';
import { readerFor, type ReportFlags } from '../find-cluster.ts';
import { say, sayFinding, sayJson } from '../terminal.ts';
import { checkCertificates, checkNodeAdmission, checkScope, probeWebhook } from './webhook.ts';

const TITLES: Record<Check, string> = {
  webhook: 'The API server reaches the webhook',
  certificates: 'The certificates are valid for another week',
  leader: 'A leader is at work',
  watches: 'The CRDs are installed, and no watch keeps failing',
  policies: 'Every policy is Ready and can be kept',
  rules: 'No rule or remediation is held back',
  agents: 'Every gate has its agents',
  'agent-tolerations': 'Agents have their tolerations',
  'own-tolerations': 'taintkeeper tolerates every gate',
  nodes: 'No node is stuck',
  coverage: 'No open node lacks its agents',
  placement: 'Placements hand on what some node offers',
  'cluster-autoscaler': 'No Cluster Autoscaler pod is misled',
  karpenter: 'No Karpenter NodePool is misled',
};

/** For each check, in text. JSON has them all. */
const MAX_LISTED = 20;

/** The checks that were not made. One that cannot be made does not stop the others. */
class Omissions {
  /** For want of a permission, which fails nothing. */
  readonly skipped: { check: Check; message: string }[] = [];
  readonly failed: { check: Check; reason: string; message: string; fix: string }[] = [];

  async attempt<T>(check: Check, work: Promise<T>): Promise<T | undefined> {
    try {
      return await work;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      const message = oneLine(describeFailure(error));
      if (isMissingPermission(error)) this.skipped.push({ check, message });
      else
        this.failed.push({
          check,
          reason: 'CheckFailed',
          message: `Could not check: ${message}`,
          fix: '# Fix that, and run doctor again.',
        });
      return undefined;
    }
  }
}

async function examine(flags: ReportFlags, omissions: Omissions) {
  const reader = readerFor(flags);
  const [snapshot, autoscalers, nodePools = [], [release]] = await Promise.all([
    readSnapshot(reader),
    readAutoscalers(reader),
    omissions.attempt('karpenter', readNodePools(reader)),
    reader.releases(),
  ]);
  const registration =
    release && (await reader.client.get<Registration>(paths.webhooks({ name: release.registration })));
  const installation = { client: reader.client, snapshot, registration };
  const admission = { context: snapshot.admission, webhooks: registration ? ownWebhooks(registration) : [] };
  const misplaced =
    (await omissions.attempt('placement', readMisplaced(reader, snapshot.cluster, admission))) ?? [];
  const findings: Finding[] = [
    ...((await omissions.attempt('webhook', probeWebhook(installation))) ?? []),
    ...autoscalers.ignored,
    ...checkScope(installation),
    ...checkNodeAdmission(installation),
    ...((await omissions.attempt('certificates', checkCertificates(installation, true))) ??
      (await checkCertificates(installation, false))),
    ...doctorFindings(snapshot, {
      ...autoscalers,
      nodePools,
      sourceOf: (policy) => snapshot.admission.sourceOf(policy),
    }),
    ...misplacedFindings(misplaced),
  ];
  return { findings, misplaced };
}

export async function doctor(flags: ReportFlags): Promise<void> {
  const omissions = new Omissions();
  const { findings, misplaced } = await examine(flags, omissions);
  const failures = [
    ...describeAll(findings).filter(({ severity }) => severity === 'problem'),
    ...omissions.failed,
  ];
  const notes = describeAll(findings.filter((each) => !('node' in each))).filter(
    ({ severity }) => severity === 'note',
  );
  const results = Object.entries(TITLES).map(([name, title]) => ({
    name,
    title,
    problems: failures.filter(({ check }) => check === name),
    skipped: omissions.skipped.find(({ check }) => check === name),
  }));
  if (failures.length > 0) process.exitCode = 1;
  if (flags.output === 'json') {
    return sayJson({
      passed: results
        .filter(({ problems, skipped }) => problems.length === 0 && !skipped)
        .map(({ name }) => name),
      findings: results.flatMap(({ problems }) =>
        problems.map(({ check, reason, message, fix }) => ({ check, reason, message, fix })),
      ),
      skipped: omissions.skipped,
      notes,
      misplaced: misplaced.map((each) => ({ ...each, command: restartCommand(each) })),
    });
  }
  for (const { title, problems, skipped } of results) {
    if (skipped) say(`skip  Not checked: ${title} (${skipped.message})`, 'yellow');
    else if (problems.length === 0) say(`ok    ${title}`, 'green');
    for (const problem of problems.slice(0, MAX_LISTED)) sayFinding(problem);
    if (problems.length > MAX_LISTED)
      say(`FAIL  ${problems.length - MAX_LISTED} more like these; -o json lists them.`, 'red');
  }
  for (const note of notes) sayFinding(note);
}
