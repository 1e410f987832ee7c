// Which release of an autoscaler runs, and from which release each behaviour holds.

export interface Version {
  major: number;
  minor: number;
}

/** Cluster Autoscaler adds `system-node-critical` DaemonSets to its template without `--force-ds`. */
export const CRITICAL_DAEMON_SETS_SINCE: Version = { major: 1, minor: 33 };
/** Cluster Autoscaler has `--startup-taint-prefix`. */
export const STARTUP_TAINT_PREFIX_SINCE: Version = { major: 1, minor: 36 };
/** Karpenter disregards taints under `readiness.k8s.io/`. */
export const READINESS_PREFIX_SINCE: Version = { major: 1, minor: 13 };

/** Reads `1.33`, `v1.33.2` or `v1.33.2-gke.1`. */
export function parseVersion(text: string): Version | undefined {
  const match = /^v?(\d+)\.(\d+)(\.\d+)?([-+].*)?$/.exec(text);
  return match ? { major: Number(match[1]), minor: Number(match[2]) } : undefined;
}

export function formatVersion({ major, minor }: Version): string {
  return `${major}.${minor}`;
}

/** False for an unknown version. */
export function isBefore(version: Version | undefined, since: Version): boolean {
  return !!version && (version.major - since.major || version.minor - since.minor) < 0;
}

/** Undefined where the image has only a digest, or a tag such as `latest`. */
export function imageVersion(image: string): Version | undefined {
  return parseVersion(/^[^@]*:([^/:@]+)(@|$)/.exec(image)?.[1] ?? '');
}

/** `karpenter/controller` as AWS and Azure publish it, or a mirror named `karpenter` or `karpenter-controller`. */
export function isKarpenterImage(image: string): boolean {
  return /(^|\/)karpenter([/-]controller)?(:[^/]*|@.*)?$/.test(image);
}
