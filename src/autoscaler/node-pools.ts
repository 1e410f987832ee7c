// Karpenter's NodePools, and the labels that their nodes can have.
import {
  distinctBy,
  HOSTNAME_LABEL,
  OS_LABELS,
  own,
  type Labels,
  type Requirement,
  type Taint,
} from '../scheduling/objects.ts';
import { asRequirements, parseInt64, satisfies } from '../scheduling/selectors.ts';
import { KARPENTER_POOL_LABEL } from './node-groups.ts';
import { providerOf } from './providers.ts';

interface RawNodePool {
  metadata: { name: string };
  spec?: {
    template?: {
      metadata?: { labels?: Labels };
      spec?: {
        nodeClassRef?: { group?: string };
        requirements?: Requirement[];
        taints?: Taint[];
        startupTaints?: Taint[];
      };
    };
  };
}

export interface NodePoolView {
  name: string;
  /** What every node has: the template's labels, the pool's name, and those that its provider always sets. */
  labels: Labels;
  /** The API group of its node class, which tells the provider. */
  provider?: string;
  /** The platform owns the pool, so that it cannot be patched. */
  isReadOnly?: boolean;
  requirements: readonly Requirement[];
  taints: readonly Taint[];
  startupTaints: readonly Taint[];
}

export function trimNodePool({ metadata: { name }, spec }: RawNodePool): NodePoolView {
  const template = spec?.template;
  const provider = template?.spec?.nodeClassRef?.group;
  const { labels, builtInPools } = providerOf(provider);
  return {
    name,
    labels: { ...template?.metadata?.labels, ...labels, [KARPENTER_POOL_LABEL]: name },
    provider,
    isReadOnly: builtInPools?.includes(name),
    requirements: template?.spec?.requirements ?? [],
    taints: template?.spec?.taints ?? [],
    startupTaints: template?.spec?.startupTaints ?? [],
  };
}

/** Stands for a name or value that nobody has mentioned. No real one has a space. */
export const UNNAMED = 'any other';

/** Karpenter sets it once the startup taints have gone, so no node has it while a gate is closed. */
export const INITIALIZED_LABEL = 'karpenter.sh/initialized';

const ARCH_LABELS = ['kubernetes.io/arch', 'beta.kubernetes.io/arch'];
const ON_EVERY_NODE =
  /^((topology|failure-domain\.beta)\.kubernetes\.io\/(zone|region)|(node|beta)\.kubernetes\.io\/instance-type)$/;
/** A provider's labels, which depend on the instance type or the OS. */
const ON_SOME_NODES = /^((karpenter\.[\w.]+|topology\.k8s\.aws)\/|node\.kubernetes\.io\/windows-build$)/;
/** Ten labels that each go both ways. Beyond that, combinations are left untried. */
const MAX_LABEL_SETS = 1024;

/** Karpenter adds the operators Gte and Lte. */
function allows(requirement: Requirement, value: string | undefined): boolean {
  const { operator, values } = requirement;
  if (operator !== 'Gte' && operator !== 'Lte') return satisfies(value, requirement);
  return value === values?.[0] || satisfies(value, { ...requirement, operator: operator.slice(0, 2) });
}

function valuesNear({ values }: Requirement): string[] {
  return (values ?? []).flatMap((value) => {
    const bound = parseInt64(value);
    return bound === undefined ? [value] : [value, String(bound - 1n), String(bound + 1n)];
  });
}

/** The kubelet sets the beta label to the same value. */
function statedFor(pool: NodePoolView, key: string): Requirement[] {
  const keys = [OS_LABELS, ARCH_LABELS].find((aliases) => aliases.includes(key)) ?? [key];
  return [...asRequirements(pool.labels), ...pool.requirements].filter((each) => keys.includes(each.key));
}

/** Whether the pool lists a label's values, and does not leave them to the provider. */
export function poolListsValues(pool: NodePoolView, key: string): boolean {
  return statedFor(pool, key).some(({ operator }) => operator === 'In');
}

function possibleValues(pool: NodePoolView, key: string, asked: Requirement[]): (string | undefined)[] {
  const stated = statedFor(pool, key);
  const listed = stated.find(({ operator }) => operator === 'In')?.values;
  const any = [UNNAMED, ...[...stated, ...asked].flatMap(valuesNear)];
  const unlisted = (): (string | undefined)[] => {
    // The node class decides the OS, and a pool for Windows says so.
    if (OS_LABELS.includes(key)) return stated.length > 0 ? ['linux', 'windows'] : ['linux'];
    if (ARCH_LABELS.includes(key)) return ['amd64', 'arm64'];
    if (key === HOSTNAME_LABEL) return [UNNAMED];
    if (key === 'karpenter.sh/capacity-type') return ['on-demand', 'spot', 'reserved'];
    if (key === 'karpenter.sh/registered') return ['true'];
    if (key === INITIALIZED_LABEL) return [undefined];
    const { onEveryNode, onSomeNodes } = providerOf(pool.provider);
    if (ON_EVERY_NODE.test(key) || onEveryNode?.includes(key)) return any;
    return stated.length > 0 || ON_SOME_NODES.test(key) || onSomeNodes?.test(key)
      ? [undefined, ...any]
      : [undefined];
  };
  const allowed = (listed ?? unlisted()).filter((value) => stated.every((each) => allows(each, value)));
  const outcome = (value: string | undefined): string => asked.map((each) => satisfies(value, each)).join();
  return distinctBy(allowed.toReversed(), outcome);
}

/**
 * Labels of nodes that the pool can make: a set for each way in which the requirements asked about can come out.
 * A custom label that the pool does not define is absent.
 */
export function possibleLabels(pool: NodePoolView, asked: readonly Requirement[]): Labels[] {
  let sets = [pool.labels];
  for (const key of new Set(asked.map((each) => each.key))) {
    if (own(pool.labels, key) !== undefined) continue;
    const values = possibleValues(
      pool,
      key,
      asked.filter((each) => each.key === key),
    );
    sets = sets
      .flatMap((labels) =>
        values.map((value) => (value === undefined ? labels : { ...labels, [key]: value })),
      )
      .slice(0, MAX_LABEL_SETS);
  }
  return sets;
}
