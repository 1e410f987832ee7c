import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../harness/processes.ts';

const LOGGER = resolve(import.meta.dirname, '../../src/cli/serve/logger.ts');

test.each([
  ['ends', ''],
  ['exits', 'process.exit(1)'],
  ['crashes', 'throw new Error()'],
])('the last lines of the log are written when the process %s', async (_, end) => {
  const script = `
    import { createLogger } from ${JSON.stringify(LOGGER)};
    const log = createLogger('info');
    log.info('first');
    setImmediate(() => { log.info('second'); log.error('third'); ${end} });`;
  const { stdout } = await run(process.execPath, ['--import=tsx', '--input-type=module', '-e', script]);
  const lines = stdout.trim().split('\n');
  expect(lines.map((line) => JSON.parse(line).msg)).toEqual(['first', 'second', 'third']);
});
