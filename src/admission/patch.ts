import { isRecord, valueAt } from '../scheduling/objects.ts';

export type Path = readonly (string | number)[];
export type Operation = { op: 'add'; path: Path; value: unknown } | { op: 'remove'; path: Path };

function toPointer(path: Path): string {
  let pointer = '';
  for (const step of path) {
    const text = String(step);
    pointer += `/${/[~/]/.test(text) ? text.replaceAll('~', '~0').replaceAll('/', '~1') : text}`;
  }
  return pointer;
}

/** RFC 6902. */
export function toJsonPatch(operations: readonly Operation[]) {
  return operations.map((operation) => ({ ...operation, path: toPointer(operation.path) }));
}

/**
 * Gives a patched copy. Copying through JSON also separates objects that YAML aliases share, so a patch
 * changes only one of them.
 */
export function applyOperations(original: unknown, operations: readonly Operation[]): unknown {
  const [result, copies]: [unknown, Operation[]] = JSON.parse(JSON.stringify([original, operations]));
  for (const operation of copies) {
    const parent = valueAt(result, operation.path.slice(0, -1));
    const step = operation.path.at(-1) ?? '';
    if (operation.op === 'remove') Reflect.deleteProperty(Object(parent), step);
    else if (Array.isArray(parent))
      parent.splice(step === '-' ? parent.length : Number(step), 0, operation.value);
    else
      Object.defineProperty(parent, step, {
        value: operation.value,
        enumerable: true,
        writable: true,
        configurable: true,
      });
  }
  return result;
}

/** Collects operations against an object that it never changes. JSON Patch creates no parents, so this does. */
export class Patch {
  readonly operations: Operation[] = [];
  readonly #createdParents = new Set<string>();

  constructor(private readonly original: unknown) {}

  set(path: Path, value: unknown): void {
    let parent = this.original;
    for (let depth = 1; depth < path.length; depth++) {
      parent = valueAt(parent, path.slice(depth - 1, depth));
      if (isRecord(parent) || Array.isArray(parent)) continue;
      const missing = path.slice(0, depth);
      const pointer = toPointer(missing);
      if (!this.#createdParents.has(pointer)) this.operations.push({ op: 'add', path: missing, value: {} });
      this.#createdParents.add(pointer);
    }
    this.operations.push({ op: 'add', path, value });
  }

  /** Sets several keys of a map, which may be absent. */
  setKeys(path: Path, entries: readonly (readonly [string, string])[]): void {
    if (entries.length === 0) return;
    if (!isRecord(valueAt(this.original, path))) this.set(path, Object.fromEntries(entries));
    else for (const [key, value] of entries) this.set([...path, key], value);
  }

  /** Grows a list, which may be absent, from `before` to `after`. `after` holds the items of `before` in their order. */
  grow<T>(path: Path, before: readonly T[] | null | undefined, after: readonly T[]): void {
    if (after.length === (before?.length ?? 0)) return;
    if (!before) {
      this.set(path, after);
      return;
    }
    let kept = 0;
    for (const [index, value] of after.entries()) {
      if (value === before[kept]) kept++;
      else this.operations.push({ op: 'add', path: [...path, kept === before.length ? '-' : index], value });
    }
  }

  /** Makes one of the object's own annotations this value. Undefined removes it. */
  annotate(key: string, value: unknown): void {
    const path = ['metadata', 'annotations', key];
    if (value === valueAt(this.original, path)) return;
    if (value === undefined) this.remove(path);
    else this.set(path, value);
  }

  remove(path: Path): void {
    this.operations.push({ op: 'remove', path });
  }
}
