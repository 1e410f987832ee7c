// The namespaces in which a real node manager, such as an autoscaler or nidhogg, can run. A tenant can copy
// its image or
// its configuration, but cannot give a service account permission to change Nodes.
import { resource, type KubeObject } from '../kube/paths.ts';
import { ifAllowed, type ClusterReader } from './cluster-reader.ts';

interface ClusterRole extends KubeObject {
  rules?: { apiGroups?: string[]; resources?: string[]; verbs: string[] }[] | null;
}

interface ClusterRoleBinding {
  roleRef: { name: string };
  subjects?: { kind: string; namespace?: string }[];
}

const RBAC = 'rbac.authorization.k8s.io/v1';

function allows(listed: string[] | undefined, ...wanted: string[]): boolean {
  return !!listed?.some((each) => each === '*' || wanted.includes(each));
}

function changesNodes({ rules }: ClusterRole): boolean {
  return !!rules?.some(
    ({ apiGroups, resources, verbs }) =>
      allows(apiGroups, '') && allows(resources, 'nodes') && allows(verbs, 'update', 'patch'),
  );
}

/**
 * `kube-system`, and each namespace with such a service account. Anyone who can create a pod there can use
 * that account.
 */
export async function readNodeWriterNamespaces(reader: ClusterReader): Promise<Set<string>> {
  const [roles = [], bindings = []] =
    (await ifAllowed(
      'ClusterRoles',
      Promise.all([
        reader.list(resource(RBAC, 'clusterroles')(), (role: ClusterRole) =>
          changesNodes(role) ? role.metadata.name : undefined,
        ),
        reader.list(resource(RBAC, 'clusterrolebindings')(), ({ roleRef, subjects }: ClusterRoleBinding) => ({
          role: roleRef.name,
          namespaces: subjects?.flatMap(
            ({ kind, namespace }) => (kind === 'ServiceAccount' && namespace) || [],
          ),
        })),
      ]),
    )) ?? [];
  const found = bindings.flatMap(({ role, namespaces = [] }) => (roles.includes(role) ? namespaces : []));
  return new Set(['kube-system', ...found]);
}
