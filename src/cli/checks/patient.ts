// Reads all that the checks share.
import { readAutoscalerFlags } from '../../autoscaler/recognised-taints.ts';
import { keyOf, paths } from '../../kube/paths.ts';
import { GROUP, OWN_LABELS } from '../../policy/names.ts';
import { compareText, daemonSetOwner, podSchema } from '../../scheduling/objects.ts';
import { hasLabels } from '../../scheduling/selectors.ts';
import { UNFINISHED_PODS } from '../../state/pod-watches.ts';
import type { RawPod } from '../../state/trim-workload.ts';
import type { Registration } from '../../tls/in-cluster.ts';
import type { ClusterReader } from '../../state/cluster-reader.ts';
import { readSnapshot } from '../../state/read-snapshot.ts';
import type { Patient } from './check.ts';

type WholePod = RawPod & {
  spec: {
    containers: { image?: string; command?: string[]; args?: string[] }[];
    volumes?: { name: string; secret?: { secretName: string } }[];
  };
};

export async function examine(reader: ClusterReader): Promise<Patient> {
  const ownPods: Patient['ownPods'] = [];
  const autoscalers: Patient['autoscalers'] = [];
  const sift = (raw: WholePod): RawPod | undefined => {
    const { metadata, spec, status } = raw;
    const isStaying = !metadata.deletionTimestamp;
    if (isStaying && hasLabels(metadata.labels ?? {}, OWN_LABELS)) {
      const secretName = spec.volumes?.find(({ name }) => name === 'tls')?.secret?.secretName;
      ownPods.push({ ...podSchema.parse(raw), secretName });
    }
    for (const { image = '', command = [], args = [] } of isStaying ? spec.containers : []) {
      const flags = readAutoscalerFlags(image, command, args);
      if (flags) autoscalers.push({ pod: keyOf(metadata), flags });
    }
    const { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp, ownerReferences } =
      metadata;
    const identity = {
      name,
      namespace,
      uid,
      resourceVersion,
      creationTimestamp,
      deletionTimestamp,
      ownerReferences,
    };
    return daemonSetOwner(metadata) && { metadata: identity, spec: podSchema.parse(raw).spec, status };
  };
  const agentPods = await reader.list(paths.pods(), sift, { fieldSelector: UNFINISHED_PODS });
  const snapshot = await readSnapshot(reader, agentPods);
  const [registration] = await reader.list(paths.webhooks(), (each: Registration) =>
    each.webhooks?.some(({ name }) => name.endsWith(`.${GROUP}`)) ? each : undefined,
  );
  const { namespace, name } =
    registration?.webhooks?.[0]?.clientConfig.service ?? snapshot.lease?.metadata ?? {};
  return {
    ...snapshot,
    reader,
    registration,
    home: { namespace: namespace ?? 'taintkeeper', name: name ?? 'taintkeeper' },
    ownPods: ownPods.toSorted((a, b) =>
      compareText(a.metadata?.creationTimestamp ?? '', b.metadata?.creationTimestamp ?? ''),
    ),
    autoscalers,
  };
}
