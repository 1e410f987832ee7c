// `mutate`: manifests in, patched manifests out.
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import * as z from 'zod';
import { mutate as admit } from '../admission/mutate.ts';
import { applyOperations, toJsonPatch, type Operation } from '../admission/patch.ts';
import type { AdmissionContext } from '../admission/types.ts';
import { viewOfNamespace, whitelistsIn, type NamespaceView } from '../admission/whitelist.ts';
import { UsageError } from '../policy/usage-error.ts';
import { metadataSchema, own, valueAt } from '../scheduling/objects.ts';
import { fileContext } from '../state/file-context.ts';
import {
  manifestsOf,
  readSourceFiles,
  validate,
  type Manifest,
  type SourceDocument,
  type SourceFile,
} from '../manifests/read.ts';
import { loadPolicyFiles, type PolicyFlags } from '../manifests/policy-files.ts';
import { say, sayJson, warn } from './terminal.ts';
import { applyEdits, spliceDocument, toYaml } from '../manifests/yaml-splice.ts';

export interface MutateFlags extends PolicyFlags {
  namespace: string;
  output: 'yaml' | 'json' | 'patch' | 'diff';
}

type Patches = ReadonlyMap<Manifest, Operation[]>;

function namespacesIn(manifests: readonly Manifest[]): NamespaceView[] {
  return manifests
    .filter(({ apiVersion, kind }) => apiVersion === 'v1' && kind === 'Namespace')
    .map((manifest) => viewOfNamespace(validate(z.object({ metadata: metadataSchema }), manifest).metadata));
}

function patchFor(manifest: Manifest, context: AdmissionContext, defaultNamespace: string): Operation[] {
  const { object, kind, apiVersion } = manifest;
  const [name, written] = ['name', 'namespace'].map((field) => valueAt(object, ['metadata', field]));
  const namespace = typeof written === 'string' && written ? written : defaultNamespace;
  const group = apiVersion.includes('/') ? apiVersion.slice(0, apiVersion.indexOf('/')) : '';
  const { operations, warnings, unreadable } = admit(
    { group, kind, namespace, object, operation: 'CREATE' },
    context,
  );
  if (unreadable) throw manifest.error(unreadable);
  for (const warning of warnings) warn(`${kind} ${typeof name === 'string' ? name : ''}: ${warning}`);
  return operations;
}

function patchedValue({ value, manifests }: SourceDocument, patches: Patches): unknown {
  const operations = manifests.flatMap((manifest) =>
    (patches.get(manifest) ?? []).map((each) => ({ ...each, path: [...manifest.path, ...each.path] })),
  );
  return operations.length > 0 ? applyOperations(value, operations) : value;
}

function patchedYaml({ text, documents }: SourceFile, patches: Patches): string {
  const edits = documents.flatMap((each) => {
    const after = patchedValue(each, patches);
    return after === each.value ? [] : spliceDocument(text, each.document, each.value, after);
  });
  return applyEdits(text, edits);
}

function sayDiff(source: SourceFile, patches: Patches): void {
  const asJson = (using: Patches): string =>
    source.documents.map((each) => `${JSON.stringify(patchedValue(each, using), undefined, 2)}\n`).join('');
  const [before, after] = source.isJson
    ? [asJson(new Map()), asJson(patches)]
    : [source.text, patchedYaml(source, patches)];
  if (before === after) return;
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY };
  const diff = createTwoFilesPatch(source.name, source.name, before, after, undefined, undefined, options);
  const styles = { '+': 'green', '-': 'red', '@': 'cyan' } as const;
  for (const line of diff.slice(0, -1).split('\n')) say(line, own(styles, line.charAt(0)));
}

export async function mutate(files: readonly string[], flags: MutateFlags): Promise<void> {
  if (files.length === 0 && process.stdin.isTTY)
    throw new UsageError('name a file, or pipe manifests to standard input');
  const { policies, operatorPod } = await loadPolicyFiles(flags);
  const sources = await readSourceFiles(files.length > 0 ? files : ['-']);
  const manifests = manifestsOf(sources);
  const namespaces = namespacesIn(manifests);
  const labels = new Map(namespaces.map((each) => [each.name, each.labels]));
  const context = fileContext(policies, operatorPod, labels, whitelistsIn(namespaces));
  // Every patch is made before anything is printed, so bad input leaves no partial output.
  const patches = new Map(
    manifests.map((manifest) => [manifest, patchFor(manifest, context, flags.namespace)]),
  );

  switch (flags.output) {
    case 'yaml': {
      const texts = sources.flatMap((source) =>
        source.isJson
          ? source.documents.map((each) => toYaml(patchedValue(each, patches)))
          : [patchedYaml(source, patches)],
      );
      process.stdout.write(texts.filter(Boolean).join('---\n'));
      break;
    }
    case 'json': {
      const items = [...patches].map(([{ object }, operations]) => applyOperations(object, operations));
      const isOneObject = items.length === 1 && manifests[0]?.path.length === 0;
      sayJson(isOneObject ? items[0] : { apiVersion: 'v1', kind: 'List', items });
      break;
    }
    case 'patch':
      for (const operations of patches.values()) say(JSON.stringify(toJsonPatch(operations)));
      break;
    case 'diff':
      for (const source of sources) sayDiff(source, patches);
  }
}
