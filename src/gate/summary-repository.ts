import { sql } from 'kysely';
import { BASELINE_DAYS, listBaselineDays } from '../baselines/baseline-range.js';
import { upsertBaselineDays } from '../baselines/baseline-repository.js';
import type { Day } from '../common/time.js';
import type { Db, Trx } from '../database/connection.js';
import { type GateSummary, mergeGateSummaries } from './summary.js';

async function findSummaries(db: Db, days: Day[]): Promise<Map<Day, GateSummary>> {
  const rows = await db
    .selectFrom('baselines')
    .select(['day', 'summary'])
    .where('kind', '=', 'gate')
    .where(sql<boolean>`day = any(${days}::date[])`)
    .execute();
  return new Map(rows.map((row) => [row.day, row.summary as GateSummary]));
}

/** Finds the summaries needed to evaluate `days`, including the later days that fill a short baseline. */
export const findGateDays = (db: Db, days: Iterable<Day>): Promise<Map<Day, GateSummary>> =>
  findSummaries(db, listBaselineDays(days, BASELINE_DAYS - 1));

/** Merges `additions` into the stored summaries. The caller must hold the gate lock. */
export async function addGateDays(trx: Trx, additions: ReadonlyMap<Day, GateSummary>): Promise<void> {
  if (additions.size === 0) return;
  const storedByDay = await findSummaries(trx, [...additions.keys()]);
  const rows = [...additions].map(([day, addition]) => {
    const stored = storedByDay.get(day);
    return { kind: 'gate' as const, key: '', day, summary: stored ? mergeGateSummaries(stored, addition) : addition };
  });
  await upsertBaselineDays(trx, rows);
}
