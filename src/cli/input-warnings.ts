// Warnings for the commands that read either files or the cluster.
import { fstatSync } from 'node:fs';
import { own, type Metadata } from '../scheduling/objects.ts';
import { warn } from './terminal.ts';

/** Call this before reading the cluster. `--policy -` does read the pipe. */
export function warnOfUnreadPipe({ policy }: { policy?: string[] } = {}): void {
  if (fstatSync(0).isFIFO() && !policy?.includes('-'))
    warn('reading the cluster; to read standard input, give - as the file');
}

export function warnOfUnknownLabel(
  label: string | undefined,
  nodes: readonly { metadata: Metadata }[],
): void {
  if (label && !nodes.some(({ metadata }) => own(metadata.labels, label)))
    warn(`no node has the label ${label}`);
}
