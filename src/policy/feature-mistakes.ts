// Expressions that are valid, but ask for something that no node can have. They are reported, and never reinterpreted.
import { own } from '../scheduling/objects.ts';
import { compileExpression, type Expression } from './feature-expression.ts';
import { termsOf } from './feature-match.ts';
import { labelKey } from './fields.ts';
import type { FeatureTerm, NodeTaintRuleSpec } from './node-taint-rule.ts';

/** `meant` is absent where no one expression is the likely one. */
interface Flaw {
  cause: string;
  meant?: Expression;
}

export interface Mistake {
  rule: string;
  feature: string;
  /** As in a manifest. */
  written: string;
  meant: string | undefined;
  cause: string;
}

const STATUSES = ['True', 'False', 'Unknown'];
const KUBELET_CONDITIONS = ['Ready', 'MemoryPressure', 'DiskPressure', 'PIDPressure', 'NetworkUnavailable'];
const RESOURCES = ['cpu', 'memory', 'pods', 'ephemeral-storage'];
const VERSIONS = ['kernelVersion', 'kubeletVersion', 'kubeProxyVersion'];
const TEXTS = ['architecture', 'operatingSystem', 'osImage', 'containerRuntimeVersion'];
const NODE_INFO = [...VERSIONS, ...TEXTS, 'machineID', 'systemUUID', 'bootID'];
const PLATFORM = ['architecture', 'operatingSystem', 'kubernetes.io/arch', 'kubernetes.io/os'];
const PLATFORM_NAMES = 'linux windows darwin freebsd amd64 arm64 arm 386 ppc64le s390x riscv64 loong64'.split(
  ' ',
);
/** From the names of `uname` to those of Go, which a kubelet reports. */
const ARCHITECTURES = { x86_64: 'amd64', 'x86-64': 'amd64', aarch64: 'arm64' };
const LABEL_VALUE = /^([a-z0-9]([-\w.]{0,61}[a-z0-9])?)?$/i;

const isBoolean = ({ op }: Expression): boolean => op === 'IsTrue' || op === 'IsFalse';
const isList = ({ op }: Expression): boolean => op === 'In' || op === 'NotIn';
const isComparison = ({ op }: Expression): boolean => /^[GL][te]/.test(op);
const isPresence = ({ op }: Expression): boolean => op === 'Exists' || op === 'DoesNotExist';

function sameButForCase(text: string, known: readonly string[]): string | undefined {
  return known.find((each) => each.toLowerCase() === text.toLowerCase());
}

/** The known name that shares the most pairs of letters, if that is at least half of them. */
function nearest(text: string, known: readonly string[]): string | undefined {
  const pairs = Array.from(text.slice(1), (_, index) => text.slice(index, index + 2).toLowerCase());
  const shared = (name: string): number => pairs.filter((pair) => name.toLowerCase().includes(pair)).length;
  const [best] = known.toSorted((a, b) => shared(b) - shared(a));
  return best && shared(best) >= Math.max(1, pairs.length / 2) ? best : undefined;
}

function holdsForSome(expression: Expression, values: readonly string[]): boolean {
  const test = compileExpression(expression);
  return values.some((value) => test(value) === true);
}

function inCondition(expression: Expression): Flaw | undefined {
  const { op, value = [] } = expression;
  const cause = "a condition's status is True, False or Unknown";
  if (isList(expression) && value.some((each) => !STATUSES.includes(each))) {
    const statuses = value.flatMap((each) => sameButForCase(each, STATUSES) ?? []);
    return { cause, meant: { op, value: statuses.length > 0 ? [...new Set(statuses)] : ['True'] } };
  }
  if (isPresence(expression) || holdsForSome(expression, STATUSES)) return undefined;
  const inLowerCase = STATUSES.filter((each) => holdsForSome(expression, [each.toLowerCase()]));
  return { cause, meant: { op: 'In', value: inLowerCase.length > 0 ? inLowerCase : ['True'] } };
}

function inPlatform(element: string, expression: Expression): Flaw | undefined {
  if (!PLATFORM.includes(element)) return undefined;
  const cause = 'a kubelet reports names such as linux, amd64 and arm64';
  if (!isList(expression))
    return isPresence(expression) || holdsForSome(expression, PLATFORM_NAMES) ? undefined : { cause };
  const { op, value = [] } = expression;
  const reported = value.map((each) => own(ARCHITECTURES, each.toLowerCase()) ?? each.toLowerCase());
  if (reported.every((each) => value.includes(each))) return undefined;
  return { cause, meant: { op, value: [...new Set(reported)] } };
}

function inInfo(element: string, expression: Expression): Flaw | undefined {
  if (isBoolean(expression)) return { cause: `${element} is never true or false`, meant: { op: 'Exists' } };
  if (!isComparison(expression)) return inPlatform(element, expression);
  if (TEXTS.includes(element))
    return { cause: `${element} is text, so compare it with In, NotIn or InRegexp` };
  return VERSIONS.includes(element) && expression.type !== 'version'
    ? { cause: `${element} is not an integer`, meant: { ...expression, type: 'version' } }
    : undefined;
}

function inLabel(element: string, expression: Expression): Flaw | undefined {
  if (!labelKey.safeParse(element).success) return { cause: 'no label can have that key' };
  const bad = isList(expression) ? expression.value?.find((each) => !LABEL_VALUE.test(each)) : undefined;
  if (bad === undefined) return inPlatform(element, expression);
  return { cause: `no label can have the value ${JSON.stringify(bad)}; for a pattern, use InRegexp` };
}

function inFlag({ op }: Expression): Flaw {
  const meant: Expression = { op: op === 'IsFalse' || op === 'NotIn' ? 'DoesNotExist' : 'Exists' };
  return { cause: 'a flag has no value', meant };
}

function flawIn(feature: string, element: string, expression: Expression): Flaw | undefined {
  const isTrue = expression.op === 'IsTrue';
  switch (feature) {
    case 'node.condition':
      return inCondition(expression);
    case 'node.info':
      return inInfo(element, expression);
    case 'node.label':
      return inLabel(element, expression);
    case 'node.allocatable':
      if (!isBoolean(expression)) return undefined;
      return { cause: 'a resource is a quantity', meant: { op: isTrue ? 'Gt' : 'Le', value: ['0'] } };
    case 'kernel.loadedmodule':
    case 'kernel.enabledmodule':
      return isPresence(expression) ? undefined : inFlag(expression);
    case 'cpu.cpuid':
      return isBoolean(expression) ? inFlag(expression) : undefined;
    case 'kernel.config':
      if (!isBoolean(expression)) return undefined;
      return {
        cause: 'a kernel option is y or m, or is absent',
        meant: isTrue ? { op: 'In', value: ['y', 'm'] } : { op: 'DoesNotExist' },
      };
    default:
      return undefined;
  }
}

/** Anyone may add a condition or a resource, so only the elements of `node.info` are all known. */
function nameMeant(feature: string, element: string): string | undefined {
  if (feature === 'node.info') return sameButForCase(element, NODE_INFO) ?? nearest(element, NODE_INFO);
  const known = own({ 'node.condition': KUBELET_CONDITIONS, 'node.allocatable': RESOURCES }, feature);
  return sameButForCase(element, known ?? []) ?? element;
}

function format(name: string, { op, value, type }: Expression): string {
  const values = value?.length ? `, value: [${value.map((each) => JSON.stringify(each)).join(', ')}]` : '';
  return `${name}: {op: ${op}${values}${type ? `, type: ${type}` : ''}}`;
}

type InTerm = Omit<Mistake, 'rule' | 'feature'>;

function inElement(feature: string, element: string, expression: Expression): InTerm[] {
  const written = format(element, expression);
  const name = nameMeant(feature, element);
  if (name === undefined)
    return [{ written, meant: undefined, cause: `its elements are ${NODE_INFO.join(', ')}` }];
  const flaw = flawIn(feature, name, expression);
  if (name !== element)
    return [{ written, meant: format(name, flaw?.meant ?? expression), cause: `no node has ${element}` }];
  return flaw ? [{ written, meant: flaw.meant && format(name, flaw.meant), cause: flaw.cause }] : [];
}

function inName(feature: string, expression: Expression): InTerm[] {
  const mistake = (cause: string): InTerm[] => [
    { written: format('matchName', expression), meant: undefined, cause },
  ];
  if (isBoolean(expression) || expression.op === 'DoesNotExist')
    return mistake(
      'matchName only tests the names of elements that exist; use matchExpressions for this element',
    );
  return feature === 'node.info' && !holdsForSome(expression, NODE_INFO)
    ? mistake(`its elements are ${NODE_INFO.join(', ')}`)
    : [];
}

function inTerm({
  feature: written,
  matchExpressions = {},
  matchName,
}: FeatureTerm): Omit<Mistake, 'rule'>[] {
  const feature = written.toLowerCase();
  return [
    ...Object.entries(matchExpressions).flatMap(([element, each]) => inElement(feature, element, each)),
    ...(matchName ? inName(feature, matchName) : []),
  ].map((mistake) => ({ ...mistake, feature }));
}

export function mistakesIn({ rules }: NodeTaintRuleSpec): Mistake[] {
  return rules.flatMap((entry) =>
    termsOf(entry)
      .flatMap(inTerm)
      .map((each) => ({ ...each, rule: entry.name })),
  );
}
