// The gates for well-known agents. Their source is deploy/chart/presets.
import { isRecord } from '../scheduling/objects.ts';
import { GROUP, VERSION } from './names.ts';
import { PRESET_FILES } from './preset-files.ts';

export type PresetName = (typeof PRESET_FILES)[number]['name'];

/** As in a file: not validated, and with no defaults applied. */
type RawSpec = Readonly<Record<string, unknown>>;

export interface Preset {
  name: PresetName;
  spec: RawSpec & { taint: { key: string; value?: string; effect: string } };
}

export interface PresetOverrides {
  /** For the entries of `agents` that name none. What they need, in `tolerate`, often runs elsewhere. */
  namespace?: string | undefined;
  /** Each field replaces the preset's whole, and null takes it away. */
  spec?: RawSpec | undefined;
}

export const PRESETS: readonly Preset[] = PRESET_FILES;

function pinned(agents: unknown, namespace: string): unknown[] {
  const entries: unknown[] = Array.isArray(agents) ? agents : [];
  return entries.map((each) =>
    isRecord(each) ? { ...each, namespace: each['namespace'] ?? namespace } : each,
  );
}

/** The manifest that the chart renders for an entry of `presets`, which a test checks. */
export function presetPolicy(
  name: PresetName,
  { namespace, spec: overrides }: PresetOverrides = {},
): { apiVersion: string; kind: 'StartupGate'; metadata: { name: string }; spec: RawSpec } {
  const fields: RawSpec = { ...PRESETS.find((preset) => preset.name === name)?.spec, ...overrides };
  const spec = Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null));
  return {
    apiVersion: `${GROUP}/${VERSION}`,
    kind: 'StartupGate',
    metadata: { name },
    spec: namespace ? { ...spec, agents: pinned(spec['agents'], namespace) } : spec,
  };
}
