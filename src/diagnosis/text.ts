// Text from a cluster or a file, made safe to print.

/** Control characters, line separators, and those that reorder the text around them. */
const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

function escaped(char: string): string {
  return `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** One line that cannot act on a terminal or pass for another line. */
export function oneLine(text: string): string {
  return text.replaceAll(UNSAFE, escaped);
}

/** Likewise, but line ends and tabs stay. JSON keeps its value, since the escapes are JSON's own. */
export function printable(text: string): string {
  return text.replaceAll(UNSAFE, (char) => (char === '\n' || char === '\t' ? char : escaped(char)));
}

/** A command that can be pasted into a shell, whatever its words hold. */
export function shellCommand(...words: string[]): string {
  return words
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`))
    .join(' ');
}

export function kubectl(...words: string[]): string {
  return shellCommand('kubectl', ...words);
}

/** The first few, and how many more there are. */
export function someOf(names: readonly string[], most = 5): string {
  const more = names.length > most ? ` and ${names.length - most} more` : '';
  return names.slice(0, most).join(', ') + more;
}

/** For a `namespace/name` that the user gave. */
export function noSuchDaemonSet(name: string, names: readonly string[]): string {
  const namesakes = names.filter((each) => each.split('/')[1] === name.split('/')[1]);
  const hint =
    namesakes.length > 0
      ? `Did you mean ${namesakes.join(' or ')}?`
      : `There are: ${someOf(names, 20) || 'none'}`;
  return `there is no DaemonSet ${name}. ${hint}`;
}

/** `1 node`, `2 nodes`. */
export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
