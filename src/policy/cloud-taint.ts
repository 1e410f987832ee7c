// The taint that a node has until its cloud's controller has initialised it. Gates wait for it to go.
import type { PodSpec, Taint } from '../scheduling/objects.ts';
import { tolerates } from '../scheduling/tolerations.ts';

/** As a kubelet with `--cloud-provider=external` sets it. */
export const CLOUD_TAINT: Taint = {
  key: 'node.cloudprovider.kubernetes.io/uninitialized',
  value: 'true',
  effect: 'NoSchedule',
};

export function isCloudTaint({ key }: Taint): boolean {
  return key === CLOUD_TAINT.key;
}

/** Only a toleration that names this key suggests a cloud controller. Many agents tolerate everything. */
export function namesCloudTaint({ tolerations }: PodSpec): boolean {
  return !!tolerations?.some(({ key }) => key === CLOUD_TAINT.key);
}

/** Whether a node with these taints is not initialised yet, and this pod may be the one to do it. */
export function mayInitialise(spec: PodSpec, taints: readonly Taint[]): boolean {
  const taint = taints.find(isCloudTaint);
  return !!taint && !!spec.tolerations?.some((each) => each.key === taint.key && tolerates(each, taint));
}
