import { expect, test } from 'vitest';
import { presetPolicy, type PresetName } from '../../src/policy/presets.ts';
import { requirementsOf } from '../../src/scheduling/selectors.ts';

/** Each `label=value` that a preset lets through. */
const toleratedBy = (name: PresetName) =>
  (presetPolicy(name).spec.tolerate as any[])
    .flatMap(({ podSelector }) => requirementsOf(podSelector))
    .flatMap(({ key, values }) => values!.map((value) => `${key}=${value}`));

// Each preset is a whole policy file, so these two repeat what the GPU driver needs.
test("the NVIDIA presets let the same pods through, apart from the device plugin's helpers", () => {
  const helper = /toolkit|validator|device-plugin|mig-manager|gpu-feature-discovery/;
  expect(toleratedBy('nvidia-dra-driver')).toEqual(
    toleratedBy('nvidia-gpu-operator').filter((each) => !helper.test(each)),
  );
});
