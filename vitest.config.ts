import { defineConfig } from 'vitest/config';

const BUILD = 'test/harness/build.ts';
const shared = {
  // No test may find a real cluster.
  env: { KUBECONFIG: '/dev/null', KUBERNETES_SERVICE_HOST: '' },
  expect: { poll: { timeout: 30_000, interval: 100 } },
};
const slow = { ...shared, testTimeout: 180_000, hookTimeout: 600_000 };

export default defineConfig({
  test: {
    // The cluster tests spend half their time waiting, so two cores carry three control planes.
    maxWorkers: 3,
    projects: [
      {
        test: {
          ...shared,
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: ['test/{cluster,nodes,package}/**'],
          globalSetup: BUILD,
          // Nothing mocks a module, so files can share what is loaded.
          isolate: false,
          testTimeout: 180_000,
        },
      },
      {
        test: {
          ...slow,
          name: 'cluster',
          include: ['test/cluster/*.test.ts'],
          globalSetup: [BUILD, 'test/harness/binaries.ts'],
        },
      },
      { test: { ...slow, name: 'nodes', include: ['test/nodes/*.test.ts'], testTimeout: 300_000 } },
      {
        test: {
          ...slow,
          name: 'package',
          include: ['test/package/*.test.ts'],
          globalSetup: BUILD,
          testTimeout: 600_000,
        },
      },
    ],
  },
});
