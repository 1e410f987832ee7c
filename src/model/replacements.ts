// What `onTimeout: Replace` knows of a Node, and remembers of a NodePool.
import type { Time } from './time.ts';

export interface KarpenterNode {
  pool: string;
  isInitialized: boolean;
  doNotDisrupt: boolean;
}

/** A NodePool's latest replacement. It is stored before the Node is deleted. */
export interface Replacement {
  pool: string;
  nodeUid: string;
  at: Time;
  /** How many there have been since a node of the pool opened, this one included. */
  count: number;
  /** Of the gate that asked for it. */
  generation?: number;
}
