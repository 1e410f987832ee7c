// A list and a watch, kept as a trimmed cache. client-node's informer stops for good after a 500 or a reset, never
// notices a silent connection and keeps whole objects.
//
// After etcd is restored, resource versions are reused, and the API server accepts a watch from an old one with no sign
// that changes were missed. A restore restarts the API servers and so breaks every watch. A watch is therefore resumed
// only if it ended on time, or if the server can repeat its last change. Otherwise the objects are listed again.
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import type { KubeClient, Query } from './client.ts';
import { ApiError, hasStatus, messageOf } from './errors.ts';
import { keyOf, resourceOf, type KubeObject } from './paths.ts';
import type { Page } from './read-page.ts';
import { trimWithinLimit } from './size-limit.ts';
import { backoffMs, sleep } from './timing.ts';
import type { WatchHealth } from './watch-health.ts';

/** What all watches of one process share. */
export interface WatchContext {
  client: KubeClient;
  log: Logger;
  /** The server ends each watch within this time. One that outlasts it has gone silent. */
  watchTimeoutMs: number;
  onWatchError(resource: string): void;
  health?: WatchHealth;
}

export interface ReflectorOptions<Raw, T> {
  path: string;
  /** The same resource in older versions of its API. They are tried in turn where `path` is not served. */
  olderPaths?: readonly string[];
  query?: Query;
  /** The resource's CRD may be missing, now or later. It then counts as empty. */
  optional?: boolean;
  /** Keeps what is needed of an object, or nothing. */
  trim(raw: Raw, previous: T | undefined): T | undefined;
  /** Overrides the usual limit on what is kept of one object. */
  maxKeptKib?: number;
  /** Not called when a change leaves the trimmed object as it was. */
  onChange?(before: T | undefined, after: T | undefined): void;
  onSynced?(): void;
  /** `isMissing` has changed. */
  onMissing?(): void;
}

type WatchEvent<Raw> =
  | { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: Raw }
  | { type: 'ERROR'; object: { code: number; message: string } };

interface Entry<T> {
  value: T;
  version: string;
  /** Set when the entry came from a response and not from the watch: the number of lists begun by then. */
  offeredInList?: number;
}

const MAX_BACKOFF_MS = 10_000;
/** A failure or two is an API server restarting. */
const FAILURES_TO_REPORT = 3;
const MISSING_CRD_POLL_MS = 5000;
/** The share of its timeout that a watch must last. It allows for two machines' clocks running at different rates. */
const ON_TIME = 0.99;
const REPEAT_TIMEOUT_MS = 5000;

function isOlder(version: string, than: string): boolean {
  return Number(version) < Number(than);
}

export class Reflector<Raw extends KubeObject, T> {
  /** True once a whole list has been read. It stays true while the API server is away. */
  synced = false;
  /** The CRD of an optional resource is not installed. */
  isMissing = false;
  readonly #entries = new Map<string, Entry<T>>();
  #lists = 0;
  /** How many of the resource's paths were found not to be served. */
  #unserved = 0;
  /** Where the watch resumes. Undefined at first, and after a break. */
  #position: string | undefined;
  /** The last change as the server sent it, with the versions before and after it. */
  #lastChange: { line: string; before: string | undefined; after: string } | undefined;

  constructor(
    private readonly context: WatchContext,
    private readonly options: ReflectorOptions<Raw, T>,
  ) {}

  get size(): number {
    return this.#entries.size;
  }

  get(key: string): T | undefined {
    return this.#entries.get(key)?.value;
  }

  versionOf(key: string): string | undefined {
    return this.#entries.get(key)?.version;
  }

  values(): T[] {
    return Array.from(this.#entries.values(), ({ value }) => value);
  }

  /** Stores a response that is newer than the watch. An object whose deletion the watch has seen is not added again. */
  offer(raw: Raw): void {
    const entry = this.#entries.get(keyOf(raw.metadata));
    if (entry && isOlder(entry.version, raw.metadata.resourceVersion)) this.#store(raw, this.#lists);
  }

  /** Never rejects, and returns when the signal aborts. */
  async run(signal: AbortSignal): Promise<void> {
    let failures = 0;
    while (!signal.aborted) {
      const started = performance.now();
      try {
        this.#position ??= (await this.#confirmLastChange(signal)) ?? (await this.#list(signal));
        if (!(await this.#watch(signal))) this.#position = undefined;
        // A server that ends every watch at once must not be hammered.
        failures = performance.now() - started < 500 ? failures + 1 : 0;
        if (failures > 0) await sleep(backoffMs(failures, 100, MAX_BACKOFF_MS), signal);
      } catch (error) {
        if (!signal.aborted) await sleep(this.#recover(error, ++failures), signal);
      }
    }
    this.context.health?.report(this, undefined);
  }

  get #path(): string {
    return this.options.olderPaths?.[this.#unserved - 1] ?? this.options.path;
  }

  /** Returns how long to wait before the next try. */
  #recover(error: unknown, failures: number): number {
    const { optional, olderPaths = [] } = this.options;
    const path = this.#path;
    const resource = resourceOf(path);
    const fault = { resource, cause: messageOf(error), isMissing: hasStatus(error, 404) };
    // Do not list again when the server is shedding load.
    if (!hasStatus(error, 429)) this.#position = undefined;
    if (fault.isMissing) {
      this.#unserved = (this.#unserved + 1) % (olderPaths.length + 1);
      if (this.#unserved > 0) return 0;
    }
    if (optional && hasStatus(error, 404)) {
      this.context.health?.report(this, fault);
      this.#finishList(new Set(), { isMissing: true });
      return MISSING_CRD_POLL_MS;
    }
    if (!hasStatus(error, 410)) {
      this.context.log.warn({ path, cause: messageOf(error) }, 'watch failed; using the last known state');
      this.context.onWatchError(resource);
      if (failures >= FAILURES_TO_REPORT) this.context.health?.report(this, fault);
    }
    return Math.max(
      backoffMs(failures, 200, MAX_BACKOFF_MS),
      error instanceof ApiError ? error.retryAfterMs : 0,
    );
  }

  /**
   * The version of the last change, if the server repeats that change exactly. The API server cuts off a client that falls
   * behind, and a list of every pod would then come at the worst moment.
   */
  async #confirmLastChange(signal: AbortSignal): Promise<string | undefined> {
    const change = this.#lastChange;
    this.#lastChange = undefined;
    if (!change) return undefined;
    const query = { ...this.options.query, resourceVersion: change.before };
    const first = await this.context.client.firstEvent(this.#path, {
      query,
      timeoutMs: REPEAT_TIMEOUT_MS,
      signal,
    });
    return first === change.line ? change.after : undefined;
  }

  async #list(signal: AbortSignal): Promise<string> {
    const { query } = this.options;
    const seen = new Set<string>();
    this.#lists++;
    const onItem = (raw: Raw): void => {
      const key = keyOf(raw.metadata);
      seen.add(key);
      // What was written since this list began is newer than the list.
      if (this.#entries.get(key)?.offeredInList !== this.#lists) this.#store(raw);
    };
    const onRestart = (): void => {
      seen.clear();
      this.#lists++;
    };
    const position = await this.context.client.scan(this.#path, { query, signal }, { onItem, onRestart });
    this.#finishList(seen);
    return position;
  }

  #finishList(seen: ReadonlySet<string>, { isMissing = false } = {}): void {
    if (isMissing !== this.isMissing) {
      this.isMissing = isMissing;
      this.options.onMissing?.();
    }
    for (const key of this.#entries.keys()) if (!seen.has(key)) this.#forget(key);
    if (this.synced) return;
    this.synced = true;
    this.options.onSynced?.();
  }

  /** Resolves with whether the next watch may resume from this one. */
  async #watch(signal: AbortSignal): Promise<boolean> {
    const seconds = Math.ceil((this.context.watchTimeoutMs / 1000) * (0.7 + Math.random() * 0.3));
    const query = {
      ...this.options.query,
      resourceVersion: this.#position,
      allowWatchBookmarks: 'true',
      timeoutSeconds: String(seconds),
    };
    const timeoutMs = seconds * 1000 + Math.min(5000, this.context.watchTimeoutMs);
    const onOpen = (): void => this.context.health?.report(this, undefined);
    const started = performance.now();
    let isSilent = true;
    await this.context.client.watch(this.#path, { query, timeoutMs, signal, onOpen }, (line) => {
      isSilent = false;
      this.#apply(line);
    });
    const lastedMs = performance.now() - started;
    if (lastedMs < seconds * 1000 * ON_TIME || lastedMs > timeoutMs) return false;
    return !isSilent || !(await this.#isAheadOfServer(signal));
  }

  /**
   * A watch from a version that the server has not reached gets no events, not even bookmarks. That is the
   * only sign of a restore when API servers restart one by one.
   */
  async #isAheadOfServer(signal: AbortSignal): Promise<boolean> {
    const { query: { fieldSelector } = {} } = this.options;
    // A selector would make the server search, but RBAC may allow a list for one name only.
    const query = {
      limit: '1',
      fieldSelector: fieldSelector?.startsWith('metadata.name=') ? fieldSelector : undefined,
    };
    const { metadata } = await this.context.client.get<Page<Raw>>(this.#path, { query, signal });
    return isOlder(metadata.resourceVersion, this.#position ?? '');
  }

  #apply(line: string): void {
    const { type, object }: WatchEvent<Raw> = JSON.parse(line);
    if (type === 'ERROR') throw new ApiError(object.message, object.code);
    const [before, after] = [this.#position, object.metadata.resourceVersion];
    this.#position = after;
    if (type === 'BOOKMARK') return;
    const key = keyOf(object.metadata);
    const entry = this.#entries.get(key);
    if (entry?.offeredInList !== undefined && isOlder(after, entry.version)) return;
    if (type === 'DELETED') this.#forget(key);
    else this.#store(object);
    this.#lastChange = { line, before, after };
  }

  #store(raw: Raw, offeredInList?: number): void {
    const key = keyOf(raw.metadata);
    const before = this.get(key);
    const after = trimWithinLimit(
      resourceOf(this.options.path),
      raw,
      (each) => this.options.trim(each, before),
      (cause) => this.context.log.warn({ cause }, 'an object is too large'),
      this.options.maxKeptKib,
    );
    if (after === undefined) {
      this.#forget(key);
      return;
    }
    const isSame = before !== undefined && isDeepStrictEqual(before, after);
    this.#entries.set(key, {
      value: isSame ? before : after,
      version: raw.metadata.resourceVersion,
      offeredInList,
    });
    if (!isSame) this.options.onChange?.(before, after);
  }

  #forget(key: string): void {
    const before = this.get(key);
    if (this.#entries.delete(key)) this.options.onChange?.(before, undefined);
  }
}
