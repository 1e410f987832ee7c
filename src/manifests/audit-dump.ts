// What `audit` reads of a dump. Other kinds pass, and of two objects with one name the later counts.
import * as z from 'zod';
import {
  dumpedDaemonSet,
  dumpedNode,
  dumpedPod,
  metadata,
  secondOf,
  trimDaemonSet,
  trimNode,
  trimPod,
  type DaemonSet,
  type Inputs,
  type Node,
  type Pod,
} from '../audit/inputs.ts';
import { nameLabel } from '../policy/matcher.ts';
import { GROUP } from '../policy/names.ts';
import { awaitedPods } from '../policy/startup-gate.ts';
import { UsageError } from '../policy/usage-error.ts';
import type { Labels } from '../scheduling/objects.ts';
import { requirementsOf } from '../scheduling/selectors.ts';
import { compileManifests } from './policy-files.ts';
import { validate, type Manifest } from './read.ts';
import { groupOf, refuseTypos } from './typos.ts';

const named = z.object({ metadata });
const service = z.object({ namespace: z.string() }).optional();
const registration = z.object({
  metadata,
  webhooks: z.array(z.object({ name: z.string(), clientConfig: z.object({ service }) })).optional(),
});

function lacks(what: string, resources: string): UsageError {
  return new UsageError(`the dump has no ${what}. Make it with: kubectl get ${resources} -A -o json`);
}

function kept<T>(objects: Map<string, T | undefined>): T[] {
  return [...objects.values()].filter((each) => each !== undefined);
}

export class AuditDump {
  readonly #nodes = new Map<string, Node>();
  readonly #pods = new Map<string, Pod | undefined>();
  readonly #daemonSets = new Map<string, DaemonSet | undefined>();
  readonly #namespaces = new Map<string, Labels>();
  /** By registration: the namespace of its Service, if it is taintkeeper's. */
  readonly #homes = new Map<string, string | undefined>();
  readonly #gates = new Map<string, { manifest: Manifest; createdAt: number }>();

  add(manifest: Manifest): void {
    refuseTypos(manifest);
    const keep = <Raw extends z.infer<typeof named>, T>(
      objects: Map<string, T>,
      schema: z.ZodType<Raw>,
      trim: (raw: Raw) => T,
    ): void => {
      const raw = validate(schema, manifest);
      objects.set([raw.metadata.namespace, raw.metadata.name].filter(Boolean).join('/'), trim(raw));
    };
    switch (`${groupOf(manifest.apiVersion)}/${manifest.kind}`) {
      case '/Node':
        return keep(this.#nodes, dumpedNode, trimNode);
      case '/Pod':
        return keep(this.#pods, dumpedPod, trimPod);
      case 'apps/DaemonSet':
        return keep(this.#daemonSets, dumpedDaemonSet, trimDaemonSet);
      case '/Namespace':
        return keep(this.#namespaces, named, (raw) => raw.metadata.labels ?? {});
      case 'admissionregistration.k8s.io/MutatingWebhookConfiguration':
        return keep(
          this.#homes,
          registration,
          ({ webhooks }) =>
            webhooks?.find(({ name }) => name === `workloads.${GROUP}`)?.clientConfig.service?.namespace,
        );
      case `${GROUP}/StartupGate`:
        return keep(this.#gates, named, (raw) => ({
          manifest,
          createdAt: secondOf(raw.metadata.creationTimestamp) ?? 0,
        }));
    }
  }

  inputs(): Inputs {
    const kinds = { Nodes: this.#nodes, Pods: this.#pods, DaemonSets: this.#daemonSets };
    const missing = Object.entries(kinds).flatMap(([kind, { size }]) => (size === 0 ? kind : []));
    if (missing.length > 0) throw lacks(missing.join(' and no '), 'nodes,pods,daemonsets');
    const [nodes, pods] = [kept(this.#nodes), kept(this.#pods)];
    const times = [
      ...nodes.map(({ seenAt }) => seenAt),
      ...pods.map((pod) => (pod.type === 'agent' ? (pod.changedAt ?? pod.createdAt) : pod.startedAt)),
    ];
    return {
      now: times.reduce((a, b) => Math.max(a, b)),
      nodes,
      pods,
      daemonSets: kept(this.#daemonSets),
      gates: this.#gates.size > 0 ? this.#compileGates() : undefined,
      namespaceLabels: (name) => ({ ...this.#namespaces.get(name), ...nameLabel(name) }),
      ownNamespace: kept(this.#homes)[0],
    };
  }

  #compileGates(): Inputs['gates'] {
    const { gates } = compileManifests(
      kept(this.#gates).map(({ manifest }) => manifest),
      {},
    );
    return gates.map((gate) => {
      const needsLabels = [...gate.agents, ...gate.spec.tolerate, ...awaitedPods(gate.spec)]
        .flatMap(({ namespaceSelector }) => requirementsOf(namespaceSelector))
        .some(({ key }) => !Object.hasOwn(nameLabel(''), key));
      if (needsLabels && this.#namespaces.size === 0)
        throw lacks(
          `Namespaces, which ${gate.id} selects by label`,
          'nodes,pods,daemonsets,startupgates,namespaces',
        );
      return { ...gate, createdAt: this.#gates.get(gate.name)?.createdAt ?? 0 };
    });
  }
}
