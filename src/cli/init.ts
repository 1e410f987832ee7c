// `taintkeeper init`: prints a proposal as policies or as chart values, with its reasons as comments.
import type { AutoscalerFinding } from '../diagnosis/autoscalers.ts';
import { oneLine } from '../diagnosis/text.ts';
import { patchesFor } from '../diagnosis/wording/autoscalers.ts';
import { entryOf } from '../diagnosis/wording/table.ts';
import { toYaml } from '../manifests/yaml-splice.ts';
import { isDefaultGate } from '../policy/defaults.ts';
import { API_VERSION } from '../policy/names.ts';
import { presetPolicy } from '../policy/presets.ts';
import { isSharedKey } from '../policy/shared-taint.ts';
import type { Choice } from '../proposal/choice.ts';
import type { Draft } from '../proposal/draft.ts';
import { asPolicy, propose, type Proposal } from '../proposal/propose.ts';
import type { Stage } from '../proposal/stage.ts';
import { readInventory, type InventoryFlags } from './read-inventory.ts';
import { say, warn } from './terminal.ts';

type Format = 'yaml' | 'values';

const WIDTH = 110;

/** One space follows the `#`, and three do for a command. So no text, wherever it wraps, can pass for a command. */
function comment(text: string): string[] {
  const lines: string[] = [];
  for (const word of safe(text).split(/\s+/).filter(Boolean)) {
    const last = lines.at(-1);
    if (last && last.length + word.length < WIDTH) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(`# ${word}`);
  }
  return lines;
}

/** YAML allows neither of these two characters, even in a comment. */
function safe(text: string): string {
  return oneLine(text).replaceAll(/[\uFFFE\uFFFF]/g, '\uFFFD');
}

function yamlLines(value: unknown): string[] {
  return toYaml(value).trimEnd().split('\n');
}

function findingLines(finding: AutoscalerFinding): string[] {
  const entry = entryOf(finding.type);
  const patches = patchesFor(finding);
  return [
    ...comment(entry.message(finding)),
    ...entry
      .fix(finding)
      .flatMap((line) => (patches.includes(line) ? `#   ${safe(line)}` : comment(line.replace(/^# /, '')))),
  ];
}

function adviceLines({ advice }: Proposal): string[] {
  const paragraphs = [...advice.findings.map(findingLines), ...advice.notes.map(comment)];
  const lines = paragraphs.flatMap((paragraph) => ['#', ...paragraph]);
  // Nothing removes a gate's own taint before the gate exists, whereas the shared taint is always removed.
  const addsOwnKey = advice.findings.some(
    (each) => each.type === 'pool-taints' && each.faults.some(({ taint }) => !isSharedKey(taint.key)),
  );
  const when = addsOwnKey ? 'once these gates are in force' : 'before you apply these gates';
  return lines.length > 0 ? ['', `# Tell the autoscalers, ${when}:`, ...lines] : [];
}

function asManifests({ drafts }: Proposal): string[] {
  const replaces =
    "It has the name of the chart's default gate. Set defaultPolicies.datadog=false before you apply it, or use -o values.";
  return drafts.flatMap((draft) => [
    '---',
    ...[...draft.notes, ...(isDefaultGate(draft) ? [replaces] : [])].flatMap(comment),
    ...yamlLines({ apiVersion: API_VERSION, ...asPolicy(draft) }),
  ]);
}

/** An entry of `presets`, with the fields that differ from the preset's. */
function presetEntry(draft: Draft): object | undefined {
  if (draft.kind !== 'StartupGate' || draft.preset?.name !== draft.name) return undefined;
  const base = presetPolicy(draft.preset.name, draft.preset).spec;
  // Null takes a field of the preset away.
  const absent = Object.fromEntries(Object.keys(base).map((field) => [field, null]));
  const changed = Object.entries({ ...absent, ...draft.spec }).filter(
    ([field, value]) => JSON.stringify(value) !== JSON.stringify(base[field]),
  );
  return { ...draft.preset, ...(changed.length > 0 && { spec: Object.fromEntries(changed) }) };
}

function asValues({ drafts }: Proposal): string[] {
  const list = (name: string, entryOf: (draft: Draft) => object | undefined): string[] => {
    const lines = drafts.flatMap((draft) => {
      const entry = entryOf(draft);
      return entry ? [...draft.notes.flatMap(comment), ...yamlLines([entry])] : [];
    });
    // An empty list would take away the release's own.
    return lines.length > 0 ? [`${name}:`, ...lines.map((line) => `  ${line}`)] : [];
  };
  if (drafts.length === 0) return ['{}'];
  return [
    ...list('presets', presetEntry),
    ...list('policies', (draft) => (presetEntry(draft) ? undefined : asPolicy(draft))),
  ];
}

/** What becomes of the policies that exist. With values, that is a warning. */
function aboutExisting(
  { kept, drafts }: Proposal,
  format: Format,
): { text: string; isWarning: boolean } | undefined {
  const names = kept.filter((id) => id !== 'PlacementPolicy/operator').join(', ');
  if (!names) return undefined;
  const isWarning = format === 'values' && drafts.length > 0;
  const text = isWarning
    ? `Helm does not merge lists. Copy your release's presets and policies into these values, or the upgrade deletes them. These exist: ${names}.`
    : `These exist, and are left as they are: ${names}.`;
  return { text, isWarning };
}

/** Values give taintkeeper's pods these. A policy cannot, since no replica may be there to admit them. */
function ownTolerationLines({ drafts }: Proposal): string[] {
  const keys = drafts.flatMap((draft) => (draft.kind === 'StartupGate' ? (draft.spec.taint?.key ?? []) : []));
  if (keys.length === 0) return [];
  return [
    '#',
    ...comment(
      "taintkeeper's own pods must tolerate these gates, or a cold start may deadlock. Use -o values, which adds the tolerations. Or first add these to the chart's tolerations, and upgrade the release:",
    ),
    ...[...new Set(keys)].map((key) => `# - {key: ${JSON.stringify(key)}, operator: Exists}`),
  ];
}

function ungatedLines({ ungated }: Proposal): string[] {
  if (ungated.length === 0) return [];
  return [
    '#',
    '# No gate waits for these DaemonSets. To gate one, add its flag, or use --all:',
    ...ungated.flatMap(comment),
  ];
}

function render(proposal: Proposal, format: Format): string {
  return [
    proposal.drafts.length > 0
      ? '# Proposed by taintkeeper init, which changed nothing.'
      : '# taintkeeper init has nothing to propose.',
    ...comment(aboutExisting(proposal, format)?.text ?? ''),
    ...proposal.warnings.flatMap((text) => ['#', ...comment(`Warning: ${text}`)]),
    ...ungatedLines(proposal),
    ...(format === 'yaml' ? ownTolerationLines(proposal) : []),
    ...proposal.notes.flatMap((note) => ['#', ...comment(note)]),
    ...(format === 'values' ? asValues(proposal) : asManifests(proposal)),
    ...adviceLines(proposal),
  ].join('\n');
}

export async function init(
  files: string[],
  flags: InventoryFlags & Stage & Choice & { output: Format },
): Promise<void> {
  const proposal = propose(await readInventory(files, flags), flags);
  say(render(proposal, flags.output));
  // The output goes to a file, which may be applied unread.
  proposal.warnings.forEach(warn);
  const existing = aboutExisting(proposal, flags.output);
  if (existing?.isWarning) warn(existing.text);
}
