import { until } from './processes.ts';

/** Installs a schemaless stand-in for another project's CRD. */
export async function foreignCrd(cluster, apiVersion, kind, scope, properties?) {
  const [group, version] = apiVersion.split('/');
  const plural = `${kind.toLowerCase()}s`;
  const schema = {
    openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true, properties },
  };
  await cluster.apply({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, schema }],
    },
  });
  await until(`${kind} to be served`, () => cluster.kubectl(['get', `${plural}.${group}`, '-o', 'json']));
}
