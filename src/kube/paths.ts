import { KINDS, type Kind } from '../policy/kinds.ts';
import { API_VERSION } from '../policy/names.ts';
import { REMEDIATION_TEMPLATE } from '../policy/remediation-template.ts';
import type { Metadata } from '../scheduling/objects.ts';

/** What every object from the API server has. */
export interface KubeObject {
  metadata: Metadata & {
    name: string;
    uid: string;
    resourceVersion: string;
    creationTimestamp: string;
    generation?: number;
    finalizers?: string[];
    managedFields?: { manager?: string; time?: string; fieldsV1?: unknown }[];
  };
}

export type PathOf = (where?: { namespace?: string | null; name?: string }) => string;

export function resource(apiVersion: string, plural: string): PathOf {
  const root = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
  return ({ namespace, name } = {}) => {
    const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
    return `${root}${scope}/${plural}${name === undefined ? '' : `/${encodeURIComponent(name)}`}`;
  };
}

export const paths = {
  namespaces: resource('v1', 'namespaces'),
  nodes: resource('v1', 'nodes'),
  pods: resource('v1', 'pods'),
  secrets: resource('v1', 'secrets'),
  events: resource('v1', 'events'),
  daemonSets: resource('apps/v1', 'daemonsets'),
  deployments: resource('apps/v1', 'deployments'),
  replicaSets: resource('apps/v1', 'replicasets'),
  statefulSets: resource('apps/v1', 'statefulsets'),
  nodeFeatures: resource('nfd.k8s-sigs.io/v1alpha1', 'nodefeatures'),
  remediationTemplates: resource(API_VERSION, REMEDIATION_TEMPLATE.plural),
  nodePools: resource('karpenter.sh/v1', 'nodepools'),
  csiNodes: resource('storage.k8s.io/v1', 'csinodes'),
  volumeAttachments: resource('storage.k8s.io/v1', 'volumeattachments'),
  disruptionBudgets: resource('policy/v1', 'poddisruptionbudgets'),
  runtimeClasses: resource('node.k8s.io/v1', 'runtimeclasses'),
  leases: resource('coordination.k8s.io/v1', 'leases'),
  webhooks: resource('admissionregistration.k8s.io/v1', 'mutatingwebhookconfigurations'),
};

export function policyPath(kind: Kind, name?: string): string {
  return resource(API_VERSION, KINDS[kind].plural)({ name });
}

/** A field selector for one object, which is also what lets RBAC confine a list or watch to it. */
export function named(name: string): { fieldSelector: string } {
  return { fieldSelector: `metadata.name=${name.replaceAll(/[\\,=]/g, '\\$&')}` };
}

export function keyOf({ namespace, name }: Pick<Metadata, 'namespace' | 'name'>): string {
  return namespace ? `${namespace}/${name}` : (name ?? '');
}

/** The resource that a list's path names, such as `pods`. */
export function resourceOf(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}
