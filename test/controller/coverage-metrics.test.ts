import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { controllerMetrics } from '../../src/controller/metrics.ts';
import { CoverageMetrics } from '../../src/controller/nodes/coverage-metrics.ts';
import { joining, running } from '../gates/running.ts';
import { gate } from '../builders.ts';

/** A new leader of the scene. The result scrapes it. */
function leaderOf(scene) {
  const registry = new Registry();
  const metrics = controllerMetrics(registry);
  const coverage = new CoverageMetrics(metrics);
  const { write, diagnose } = (scene.plain ??= { ...scene });
  scene.changeLeader().write = (name, plan) => {
    coverage.written(scene.node(name), plan, scene.now);
    write(name, plan);
  };
  scene.diagnose = (name) => {
    const diagnosis = diagnose(name);
    coverage.planned(name, diagnosis.plan, scene.now);
    return diagnosis;
  };
  return async (series) => {
    coverage.flush([{ name: 'a' }], scene.now);
    const lines = (await registry.metrics()).split('\n');
    return Number(lines.find((line) => line.startsWith(`taintkeeper_${series} `))?.split(' ')[1]);
  };
}
const UNCOVERED = 'uncovered_seconds_total{gate="a"}';

test('uncovered seconds grow from the failure until the agent is Ready, and two leaders count each once', async () => {
  const scene = running({});
  const first = leaderOf(scene);
  scene.run(10).startPod('a', 'n');
  scene.run(100).setPod('a', 'n', true).run(100);
  expect(await first(UNCOVERED)).toBe(0);
  scene.setPod('a', 'n', false).run(40);
  expect(await first(UNCOVERED)).toBe(40);
  scene.run(60);
  expect(await first(UNCOVERED)).toBe(100);

  const second = leaderOf(scene);
  scene.run(900).setPod('a', 'n', true).run(3600);
  expect(await second(UNCOVERED)).toBe(900);
});

test('the wait behind a gate is not uncovered, and the time after its timeout is', async () => {
  const scene = joining({ schedulingTimeout: '100s', onTimeout: 'Remove' });
  const scrape = leaderOf(scene);
  scene.run(130);
  expect(await scrape(UNCOVERED)).toBe(30);
});

test("an agent's time to Ready counts once for a node, whatever the gates, leaders and rollouts", async () => {
  const scene = joining();
  scene.policies.push(gate('b', scene.policies[0].spec));
  const first = leaderOf(scene);
  scene.run(31).startPod('a', 'n', true);
  scene.run(100).setPod('a', 'n', false).run(100).setPod('a', 'n', true).run(100);
  const [count, sum] = ['count', 'sum'].map((part) => `agent_ready_seconds_${part}{agent="default/a"}`);
  expect([await first(count), await first(sum)]).toEqual([1, 31]);

  const second = leaderOf(scene);
  scene.setPod('a', 'n', false).run(100);
  expect(await second(count)).toBeNaN();
});

test('new DaemonSets cannot add series without end', async () => {
  const registry = new Registry();
  const { observeAgentReady } = controllerMetrics(registry);
  for (let index = 0; index < 500; index++) observeAgentReady(`tenant/agent-${index}`, 1);
  const counts = (await registry.metrics()).match(/^taintkeeper_agent_ready_seconds_count.*/gm);
  expect([counts.length, counts.at(-1)]).toEqual([
    51,
    'taintkeeper_agent_ready_seconds_count{agent="other"} 450',
  ]);
});

test('a new gate does not count the days in which its agent was broken before it', async () => {
  const scene = running({});
  const policies = scene.policies.splice(0);
  scene
    .settle()
    .setPod('a', 'n', false)
    .settle(3 * 86_400);
  const scrape = leaderOf(scene);
  scene.policies.push(...policies);
  scene.run(100);
  expect(await scrape(UNCOVERED)).toBe(100);
});
