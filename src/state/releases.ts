// The releases in a cluster, known by their registrations. Anyone can copy a label, but only an administrator can
// write a MutatingWebhookConfiguration.
import type { KubeObject } from '../kube/paths.ts';
import { GROUP } from '../policy/names.ts';
import { compareText, own } from '../scheduling/objects.ts';

export const DEFAULT_NAMESPACE = 'taintkeeper';
export const INSTANCE_LABEL = 'app.kubernetes.io/instance';

export interface RawRegistration extends KubeObject {
  webhooks?: { name: string; clientConfig: { service?: { namespace: string; name: string } } }[];
}

export interface InstalledRelease {
  registration: string;
  createdAt: string;
  namespace: string;
  /** Of its Service, Deployment and Lease. */
  name: string;
  /** Helm's name for it, which tells its pods from those of another release in the namespace. */
  instance: string | undefined;
}

/** Undefined for another project's registration. */
export function releaseOf({ metadata, webhooks }: RawRegistration): InstalledRelease | undefined {
  const entry = webhooks?.find(({ name }) => name === `workloads.${GROUP}`);
  if (!entry) return undefined;
  const { service } = entry.clientConfig;
  const ofHelm = own(metadata.annotations, 'meta.helm.sh/release-namespace');
  return {
    registration: metadata.name,
    createdAt: metadata.creationTimestamp,
    namespace: service?.namespace ?? (typeof ofHelm === 'string' ? ofHelm : DEFAULT_NAMESPACE),
    name: service?.name ?? metadata.name,
    instance: own(metadata.labels, INSTANCE_LABEL),
  };
}

/** Only the first acts. Two would undo each other's taints. */
export function oldestFirst(releases: readonly InstalledRelease[]): InstalledRelease[] {
  return releases.toSorted(
    (a, b) => compareText(a.createdAt, b.createdAt) || compareText(a.registration, b.registration),
  );
}
