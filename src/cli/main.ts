#!/usr/bin/env node
import { CommanderError } from 'commander';
import { printable } from '../diagnosis/text.ts';
import { UsageError } from '../policy/usage-error.ts';
import { describeFailure } from './errors.ts';
import { createProgram } from './program.ts';

// A reader such as `head` may close the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

try {
  await createProgram().parseAsync();
} catch (error) {
  // Commander has printed its own message.
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    process.stderr.write(`error: ${printable(describeFailure(error))}\n`);
    process.exitCode = error instanceof UsageError ? 2 : 1;
  }
}
// Ends the process once its output is written, whatever sockets and timers a failed start left open.
process.stdout.write('', () => process.stderr.write('', () => process.exit()));
