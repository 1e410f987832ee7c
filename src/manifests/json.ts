// JSON by JSON.parse, which takes a small part of the YAML parser's time and memory.

/** jq prints one object after another, which kubectl takes. */
const BETWEEN_OBJECTS = /\}(\s*\n)\{/g;

export function looksLikeJson(text: string): boolean {
  return /^\s*\{\s*"/.test(text);
}

/** A marker makes each object a YAML document, on the same line. */
export function asYamlStream(text: string): string {
  return text.replaceAll(BETWEEN_OBJECTS, '}$1--- {');
}

/** As when the program that wrote it was stopped: more objects are opened than closed. */
export function isCutShort(text: string): boolean {
  let [depth, isQuoted] = [0, false];
  for (const [token] of text.matchAll(/\\.|["{}]/g)) {
    if (token === '"') isQuoted = !isQuoted;
    else if (!isQuoted) depth += Number(token === '{') - Number(token === '}');
  }
  return depth > 0;
}

function colonsIn(json: string): number {
  const colon = /:|\\u003a/gi;
  let count = 0;
  while (colon.test(json)) count++;
  return count;
}

/** Undefined unless the text is strict JSON that repeats no key. */
export function parseJsonStream(text: string): unknown[] | undefined {
  const starts = [0, ...Array.from(text.matchAll(BETWEEN_OBJECTS), ({ index }) => index + 1)];
  try {
    const values = starts.map((start, index): unknown => JSON.parse(text.slice(start, starts[index + 1])));
    // JSON.parse drops the first of a repeated key in silence, and its colon with it.
    return colonsIn(JSON.stringify(values)) === colonsIn(text) ? values : undefined;
  } catch {
    return undefined;
  }
}
