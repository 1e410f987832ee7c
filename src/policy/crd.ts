// Generates the CustomResourceDefinitions from the zod schemas.
import * as z from 'zod';
import { KIND_NAMES, KINDS, type Kind, type KindDefinition } from './kinds.ts';
import { GROUP, OWN_LABELS, VERSION } from './names.ts';
import { REMEDIATION_TEMPLATE } from './remediation-template.ts';

/** Rewrites what zod emits into the subset of OpenAPI that Kubernetes calls structural. */
function structuralSchema(schema: z.ZodType, { defaults = true } = {}): Record<string, unknown> {
  return z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    override: ({ jsonSchema }) => {
      if (jsonSchema.properties) delete jsonSchema.additionalProperties;
      if (jsonSchema['x-kubernetes-int-or-string']) delete jsonSchema.anyOf;
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
      if (!defaults) delete jsonSchema.default;
      delete jsonSchema.propertyNames;
    },
  });
}

function conditionColumn(name: string, type: string, field: string) {
  return { name, type: 'string', jsonPath: `.status.conditions[?(@.type=="${type}")].${field}` };
}

function definition<Version extends object>(kind: string, plural: string, version: Version) {
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${GROUP}`, labels: OWN_LABELS },
    spec: {
      group: GROUP,
      scope: 'Cluster',
      names: {
        kind,
        listKind: `${kind}List`,
        plural,
        singular: kind.toLowerCase(),
        categories: ['taintkeeper'],
      },
      versions: [{ name: VERSION, served: true, storage: true, ...version }],
    },
  };
}

export function customResourceDefinition(kind: Kind) {
  const { plural, description, spec, status, columns }: KindDefinition = KINDS[kind];
  const openAPIV3Schema = {
    type: 'object',
    description,
    required: spec.safeParse({}).success ? undefined : ['spec'],
    properties: { spec: structuralSchema(spec), status: structuralSchema(status) },
  };
  const additionalPrinterColumns = [
    ...columns,
    conditionColumn('Ready', 'Ready', 'status'),
    conditionColumn('Reason', 'Ready', 'reason'),
    conditionColumn('Degraded', 'Degraded', 'status'),
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    { ...conditionColumn('Message', 'Ready', 'message'), priority: 1 },
    { ...conditionColumn('Problems', 'Degraded', 'message'), priority: 1 },
  ];
  return definition(kind, plural, {
    subresources: { status: {} },
    additionalPrinterColumns,
    schema: { openAPIV3Schema },
  });
}

/** It has no defaults, so that each NodeRemediation gets those of its own CRD. */
function templateDefinition() {
  const { kind, plural, description, spec } = REMEDIATION_TEMPLATE;
  const properties = { spec: structuralSchema(spec, { defaults: false }) };
  return definition(kind, plural, {
    schema: { openAPIV3Schema: { type: 'object', description, required: ['spec'], properties } },
  });
}

export function allDefinitions() {
  return [...KIND_NAMES.map((kind) => customResourceDefinition(kind)), templateDefinition()];
}
