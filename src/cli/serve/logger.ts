import pino, { type DestinationStream, type Logger } from 'pino';

/** Joins the lines of one tick, because pino's destination measures all that it holds on every write. */
function joiningLines(destination: DestinationStream): DestinationStream {
  let lines = '';
  const flush = (): void => {
    destination.write(lines);
    lines = '';
  };
  // Ahead of pino's own listener, which writes out what the destination holds.
  process.prependListener('exit', () => lines && flush());
  return {
    write(line) {
      if (!lines) process.nextTick(flush);
      lines += line;
    },
  };
}

export function createLogger(level: string): Logger {
  // Formatting the time costs more than the rest of a line, and under load several lines share a millisecond.
  let last = { ms: 0, field: '' };
  const timestamp = (): string => {
    const ms = Date.now();
    if (ms !== last.ms) last = { ms, field: `,"time":"${new Date(ms).toISOString()}"` };
    return last.field;
  };
  // Lines go out in batches. A stalled reader must neither block admission nor fill the memory: past 8 MiB, lines are dropped.
  const destination = pino.destination({
    sync: false,
    minLength: 2 ** 14,
    maxWrite: 2 ** 15,
    periodicFlush: 100,
    maxLength: 8 * 2 ** 20,
  });
  return pino(
    { level, base: undefined, timestamp, formatters: { level: (label) => ({ level: label }) } },
    joiningLines(destination),
  );
}
