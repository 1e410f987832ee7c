// The MutatingWebhookConfiguration.
import type { KubeObject } from '../kube/paths.ts';
import type { LabelSelector } from '../scheduling/objects.ts';

export interface Entry {
  name: string;
  rules?: { resources?: string[] }[];
  namespaceSelector?: LabelSelector;
  objectSelector?: LabelSelector;
  matchConditions?: { name: string }[];
  clientConfig: { caBundle?: string; service?: { namespace: string; name: string } };
}

export interface Registration extends KubeObject {
  webhooks?: Entry[];
}
