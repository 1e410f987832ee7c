// Builds docs/reference.md from the schemas, flags, metrics and chart values themselves.
import { readFileSync } from 'node:fs';
import { Registry } from 'prom-client';
import { parse } from 'yaml';
import { processMetrics } from '../src/cli/serve/process-metrics.ts';
import { createProgram } from '../src/cli/program.ts';
import { controllerMetrics } from '../src/controller/metrics.ts';
import { allDefinitions } from '../src/policy/crd.ts';
import { DURATION_PATTERN } from '../src/policy/duration.ts';
import { admissionMetrics } from '../src/server/metrics.ts';
import { ServingCertificate } from '../src/tls/serving-certificate.ts';

const code = (value) => `\`${typeof value === 'string' && value ? value : JSON.stringify(value)}\``;

/** One item of a list: a name, a few facts about it, and what it means. */
function item(name, facts, meaning) {
  const given = facts.filter(Boolean);
  return `- ${name}${given.length > 0 ? ` (${given.join('; ')})` : ''}: ${meaning}`;
}

const section = (heading, items, introduction?) => [heading, introduction ?? [], items.join('\n')].flat();

/** The introduction says what holds where no default is shown. */
const defaultOf = (value) =>
  ['false', 'null', '""', '[]', '{}', undefined].includes(JSON.stringify(value))
    ? ''
    : `default ${code(value)}`;

/** Each shape, by a field that only it has. Kubernetes' own are not spelt out, and the others are spelt out once. */
const KUBERNETES_SHAPES = { matchLabels: 'label selector', tolerationSeconds: 'toleration', key: 'taint' };
const SHARED_SHAPES = { namespaceSelector: 'pod matcher', feature: 'term', op: 'expression' };

const shapeOf = (schema, shapes: Record<string, string>) =>
  Object.entries(shapes).find(([field]) => schema.properties?.[field])?.[1];

function typeOf(schema) {
  if (schema.enum) return schema.enum.filter(Boolean).map(code).join(', ');
  if (schema['x-kubernetes-int-or-string']) return 'count or percentage';
  if (schema.pattern === DURATION_PATTERN.source) return 'duration';
  if (schema.items) return `list of ${typeOf(schema.items)}`;
  if (schema.additionalProperties) return `map of ${typeOf(schema.additionalProperties)}`;
  return shapeOf(schema, { ...KUBERNETES_SHAPES, ...SHARED_SHAPES }) ?? schema.type;
}

/** Lists a schema's fields. Those of a shared shape go to `shapes` instead, the first time that it is met. */
function fieldItems(schema, prefix, shapes: Map<string, { schema: any; items: string[] }>) {
  const inner = schema.items ?? schema.additionalProperties;
  if (inner) return fieldItems(inner, prefix, shapes);
  if (shapeOf(schema, KUBERNETES_SHAPES)) return [];
  const list = (fields, path) =>
    fields.flatMap(([name, field]) => {
      const nested = fieldItems(field, `${path}${name}.`, shapes);
      // Fields with the same description share one item.
      const alike = fields.filter(([, each]) => each.description === field.description).map(([each]) => each);
      if (!field.description || alike[0] !== name) return nested;
      const facts = [typeOf(field), schema.required?.includes(name) && 'required', defaultOf(field.default)];
      const names = alike.map((each) => code(path + each)).join(', ');
      return [item(names, alike.length > 1 ? [] : facts, field.description), ...nested];
    });
  const fields = Object.entries(schema.properties ?? {});
  const shape = shapeOf(schema, SHARED_SHAPES);
  if (!shape) return list(fields, prefix);
  if (!shapes.has(shape)) shapes.set(shape, { schema, items: list(fields, '') });
  return list(
    fields.filter(([name]) => !shapes.get(shape)!.schema.properties[name]),
    prefix,
  );
}

/** Takes the items that more than `times` of the lists have out of them, so that they are printed once. */
function withoutRepeats(lists: string[][], times: number) {
  const all = lists.flat();
  const repeated = new Set(all.filter((text) => all.filter((each) => each === text).length > times));
  return { repeated: [...repeated], own: lists.map((list) => list.filter((text) => !repeated.has(text))) };
}

function kinds() {
  const shapes = new Map();
  const definitions = allDefinitions().map(({ spec }) => ({
    kind: spec.names.kind,
    schema: spec.versions[0]!.schema.openAPIV3Schema,
  }));
  // A template's spec is a NodeRemediation's, which its description says.
  const listed = definitions.map(({ schema }) =>
    fieldItems(schema, '', shapes).filter((text) => !text.includes('`spec.template.spec.')),
  );
  const { repeated, own } = withoutRepeats(listed, 2);
  return [
    ...definitions.flatMap(({ kind, schema }, index) =>
      section(`## ${kind}`, own[index], schema.description),
    ),
    ...section('## Shared fields', repeated, 'Every policy has these fields.'),
    ...[...shapes].flatMap(([name, { items }]) => section(`### Fields of each ${name}`, items)),
  ];
}

function flagItem({ flags: written, defaultValue, defaultValueDescription, description, argChoices }: any) {
  const facts = [argChoices?.map(code).join(', '), defaultOf(defaultValueDescription ?? defaultValue)];
  return item(code(written), facts, description);
}

function flags() {
  const { commands } = createProgram();
  const status = commands.find((command) => command.name() === 'status')!;
  const shared = status.options.map(flagItem);
  const own = commands
    .map((command) => ({
      name: command.name(),
      items: command.options.map(flagItem).filter((text) => !shared.includes(text)),
    }))
    .filter(({ items }) => items.length > 0);
  return [
    ...section(
      '## Flags',
      shared,
      'The commands that read a cluster share these flags, unless they list another form below.',
    ),
    'You can also set a flag of `serve` in the environment, such as `TAINTKEEPER_LOG_LEVEL` for `--log-level`. A switch takes `true` or `false`.',
    ...own.flatMap(({ name, items }) => section(`### ${name}`, items)),
  ];
}

function metrics() {
  const registry = new Registry();
  admissionMetrics(registry);
  processMetrics(registry, new ServingCertificate());
  controllerMetrics(registry);
  return registry
    .getMetricsAsArray()
    .map(({ name, type, labelNames, help }: any) =>
      item(code(name), [type, labelNames.length > 0 && `by ${labelNames.map(code).join(', ')}`], help),
    );
}

function valueItems(schema, values, prefix = '') {
  for (const name in values)
    if (!schema.properties[name]) throw new Error(`values.schema.json lacks ${prefix}${name}`);
  return Object.entries<any>(schema.properties).flatMap(([name, field]) => {
    if (!(name in values)) return [];
    return field.description
      ? [item(code(prefix + name), [defaultOf(values[name])], field.description)]
      : valueItems(field, values[name], `${prefix}${name}.`);
  });
}

export function reference() {
  const [schema, values] = ['values.schema.json', 'values.yaml'].map((file) =>
    parse(readFileSync(`deploy/chart/${file}`, 'utf8')),
  );
  const parts = [
    '<!-- Generated by `npm run generate`. Do not edit. -->',
    '# Reference',
    'Where no default is given, a setting is off or empty.',
    'All five kinds are cluster-scoped, in `taintkeeper.dev/v1alpha1`. A duration looks like `90s` or `1h30m`. A percentage is of all nodes, rounded up. Taints, tolerations and label selectors are written as in Kubernetes.',
    ...kinds(),
    ...flags(),
    ...section(
      '## Metrics',
      metrics(),
      'Each replica serves `/metrics` on its metrics port. Only the leader reports on nodes and policies.',
    ),
    ...section('## Chart values', valueItems(schema, values)),
  ];
  return `${parts.join('\n\n')}\n`;
}
