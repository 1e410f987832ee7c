// Parsers for the values of flags.
import { InvalidArgumentError } from 'commander';
import * as z from 'zod';
import { parseVersion, type Version } from '../autoscaler/versions.ts';
import { durationMs } from '../policy/duration.ts';
import { duration, namespaceName, objectName } from '../policy/fields.ts';
import { nodeLimit, type NodeLimit } from '../policy/node-limit.ts';

export function checkedBy<T>(schema: z.ZodType<T>): (value: unknown) => T {
  return (value) => {
    const result = schema.safeParse(value);
    if (!result.success) throw new InvalidArgumentError(`It ${result.error.issues[0]?.message}.`);
    return result.data;
  };
}

export function port(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError('It must be a port from 0 to 65535.');
  return Number(text);
}

export function limit(text: string): NodeLimit {
  return checkedBy(nodeLimit)(/^\d+$/.test(text) ? Number(text) : text);
}

export function durationOfAtLeast(minimum: string): (text: string) => number {
  return (text) => {
    const ms = durationMs(checkedBy(duration)(text));
    if (ms < durationMs(minimum)) throw new InvalidArgumentError(`It must be at least ${minimum}.`);
    return ms;
  };
}

/** A time with its zone, or how long ago. Unlike a policy's durations, this one may be in days. */
export function pastTime(text: string): number {
  const ago = text.replace(/^(\d+)d/, (_, days) => `${24 * Number(days)}h`);
  const isTime = z.iso.datetime({ offset: true }).safeParse(text).success;
  if (!isTime && !duration.safeParse(ago).success)
    throw new InvalidArgumentError(
      'It must be a duration, such as 2h or 7d, or a time, such as 2026-01-31T09:00:00Z.',
    );
  const time = isTime ? Date.parse(text) : Date.now() - durationMs(ago);
  if (time > Date.now()) throw new InvalidArgumentError('It must be in the past.');
  return time;
}

export function release(text: string): Version {
  const version = parseVersion(text);
  if (!version) throw new InvalidArgumentError('It must be a version, such as 1.33.');
  return version;
}

export function repeated(value: string, previous: string[] = []): string[] {
  return [...previous, value];
}

export function taintKeys(key: string, previous?: string[]): string[] {
  if (/[=:,]/.test(key)) throw new InvalidArgumentError('It must be one key, with no value or effect.');
  return repeated(key, previous);
}

export function daemonSetNames(text: string, previous?: string[]): string[] {
  const [namespace, name, ...more] = text.split('/');
  if (more.length > 0 || !namespaceName.safeParse(namespace).success || !objectName.safeParse(name).success)
    throw new InvalidArgumentError(
      'It must be one DaemonSet as NAMESPACE/NAME, such as kube-system/calico-node.',
    );
  return repeated(text, previous);
}

export interface Explained {
  kind: 'node' | 'pod' | 'gate';
  name: string;
}

/** As kubectl takes and prints them. */
const KIND_SPELLINGS = [
  ['node', /^(nodes?|no)$/i],
  ['pod', /^(pods?|po)$/i],
  ['gate', /^(startup)?gates?((\.v1alpha1)?\.taintkeeper\.dev)?$/i],
] as const;

/** A bare name is a node's. */
export function explained(text: string): Explained {
  const slash = text.indexOf('/');
  const written = slash < 0 ? 'node' : text.slice(0, slash);
  const [kind] = KIND_SPELLINGS.find(([, spelling]) => spelling.test(written)) ?? [];
  if (!kind) throw new InvalidArgumentError('It must be NODE, node/NODE, pod/NAME or gate/NAME.');
  return { kind, name: checkedBy(objectName)(text.slice(slash + 1)) };
}

export interface ClusterFlags {
  kubeconfig?: string;
  context?: string;
}

/** The arguments with which another command reaches the same cluster. */
export function clusterArgs({ kubeconfig, context }: ClusterFlags): string[] {
  return [...(kubeconfig ? ['--kubeconfig', kubeconfig] : []), ...(context ? ['--context', context] : [])];
}
