// The leader's memory with a NodeFeature of real size for each node, and a rule that reads a few of its elements.
import { paths, policyPath } from '../src/kube/paths.ts';
import { modules, nodeFeature, rule, term } from '../test/builders.ts';
import { foreignCrd } from '../test/harness/foreign-crd.ts';
import { until } from '../test/harness/processes.ts';
import { report } from './figures.ts';
import { overSixteenConnections } from './fleet.ts';

const range = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const option = (index) => `DRIVER_OPTION_${index}`;

const FEATURES = {
  ...modules(...range(120, (index) => `module_${index}`)),
  attributes: {
    'kernel.config': {
      elements: Object.fromEntries(range(3500, (index) => [option(index), index % 3 ? 'y' : 'm'])),
    },
    'kernel.version': { elements: { full: '6.1.112', major: '6', minor: '1' } },
  },
  instances: {
    'pci.device': {
      elements: range(12, (index) => ({
        attributes: { class: '0200', vendor: '1d0f', device: `ec${index}` },
      })),
    },
  },
};

/** Or the API server would track an owner for each kernel option, which costs it minutes for 5,000 nodes. */
const ATOMIC = {
  type: 'object',
  'x-kubernetes-preserve-unknown-fields': true,
  'x-kubernetes-map-type': 'atomic',
};

// A dry run, so that the nodes' taints stay as the other measurements need them.
const RULE = rule('kernel', ['example.com/kernel:NoSchedule'], {
  dryRun: true,
  matchFeatures: [
    term('kernel.config', option(1), 'In', 'y'),
    term('kernel.config', 'PREEMPT_RT', 'DoesNotExist'),
    { feature: 'kernel.loadedmodule', matchName: { op: 'InRegexp', value: ['^module_7'] } },
    term('pci.device', 'vendor', 'In', '1d0f'),
  ],
});

/** The NodeFeatures stay for the next call. Nothing watches them once the rule is gone. */
export async function withNodeFeatures(fleet) {
  const { api, names } = fleet;
  const path = paths.nodeFeatures({ namespace: 'default' });
  await foreignCrd(fleet, 'nfd.k8s-sigs.io/v1alpha1', 'NodeFeature', 'Namespaced', { spec: ATOMIC });
  await overSixteenConnections(names.slice(await fleet.requests('nodefeatures', 'POST')), (node) =>
    api.create(path, nodeFeature(node, FEATURES), { timeoutMs: 60_000 }),
  );
  await fleet.apply(RULE);
  const replica = await fleet.settledReplica();
  const isWhole = async () =>
    (await replica.metric(/^taintkeeper_rule_nodes.*"kernel".*"matched"/)) === names.length;
  await until('the rule to match every node', isWhole, 600_000);
  const size = JSON.stringify(await api.get(`${path}/${names[0]}`)).length;
  report(`peak MiB with ${names.length} NodeFeatures of ${Math.round(size / 1000)} KB`, [replica.peakRss()]);
  await replica.stop();
  await api.delete(policyPath('NodeTaintRule', RULE.metadata.name));
}
