import pino, { type Logger } from 'pino';

export function createLogger(level: string): Logger {
  // Formatting the time costs more than the rest of a line, and under load several lines share a millisecond.
  let last = { ms: 0, field: '' };
  const timestamp = (): string => {
    const ms = Date.now();
    if (ms !== last.ms) last = { ms, field: `,"time":"${new Date(ms).toISOString()}"` };
    return last.field;
  };
  return pino(
    { level, base: undefined, timestamp, formatters: { level: (label) => ({ level: label }) } },
    // Lines go out in batches. A stalled reader must neither block admission nor fill the memory: past 8 MiB, lines are dropped.
    pino.destination({
      sync: false,
      minLength: 2 ** 14,
      maxWrite: 2 ** 15,
      periodicFlush: 100,
      maxLength: 8 * 2 ** 20,
    }),
  );
}
