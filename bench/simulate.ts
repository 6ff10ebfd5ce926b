// Applies the same seeded events to the ledger and to an independent model, and compares them after each event.

import { randomInt } from 'node:crypto';
import { parseArgs } from 'node:util';
import { sql } from 'kysely';
import { connectDatabase } from '../src/database/connection.js';
import { openServices } from '../src/embedded/services.js';
import { openDatabase } from '../src/ledger/bootstrap-service.js';
import { runBaselineSimulation } from './simulation/baselines.js';
import { runBillingSimulation } from './simulation/billing.js';
import { runSimulation } from './simulation/run.js';

const { values } = parseArgs({
  options: {
    seed: { type: 'string' },
    seeds: { type: 'string' },
    baselines: { type: 'boolean' },
    billing: { type: 'boolean' },
  },
});
const simulate = values.billing ? runBillingSimulation : values.baselines ? runBaselineSimulation : runSimulation;
const firstSeed = Number(values.seed ?? randomInt(1e9));
const seedCount = Number(values.seeds ?? (values.seed ? 1 : 200));
if (![firstSeed, seedCount].every(Number.isInteger))
  throw new Error(`--seed and --seeds must be integers, got ${values.seed} and ${values.seeds}`);

const services = await openServices({ state: 'ephemeral', temporal: false, log: console.error });
const getDatabaseUrl = (name: string) => Object.assign(new URL(services.databaseUrl), { pathname: name }).href;
const admin = connectDatabase(getDatabaseUrl('postgres'));
const counts = new Map([['seeds', 0]]);
const failedSeeds: number[] = [];
try {
  if (services.pglite) throw new Error('The simulation needs a real Postgres.');
  await (await openDatabase(services)).destroy();
  const template = sql.id(new URL(services.databaseUrl).pathname.slice(1));
  for (let seed = firstSeed; seed < firstSeed + seedCount; seed++) {
    await sql`create database simulation template ${template}`.execute(admin);
    const db = connectDatabase(getDatabaseUrl('simulation'));
    try {
      for (const [event, count] of [['seeds', 1] as const, ...(await simulate(db, seed))]) {
        counts.set(event, (counts.get(event) ?? 0) + count);
      }
      console.log(`Seed ${seed} agrees.`);
    } catch (error) {
      failedSeeds.push(seed);
      console.error(
        `Seed ${seed} fails. Repeat it with: npm run simulate -- --seed ${seed}${values.baselines ? ' --baselines' : ''}\n`,
        error,
      );
    }
    await db.destroy();
    await sql`drop database simulation (force)`.execute(admin);
  }
} finally {
  await admin.destroy();
  await services.close();
}
console.table(Object.fromEntries(counts));
if (failedSeeds.length > 0) {
  console.error(`Seeds that fail: ${failedSeeds.join(', ')}`);
  process.exitCode = 1;
}
