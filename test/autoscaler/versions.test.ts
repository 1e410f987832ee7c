import { expect, test } from 'vitest';
import { imageVersion, isKarpenterImage } from '../../src/autoscaler/versions.ts';

test.each([
  ['public.ecr.aws/karpenter/controller:1.13.0@sha256:00', true, { major: 1, minor: 13 }],
  ['mirror:5000/karpenter@sha256:00', true, undefined],
  ['mirror/karpenter-controller:latest', true, undefined],
  ['mirror/karpenter/exporter:1.2', false, { major: 1, minor: 2 }],
  ['autoscaling/cluster-autoscaler:v1.33.2-gke.1', false, { major: 1, minor: 33 }],
])('%s is recognised, with its version', (image, isKarpenter, version) => {
  expect([isKarpenterImage(image), imageVersion(image)]).toEqual([isKarpenter, version]);
});
