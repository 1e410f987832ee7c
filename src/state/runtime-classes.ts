// Nothing waits for this watch: a replica that may not read RuntimeClasses works without them.
import { paths, type KubeObject } from '../kube/paths.ts';
import { Reflector, type WatchContext } from '../kube/reflector.ts';
import { runtimeClassSchema, type RuntimeClassView } from '../scheduling/implied-selector.ts';
import { DirectReads } from './direct-reads.ts';

const trim = (raw: KubeObject): RuntimeClassView => runtimeClassSchema.parse(raw);

export class RuntimeClasses {
  readonly reflector: Reflector<KubeObject, RuntimeClassView>;
  readonly reads: DirectReads<RuntimeClassView>;

  constructor(context: WatchContext, onChange: () => void) {
    this.reflector = new Reflector(context, { path: paths.runtimeClasses(), trim, onChange });
    this.reads = new DirectReads(context.client, paths.runtimeClasses, trim);
  }

  get(name: string): RuntimeClassView | undefined {
    return this.reflector.get(name) ?? this.reads.get(name);
  }
}
