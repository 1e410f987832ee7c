import { viewOfNamespace, type NamespaceView } from '../admission/whitelist.ts';
import { paths, type KubeObject } from '../kube/paths.ts';
import { Reflector, type WatchContext } from '../kube/reflector.ts';
import { DirectReads } from './direct-reads.ts';

export class Namespaces {
  readonly reflector: Reflector<KubeObject, NamespaceView>;
  readonly reads: DirectReads<NamespaceView>;

  constructor(
    context: WatchContext,
    events: {
      onChange(before: NamespaceView | undefined, after: NamespaceView | undefined): void;
      onSynced(): void;
    },
  ) {
    const trim = ({ metadata }: KubeObject): NamespaceView => viewOfNamespace(metadata);
    this.reflector = new Reflector(context, { path: paths.namespaces(), trim, ...events });
    this.reads = new DirectReads(context.client, paths.namespaces, trim);
  }

  get(name: string): NamespaceView | undefined {
    return this.reflector.get(name) ?? this.reads.get(name);
  }
}
