// `audit`: reads the cluster or a dump, and prints the answer.
import { audit as answer } from '../audit/audit.ts';
import type { Inputs } from '../audit/inputs.ts';
import { isoTime } from '../model/time.ts';
import { notesOn, sayAudit } from './audit-text.ts';
import type { ReportFlags } from './find-cluster.ts';
import { sayJson, warn, withProgress } from './terminal.ts';
import { warnOfUnknownLabel, warnOfUnreadPipe } from './input-warnings.ts';
import { clusterArgs, type ClusterFlags } from './values.ts';

export interface AuditFlags extends ReportFlags {
  agent?: string[];
  /** Milliseconds since the epoch. */
  since?: number;
  groupBy?: string;
}

/** `args` are the arguments with which a suggested command reads the same cluster or files. */
type Source = { inputs: Inputs; args: { audit: string[]; init: string[] } };

async function fromCluster(flags: ClusterFlags): Promise<Source> {
  warnOfUnreadPipe();
  const reader = (await import('./find-cluster.ts')).readerFor(flags);
  const inputs = await (await import('../state/read-audit.ts')).readAuditInputs(reader);
  const args = clusterArgs(flags);
  return { inputs, args: { audit: args, init: args } };
}

async function fromFiles(files: readonly string[]): Promise<Source> {
  const { scanFile } = await import('../manifests/scan.ts');
  const dump = new (await import('../manifests/audit-dump.ts')).AuditDump();
  let count = 0;
  let suitsInit = !files.includes('-');
  await withProgress(async (show) => {
    for (const file of files) {
      show('Reading the dump');
      const isLarge = await scanFile(file, (manifest) => {
        if (++count % 1000 === 0) show(`Reading the dump: ${count} objects`);
        dump.add(manifest);
      });
      suitsInit &&= !isLarge;
    }
  });
  const args = files.map((file) => file.replace(/^-(?=.)/, './-'));
  return { inputs: dump.inputs(), args: { audit: args, init: suitsInit ? args : [] } };
}

export async function audit(files: string[], flags: AuditFlags): Promise<void> {
  const { inputs, args } = files.length > 0 ? await fromFiles(files) : await fromCluster(flags);
  const { agent: agents = [], groupBy } = flags;
  const since = flags.since === undefined ? undefined : Math.floor(flags.since / 1000);
  warnOfUnknownLabel(
    groupBy,
    inputs.nodes.map(({ labels }) => ({ metadata: { labels } })),
  );
  if (since !== undefined && since > inputs.now && files.length > 0)
    warn(`--since leaves out every pod, because the dump ends at ${isoTime(inputs.now * 1000)}`);

  const result = answer(inputs, { agents, since, groupBy });
  if (result.exposed.length > 0) process.exitCode = 1;
  if (flags.output === 'text') return sayAudit(result, { agents, since, args });
  const exposed = result.exposed.map(({ workload, ...exposure }) => exposure);
  sayJson({
    agents: result.agents,
    groups: result.groups,
    exposed,
    pods: result.pods,
    notes: notesOn(result),
  });
}
