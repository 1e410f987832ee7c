import { setFlagsFromString } from 'node:v8';

/**
 * On a large machine V8 lets garbage grow to four times what is live, so listing 5,000 nodes would double the memory
 * that the pod needs. The young generation can be capped only at start-up, which the Dockerfile does.
 */
export function keepHeapSmall(): void {
  setFlagsFromString('--heap-growing-percent=20');
}
