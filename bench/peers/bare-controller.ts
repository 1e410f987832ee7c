// The limit for opening gates: it watches pods, and clears a node's taints with one unguarded patch.
import { clusterFromFiles } from '../../src/kube/kubeconfig.ts';

const { client }: any = clusterFromFiles([process.argv[2]!]);
const path = '/api/v1/namespaces/default/pods';
const unready = new Map();

function see({ metadata, spec, status }) {
  const waiting = unready.get(spec.nodeName) ?? new Set();
  unready.set(spec.nodeName, waiting);
  if (!status.conditions?.some((each) => each.type === 'Ready' && each.status === 'True'))
    waiting.add(metadata.name);
  else if (waiting.delete(metadata.name) && waiting.size === 0)
    void client.patch(`/api/v1/nodes/${spec.nodeName}`, 'merge', { spec: { taints: [] } });
}

const resourceVersion = await client.scan(path, {}, { onItem: see, onRestart() {} });
console.log('watching');
await client.watch(path, { query: { resourceVersion }, timeoutMs: 600_000 }, (line) =>
  see(JSON.parse(line).object),
);
