// Whoever can fill a Node's annotations must not keep it shut, or out of remediation. Its record goes on the Lease.
import * as z from 'zod';
import type { Lease } from '../kube/lease.ts';
import { RECORDS_ANNOTATION } from '../policy/names.ts';
import { parseStored } from '../policy/stored.ts';
import { own } from '../scheduling/objects.ts';
import type { NodeView } from '../model/node.ts';
import { readRecord } from '../model/record.ts';
import type { Sighting } from './node-times.ts';
import { trimWatchedNode, type RawNode } from './trim-node.ts';

const displacedSchema = z.object({ text: z.string(), cause: z.string() });
export type Displaced = z.infer<typeof displacedSchema>;

/** Of the 256 KiB that the Lease's own annotations may have. */
const MAX_LENGTH = 100_000;

export class DisplacedRecords {
  /** By the Node's UID. */
  readonly #records: Map<string, Displaced>;

  constructor(lease: Lease | undefined) {
    const text = own(lease?.metadata.annotations, RECORDS_ANNOTATION);
    this.#records = new Map(parseStored(z.array(z.tuple([z.string(), displacedSchema])), text));
  }

  get(uid: string): Displaced | undefined {
    return this.#records.get(uid);
  }

  hasRoomFor(uid: string, { text }: Displaced): boolean {
    return this.toText().length - (this.get(uid)?.text.length ?? 0) + text.length < MAX_LENGTH;
  }

  set(uid: string, displaced: Displaced | undefined): void {
    if (displaced) this.#records.set(uid, displaced);
    else this.#records.delete(uid);
  }

  keepOnly(nodes: readonly NodeView[]): void {
    for (const uid of this.#records.keys())
      if (!nodes.some((node) => node.uid === uid)) this.#records.delete(uid);
  }

  /** Trims a Node by the record that stands for it, which is what knows of a reboot. */
  trim(raw: RawNode, seen: Sighting = { previous: undefined, now: Infinity }): NodeView {
    return this.applyTo(trimWatchedNode(raw, seen, this.get(raw.metadata.uid)?.text));
  }

  /** The node with the record that stands for it. One on the Node itself is the newer. */
  applyTo(node: NodeView): NodeView {
    const { recordRefusal, ...stored } = node;
    if (recordRefusal === undefined && node.recordText !== undefined) return node;
    const { text, cause } = this.#records.get(node.uid) ?? {};
    if (text === undefined && recordRefusal === undefined) return node;
    return {
      ...stored,
      recordText: text,
      record: readRecord(text),
      ...(text !== undefined && { recordRefusal: cause }),
    };
  }

  /** Those that do not fit are only in memory. */
  toText(): string {
    let room = MAX_LENGTH;
    return JSON.stringify(
      [...this.#records].filter((entry) => (room -= JSON.stringify(entry).length) > -MAX_LENGTH),
    );
  }
}
