// Nodes that are joining, and nodes that have been open for an hour.
import { expect } from 'vitest';
import { gate } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

export const SHUT = ['example.com/a=wait:NoSchedule'];

/** The record of an open node that has its agent, whatever its log says. */
export const WAS_READY = expect.stringMatching(
  /^\{"version":1,"taints":\[\],"gates":\[\{"policy":"StartupGate\/a","wasReady":true\}\],"logs":\[.*\]\}$/,
);

/** A node that has just joined, and waits for the agent `a`. */
export function joining(spec = {}, ready = 'True') {
  const scene = newScene(gate('a', spec));
  scene.addAgent('a', { spec: { tolerations: [{ key: 'example.com/a', operator: 'Exists' }] } });
  scene.addNode('n', SHUT);
  return scene.report(ready).settle();
}

export function running(spec, nodes = ['n']) {
  const scene = newScene(gate('a', spec));
  scene.addAgent('a', { spec: { tolerations: [{ key: 'example.com/a', operator: 'Exists' }] } });
  for (const name of nodes) scene.addNode(name, SHUT);
  scene.settle().settle(5);
  for (const name of nodes) scene.startPod('a', name, true);
  return scene.settle(1).settle(3600);
}
export const closingFor = (when, more = {}, nodes?) =>
  running({ closeAgain: { when: [when], ...more } }, nodes);
