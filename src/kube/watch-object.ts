import { named } from './paths.ts';
import { Reflector, type WatchContext } from './reflector.ts';

/** Calls `onChange` for each version of one object, until the signal aborts. The caller reads the object afresh. */
export function watchObject(
  context: WatchContext,
  path: string,
  name: string,
  onChange: () => void,
  signal: AbortSignal,
): Promise<void> {
  return new Reflector(context, {
    path,
    query: named(name),
    trim: ({ metadata }) => metadata.resourceVersion,
    onChange,
  }).run(signal);
}
