import { defineConfig } from 'vitest/config';

const shared = {
  // No test may find a real cluster.
  env: { KUBECONFIG: '/dev/null', KUBERNETES_SERVICE_HOST: '' },
  expect: { poll: { timeout: 30_000, interval: 100 } },
};
const slow = { ...shared, testTimeout: 180_000, hookTimeout: 600_000 };

export default defineConfig({
  test: {
    globalSetup: 'test/harness/build.ts',
    maxWorkers: 2,
    projects: [
      {
        test: {
          ...shared,
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: ['test/{cluster,nodes,package}/**'],
          testTimeout: 45_000,
        },
      },
      {
        test: {
          ...slow,
          name: 'cluster',
          include: ['test/cluster/*.test.ts'],
          globalSetup: 'test/harness/binaries.ts',
        },
      },
      { test: { ...slow, name: 'nodes', include: ['test/nodes/*.test.ts'], testTimeout: 300_000 } },
      { test: { ...slow, name: 'package', include: ['test/package/*.test.ts'], testTimeout: 600_000 } },
    ],
  },
});
