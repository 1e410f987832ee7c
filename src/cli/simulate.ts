// `simulate`: what a new node of each group would look like to Cluster Autoscaler.
import {
  daemonSetSchema,
  isAnnotatedDaemon,
  nodePodSchema,
  sampleNodeSchema,
  type DaemonSet,
  type NodePod,
  type SampleNode,
} from '../autoscaler/inputs.ts';
import { groupNodes } from '../autoscaler/node-groups.ts';
import { unreadyWarnings } from '../autoscaler/readiness.ts';
import type { AutoscalerFlags } from '../autoscaler/recognised-taints.ts';
import { templateNodeOf, type TemplateNode } from '../autoscaler/template-node.ts';
import { formatVersion, isBefore, STARTUP_TAINT_PREFIX_SINCE, type Version } from '../autoscaler/versions.ts';
import { ruleMistakes } from '../diagnosis/rules.ts';
import { describeAll } from '../diagnosis/wording/table.ts';
import { paths } from '../kube/paths.ts';
import { namespacesIn, runtimeClassesIn } from '../manifests/admission-inputs.ts';
import { compileManifests, loadPolicyFiles } from '../manifests/policy-files.ts';
import { manifestsOf, readSourceFiles, validate } from '../manifests/read.ts';
import { byNode } from '../model/cluster.ts';
import { API_VERSION } from '../policy/names.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { UsageError } from '../policy/usage-error.ts';
import { selectorsIn, type SelectorLookup } from '../scheduling/implied-selector.ts';
import { daemonSetOwner, isMirrorPod, own } from '../scheduling/objects.ts';
import { formatTaint } from '../scheduling/taints.ts';
import { compileStored } from '../state/stored-policy.ts';
import type { RawPod } from '../state/trim-pod.ts';
import type { ClusterFlags } from './values.ts';
import { warnOfUnknownLabel, warnOfUnreadPipe } from './input-warnings.ts';
import { say, sayJson, sayTable, warn } from './terminal.ts';

export interface SimulateFlags extends AutoscalerFlags, ClusterFlags {
  policy?: string[];
  groupBy?: string;
  autoscalerVersion?: Version;
  template?: boolean;
  output: 'text' | 'json';
}

interface Objects {
  nodes: SampleNode[];
  daemonSets: DaemonSet[];
  pods: NodePod[];
  policies: PolicySet;
  selectors: SelectorLookup;
  now: number;
}

async function fromFiles(files: readonly string[], flags: SimulateFlags): Promise<Objects> {
  const sources = await readSourceFiles(files);
  const manifests = manifestsOf(sources);
  const ofKind = (apiVersion: string, kind: string) =>
    manifests.filter((each) => each.apiVersion === apiVersion && each.kind === kind);
  const nodes = ofKind('v1', 'Node').map((each) => validate(sampleNodeSchema, each));
  if (nodes.length === 0)
    throw new UsageError(
      `${sources.map(({ name }) => name).join(', ')}: no Node found; simulate needs a Node to build a template from`,
    );
  const gates = ofKind(API_VERSION, 'StartupGate');
  return {
    now: Date.now(),
    nodes,
    daemonSets: ofKind('apps/v1', 'DaemonSet').map((each) => validate(daemonSetSchema, each)),
    selectors: selectorsIn(namespacesIn(manifests), runtimeClassesIn(manifests)),
    pods: ofKind('v1', 'Pod').map((each) => validate(nodePodSchema, each)),
    policies:
      gates.length > 0 && !flags.policy
        ? compileManifests(gates, {})
        : (await loadPolicyFiles(flags)).policies,
  };
}

async function fromCluster(flags: SimulateFlags): Promise<Objects> {
  warnOfUnreadPipe(flags);
  const reader = (await import('./find-cluster.ts')).readerFor(flags);
  const { ifAllowed } = await import('../state/cluster-reader.ts');
  const keepPod = (raw: RawPod): NodePod | undefined =>
    daemonSetOwner(raw.metadata) || isMirrorPod(raw.metadata) || isAnnotatedDaemon(raw.metadata)
      ? nodePodSchema.parse(raw)
      : undefined;
  return {
    policies: flags.policy
      ? (await loadPolicyFiles(flags)).policies
      : compileStored(await reader.policies(), { enableTaints: false }),
    nodes: await reader.list(paths.nodes(), (raw) => sampleNodeSchema.parse(raw)),
    daemonSets: await reader.list(paths.daemonSets(), (raw) => daemonSetSchema.parse(raw)),
    selectors: selectorsIn(
      (await ifAllowed('Namespaces', reader.namespaces())) ?? [],
      await reader.runtimeClasses(),
    ),
    pods: flags.template ? [] : await reader.list(paths.pods(), keepPod),
    now: reader.client.now(),
  };
}

function sayGroup(group: TemplateNode): void {
  const { allocatable, requests, remaining } = group;
  say(
    `Group ${group.name}: from the node ${group.node}${group.nodeCount > 1 ? `, one of ${group.nodeCount}` : ''}`,
    'bold',
  );
  const tables = [
    [
      ['TAINT', 'ON A NEW NODE'],
      ...group.taints.map((taint) => [formatTaint(taint), 'kept']),
      ...group.droppedTaints.map((taint) => [formatTaint(taint), `dropped: ${taint.reason}`]),
    ],
    [
      ['DAEMONSET', 'ON A NEW NODE'],
      ...group.daemonSets.map((name) => [name, 'counted']),
      ...group.mirrorPods.map((name) => [name, 'counted: a mirror pod']),
      ...group.daemonPods.map((name) => [name, "counted: a pod annotated as a DaemonSet's"]),
      ...group.excludedDaemonSets.map(({ name, reason }) => [name, `left out: ${reason}`]),
    ],
    [
      ['RESOURCE', 'ALLOCATABLE', 'REQUESTED', 'LEFT'],
      ...Object.keys({ ...allocatable, ...requests }).map((name) => [
        name,
        own(allocatable, name) ?? '-',
        own(requests, name) ?? '0',
        own(remaining, name) ?? '-',
      ]),
    ],
  ];
  for (const table of tables.filter((rows) => rows.length > 1)) {
    say();
    sayTable(table, '  ');
  }
  for (const warning of group.warnings) say(`\n  Warning: ${warning}`, 'yellow');
}

export async function simulate(files: readonly string[], flags: SimulateFlags): Promise<void> {
  const version = flags.autoscalerVersion;
  if (flags.startupTaintPrefix && isBefore(version, STARTUP_TAINT_PREFIX_SINCE))
    throw new UsageError(
      `Cluster Autoscaler has --startup-taint-prefix only from ${formatVersion(STARTUP_TAINT_PREFIX_SINCE)}; give each key with --startup-taint`,
    );
  const { nodes, pods, now, ...objects } =
    files.length > 0 ? await fromFiles(files, flags) : await fromCluster(flags);
  for (const { message } of describeAll(ruleMistakes(objects.policies))) warn(message);
  const { groupBy } = flags;
  warnOfUnknownLabel(groupBy, nodes);
  const input = {
    ...objects,
    flags,
    version,
    isTemplate: !!flags.template,
    podsOn: byNode(pods, ({ spec }) => spec.nodeName ?? ''),
  };
  const groups = groupNodes(nodes, groupBy, flags, now).map((group) => templateNodeOf(group, input));
  const warnings = flags.template ? [] : unreadyWarnings(nodes, flags);
  if (flags.output === 'json') return sayJson({ groups, warnings });
  if (groups.length === 0) say('The cluster has no nodes.');
  for (const [index, group] of groups.entries()) {
    if (index > 0) say();
    sayGroup(group);
  }
  for (const warning of warnings) say(`\nWarning: ${warning}`, 'yellow');
}
