export { EVERYTHING } from '../model/daemon-sets.ts';
export type { KnownGate, Observed } from '../model/observed.ts';
