// Builders for dumps. Times are seconds after `START`, when a node is created unless it says otherwise.
import { audit } from '../../src/audit/audit.ts';
import { AuditDump } from '../../src/manifests/audit-dump.ts';
import { manifestsOf, parseManifests } from '../../src/manifests/read.ts';
import { app, daemonSet, pod, policy } from '../builders.ts';

export const START = Date.parse('2026-01-01T00:00:00Z') / 1000;
export const SENSOR = 'default/sensor';
export const at = (seconds) => new Date((START + seconds) * 1000).toISOString().replace('.000', '');
const readiness = (isReady, since) => ({
  type: 'Ready',
  status: isReady ? 'True' : 'False',
  lastTransitionTime: at(since),
});

export function node(
  name,
  { created = 0, ready = created + 10, seen = 3600, labels = {}, taints = [], record }: any = {},
) {
  const annotations = record && {
    'taintkeeper.dev/taints': JSON.stringify({ version: 1, taints: [], ...record }),
  };
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: {
      name,
      creationTimestamp: at(created),
      labels: { agentpool: 'general', ...labels },
      annotations,
    },
    spec: { taints },
    status: { conditions: [{ ...readiness(true, ready), lastHeartbeatTime: at(seen) }] },
  };
}

/** A record of the gate `sensor`, which saw the node join. */
export function logged(log, more = {}) {
  const shift = (_, value) => (typeof value === 'number' ? START + value : value);
  return {
    logs: [JSON.parse(JSON.stringify({ policy: 'StartupGate/sensor', since: 0, ...log }), shift)],
    ...more,
  };
}

export const agent = (name = 'sensor', { created = -1000, ...options }: any = {}) =>
  daemonSet(name, { metadata: { creationTimestamp: at(created) }, ...options });

export function agentPod(
  nodeName,
  { of = 'sensor', created = 10, ready, unready = created, restarts = 0, generation = 1, spec = {} }: any,
) {
  return {
    ...pod(`${of}-${nodeName}-${created}`, {
      labels: { app: of, 'pod-template-generation': String(generation) },
      metadata: { creationTimestamp: at(created), ownerReferences: [{ kind: 'DaemonSet', name: of }] },
      spec: { nodeName, ...spec },
    }),
    status: {
      startTime: at(created),
      conditions: [readiness(ready !== undefined, ready ?? unready)],
      containerStatuses: [{ restartCount: restarts }],
    },
  };
}

export const running = (started, more = {}) => ({ state: { running: { startedAt: at(started) } }, ...more });

export function workload(name, started, { on = 'n1', bound = started, status, spec, ...options }: any = {}) {
  return {
    ...pod(name, { ...options, spec: { nodeName: on, ...spec } }),
    status: { startTime: at(bound), containerStatuses: [running(started)], ...status },
  };
}

export function sensorGate({ created = -500, ...spec }: any = {}) {
  const gate = policy('StartupGate', 'sensor', { agents: [app('sensor')], taintNewNodes: true, ...spec });
  return { ...gate, metadata: { ...gate.metadata, creationTimestamp: at(created) } };
}

export const list = (items) => JSON.stringify({ apiVersion: 'v1', items, kind: 'List' }, undefined, 4);

export function audited(items, question = {}) {
  const dump = new AuditDump();
  for (const manifest of manifestsOf([parseManifests('dump', list(items))])) dump.add(manifest);
  const result = audit(dump.inputs(), question);
  return {
    ...result,
    sensor: result.agents.find(({ name }) => name === SENSOR)!,
    /** As `pod seconds cause`. */
    found: result.exposed.map(({ pod: name, seconds, cause }) => `${name.split('/')[1]} ${seconds} ${cause}`),
  };
}
