import { expect, test } from 'vitest';
import { runKills } from '../../bench/kills/run.js';
import { CLI_PATH, hasRealPostgres } from '../support/services.js';

test.skipIf(!hasRealPostgres)(
  'no acknowledged write is lost or duplicated when each process is killed and each connection is dropped',
  async () => {
    const counts = await runKills({ cli: CLI_PATH, rounds: 1, seed: 1, log: () => {} });
    expect(counts).toMatchObject({ 'receiver killed': 1, 'Postgres killed': 1, 'Temporal killed': 1 });
    expect(counts['decisions acknowledged']).toBeGreaterThan(0);
  },
  600_000,
);
