import { expect, test } from 'vitest';
import { runBaselineSimulation } from '../../bench/simulation/baselines.js';
import { runBillingSimulation } from '../../bench/simulation/billing.js';
import { runSimulation } from '../../bench/simulation/run.js';
import { openDatabase } from '../../src/ledger/bootstrap-service.js';
import { createDatabase, hasRealPostgres } from '../support/services.js';

async function expectEvents(simulate: typeof runSimulation, seed: number, events: string[]): Promise<void> {
  const { url, drop } = await createDatabase();
  const db = await openDatabase({ databaseUrl: url, pglite: !hasRealPostgres });
  try {
    const counts = await simulate(db, seed);
    for (const event of events) expect(counts.get(event), event).toBeGreaterThan(0);
  } finally {
    await db.destroy();
    await drop();
  }
}

test.each([1, 2, 3])('the ledger agrees with the model on seed %i', (seed) =>
  expectEvents(runSimulation, seed, ['windows', 'decisions', 'crashes after a commit']),
);

test('baselines give the amounts of one import, in any order of arrival', () =>
  expectEvents(runBaselineSimulation, 2, ['baseline claims', 'crashes before a commit']));

test('baselines change no decided case and no closed period', () =>
  expectEvents(runBaselineSimulation, 1, ['baseline claims', 'baseline decisions']));

test.each([1, 2, 3])('bills, settlements and a pool agree with the model on seed %i', (seed) =>
  expectEvents(runBillingSimulation, seed, ['billing calls', 'bill changes', 'settlements', 'pool changes']),
);
