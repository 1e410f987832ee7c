// `explain pod/NAME`.
import { diagnosePod, type PodFinding } from '../diagnosis/pod.ts';
import { oneLine } from '../diagnosis/text.ts';
import { describeAddition } from '../diagnosis/wording/pods.ts';
import { describe } from '../diagnosis/wording/table.ts';
import { named, paths } from '../kube/paths.ts';
import { UsageError } from '../policy/usage-error.ts';
import { ownWebhooks } from '../registration/registration.ts';
import { readPod } from '../state/read-pod.ts';
import { readerAndNamespaceFor, type ReportFlags } from './find-cluster.ts';
import { say, sayFinding, sayJson, sayTable } from './terminal.ts';

export interface ExplainPodFlags extends ReportFlags {
  namespace?: string;
}

function worded(finding: PodFinding) {
  return { ...describe(finding), check: undefined, nodes: 'nodes' in finding ? finding.nodes : undefined };
}

export async function explain(name: string, flags: ExplainPodFlags): Promise<void> {
  const { reader, namespace: ofContext } = readerAndNamespaceFor(flags);
  const namespace = flags.namespace ?? (ofContext || 'default');
  const { registration } = await reader.home();
  const [state, webhooks] = await Promise.all([
    readPod(reader, namespace, name),
    registration ? reader.list(paths.webhooks(), ownWebhooks, named(registration)) : [],
  ]);
  if (!state)
    throw new UsageError(`there is no pod ${name} in the namespace ${namespace}; give its namespace with -n`);
  const { node, phase } = state;
  const diagnosis = diagnosePod({ ...state, webhooks: webhooks.flat() });
  const { given } = diagnosis;
  const findings = diagnosis.findings.map(worded);
  if (flags.output === 'json')
    return sayJson({ namespace, pod: name, phase, node: node ?? null, given, findings });

  say(oneLine(`${namespace}/${name}: ${phase}, ${node ? `on ${node}` : 'with no node'}`), 'bold');
  sayTable(
    given.map((each) => [each.policy, describeAddition(each)]),
    '  ',
  );
  say(
    given.length > 0
      ? "  The policies give these. The same, written by the pod's author, looks no different."
      : '  It has nothing that a policy gives.',
  );
  if (findings.length > 0) say();
  for (const finding of findings) sayFinding(finding);
}
