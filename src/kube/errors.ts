/** An entry of a Status's `details.causes`. */
export interface StatusCause {
  reason?: string;
  message?: string;
  field?: string;
}

/** A request that failed. `status` is 0 when no answer came, so a write may or may not have landed. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
    /** 0 unless the server asked for another try. */
    readonly retryAfterMs = 0,
    readonly causes: readonly StatusCause[] = [],
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

export function messageOf(error: unknown): string {
  // Connecting to a name with several addresses fails with an AggregateError, whose own message is empty.
  if (error instanceof AggregateError) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** Turns a 404 into undefined. */
export async function unlessMissing<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
}
