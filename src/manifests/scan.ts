// Reads a dump an object at a time. A large cluster's runs to a gigabyte, which only JSON can be read in pieces.
import { messageOf } from '../kube/errors.ts';
import { readPage } from '../kube/read-page.ts';
import { formatProblem, type Problem } from '../policy/problems.ts';
import { UsageError } from '../policy/usage-error.ts';
import { looksLikeJson } from './json.ts';
import { manifestsIn, manifestsOf, nameOfFile, parseManifests, piecesOf, type Manifest } from './read.ts';

/** Up to this size a file may have any form, and a problem is reported with its line. */
const MAX_WHOLE_MIB = 16;
const MAX_LIST_MIB = 4096;

async function scanList(name: string, text: AsyncIterable<string>, onManifest: (manifest: Manifest) => void) {
  const fail = (problem: Problem): UsageError => new UsageError(`${name}: ${formatProblem(problem)}`);
  let count = 0;
  try {
    await readPage(text, (item) => manifestsIn(item, ['items', count++], fail).forEach(onManifest));
    if (count === 0) throw new Error('it has no items');
  } catch (error) {
    if (error instanceof UsageError) throw error;
    throw new UsageError(
      `${name}: a file of over ${MAX_WHOLE_MIB} MiB must be one JSON List, and this one fails after ${count} items: ${messageOf(error)}`,
    );
  }
}

/** Resolves with whether the file was too large to be read whole. */
export async function scanFile(file: string, onManifest: (manifest: Manifest) => void): Promise<boolean> {
  const name = nameOfFile(file);
  const pieces = piecesOf(file, MAX_LIST_MIB);
  const head: string[] = [];
  for (let length = 0; length <= MAX_WHOLE_MIB * 2 ** 20;) {
    const { done, value } = await pieces.next();
    if (done) {
      const manifests = manifestsOf([parseManifests(name, head.join(''))]);
      // A kubectl that fails leaves an empty file.
      if (manifests.length === 0) throw new UsageError(`${name}: holds no object`);
      manifests.forEach(onManifest);
      return false;
    }
    head.push(value);
    length += value.length;
  }
  if (!looksLikeJson(head.slice(0, 64).join('')))
    throw new UsageError(
      `${name}: it is over the limit of ${MAX_WHOLE_MIB} MiB for YAML. Save it with -o json, or let audit read the cluster`,
    );
  async function* whole(): AsyncGenerator<string> {
    yield* head.splice(0);
    yield* pieces;
  }
  await scanList(name, whole(), onManifest);
  return true;
}
