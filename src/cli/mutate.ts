// `mutate`: manifests in, patched manifests out.
import { mutate as admit } from '../admission/mutate.ts';
import { applyOperations, toJsonPatch, type Operation } from '../admission/patch.ts';
import type { AdmissionContext } from '../admission/types.ts';
import { whitelistsIn } from '../admission/whitelist.ts';
import { UsageError } from '../policy/usage-error.ts';
import { own, valueAt } from '../scheduling/objects.ts';
import { fileContext } from '../state/file-context.ts';
import {
  manifestsOf,
  readSourceFiles,
  type Manifest,
  type SourceDocument,
  type SourceFile,
} from '../manifests/read.ts';
import { ruleMistakes } from '../diagnosis/rules.ts';
import { describeAll } from '../diagnosis/wording/table.ts';
import { loadPolicyFiles, type PolicyFlags } from '../manifests/policy-files.ts';
import { say, sayJson, warn } from './terminal.ts';
import { editedPieces, jsonPieces, unifiedDiff } from '../manifests/unified-diff.ts';
import { applyEdits, spliceDocument, toYaml, type Edit } from '../manifests/yaml-splice.ts';
import { namespacesIn, runtimeClassesIn } from '../manifests/admission-inputs.ts';
import { selectorsIn } from '../scheduling/implied-selector.ts';

export interface MutateFlags extends PolicyFlags {
  namespace: string;
  output: 'yaml' | 'json' | 'patch' | 'diff';
}

type Patches = ReadonlyMap<Manifest, Operation[]>;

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

function editsOf({ text, documents }: SourceFile, patches: Patches): Edit[] {
  return documents.flatMap((each) => {
    const { document, value } = each;
    const after = patchedValue(each, patches);
    return document && after !== value ? spliceDocument(text, document, value, after) : [];
  });
}

function sayDiff(source: SourceFile, patches: Patches): void {
  const pieces = source.isJson
    ? source.documents.flatMap((each) => jsonPieces(each.value, patchedValue(each, patches)))
    : editedPieces(source.text, editsOf(source, patches));
  const diff = unifiedDiff(source.name, pieces);
  const styles = { '+': 'green', '-': 'red', '@': 'cyan' } as const;
  for (const line of diff.split('\n').slice(0, -1)) say(line, own(styles, line.charAt(0)));
}

export async function mutate(files: readonly string[], flags: MutateFlags): Promise<void> {
  if (files.length === 0 && process.stdin.isTTY)
    throw new UsageError('name a file, or pipe manifests to standard input');
  const { policies, operatorPod } = await loadPolicyFiles(flags);
  for (const { message } of describeAll(ruleMistakes(policies))) warn(message);
  const sources = await readSourceFiles(files.length > 0 ? files : ['-']);
  const manifests = manifestsOf(sources);
  const namespaces = namespacesIn(manifests);
  const labels = new Map(namespaces.map((each) => [each.name, each.labels]));
  const context = {
    ...fileContext(policies, operatorPod, labels, whitelistsIn(namespaces)),
    selectors: selectorsIn(namespaces, runtimeClassesIn(manifests)),
  };
  // Every patch is made before anything is printed, so bad input leaves no partial output.
  const patches = new Map(
    manifests.map((manifest) => [manifest, patchFor(manifest, context, flags.namespace)]),
  );

  switch (flags.output) {
    case 'yaml': {
      const texts = sources.flatMap((source) =>
        source.isJson
          ? source.documents.map((each) => toYaml(patchedValue(each, patches)))
          : [applyEdits(source.text, editsOf(source, patches))],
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
