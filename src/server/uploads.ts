// Request bodies, from their first byte until they are parsed, under one cap for all.
import type { Readable } from 'node:stream';

const MIB = 1024 * 1024;
/** An update carries the object twice, at up to 3 MiB each, and 1 MiB is left for the rest of the review. */
const BODY_LIMIT = 7 * MIB;
/** Four of the largest bodies, or thousands of ordinary ones. */
const IN_FLIGHT_LIMIT = 32 * MIB;
/** What holding a chunk costs at least, or a body sent a byte at a time would take hundreds of times its size. */
const CHUNK_COST = 512;

function httpError(statusCode: number, message: string): Error {
  return Object.assign(new Error(message), { statusCode });
}

const tooLarge = (): Error => httpError(413, `the body is over the limit of ${BODY_LIMIT / MIB} MiB`);

interface Upload {
  chunks: Buffer[];
  /** As declared, or as far as it has come. */
  size: number;
  cost: number;
  error?: Error;
  reject(error: Error): void;
}

export interface Body {
  size: number;
  /** Frees the body's room. Throws if it was shed while it waited. */
  take(): Buffer;
}

/** Only bytes that have arrived count, so declaring a large body and stalling keeps nobody out. */
export class Uploads {
  /** Oldest first. A Set's discarded tables would keep finished requests alive until a full collection. */
  readonly #held: Upload[] = [];
  #cost = 0;

  read(stream: Readable, declaredSize: number): Promise<Body> {
    if (declaredSize > BODY_LIMIT) return Promise.reject(tooLarge());
    return new Promise((resolve, reject) => {
      const upload: Upload = { chunks: [], size: declaredSize, cost: 0, reject };
      let received = 0;
      this.#held.push(upload);
      stream.on('data', (chunk: Buffer) => {
        if (upload.error) return;
        received += chunk.length;
        upload.size = Math.max(upload.size, received);
        if (received > BODY_LIMIT) this.#fail(upload, tooLarge());
        else this.#hold(upload, chunk);
      });
      stream.on('error', () => this.#fail(upload, httpError(400, 'the body was cut off')));
      stream.on('end', () => resolve({ size: received, take: () => this.#take(upload) }));
    });
  }

  #hold(upload: Upload, chunk: Buffer): void {
    const cost = Math.max(chunk.length, CHUNK_COST);
    upload.chunks.push(chunk);
    upload.cost += cost;
    this.#cost += cost;
    while (this.#cost > IN_FLIGHT_LIMIT) {
      // Of equals the oldest goes, which is the likeliest to have stalled.
      const weight = (each: Upload): number => Math.max(each.size, each.cost);
      const largest = this.#held.reduce((a, b) => (weight(b) > weight(a) ? b : a));
      const message = `over ${IN_FLIGHT_LIMIT / MIB} MiB of request bodies are being received at once, and this one is the largest`;
      this.#fail(largest, httpError(503, message));
    }
  }

  #take(upload: Upload): Buffer {
    if (upload.error) throw upload.error;
    const chunks = this.#release(upload);
    return (chunks.length === 1 && chunks[0]) || Buffer.concat(chunks);
  }

  #fail(upload: Upload, error: Error): void {
    this.#release(upload);
    upload.error ??= error;
    upload.reject(error);
  }

  #release(upload: Upload): Buffer[] {
    const index = this.#held.indexOf(upload);
    if (index >= 0) {
      this.#held.splice(index, 1);
      this.#cost -= upload.cost;
    }
    return upload.chunks.splice(0);
  }
}
