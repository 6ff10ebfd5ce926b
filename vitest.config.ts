import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/run-setup.ts',
    setupFiles: 'test/support/file-setup.ts',
    // Most tests spend part of their time waiting for Postgres or Temporal, so no core needs to be kept free.
    maxWorkers: '100%',
    // Generous, because the first test that needs Temporal may have to install it.
    testTimeout: 120_000,
    hookTimeout: 300_000,
  },
});
