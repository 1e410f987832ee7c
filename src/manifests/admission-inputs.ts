// The objects in files that bear on how the others are admitted.
import * as z from 'zod';
import { viewOfNamespace, type NamespaceView } from '../admission/whitelist.ts';
import { metadataSchema } from '../scheduling/objects.ts';
import { runtimeClassSchema, type RuntimeClassView } from '../scheduling/implied-selector.ts';
import { validate, type Manifest } from './read.ts';
import { groupOf } from './typos.ts';

export function runtimeClassesIn(manifests: readonly Manifest[]): RuntimeClassView[] {
  return manifests
    .filter(({ apiVersion, kind }) => kind === 'RuntimeClass' && groupOf(apiVersion) === 'node.k8s.io')
    .map((manifest) => validate(runtimeClassSchema, manifest));
}

const namespaceSchema = z.object({ metadata: metadataSchema });

export function namespacesIn(manifests: readonly Manifest[]): NamespaceView[] {
  return manifests
    .filter(({ apiVersion, kind }) => apiVersion === 'v1' && kind === 'Namespace')
    .map((manifest) => viewOfNamespace(validate(namespaceSchema, manifest).metadata));
}
