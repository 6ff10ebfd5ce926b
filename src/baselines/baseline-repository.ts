import { sql } from 'kysely';
import type { Day } from '../common/time.js';
import { buildUpsertAssignments, insertRows, toRecordset } from '../database/bulk.js';
import type { Db, Trx } from '../database/connection.js';
import { listBaselineDays } from './baseline-range.js';
import { type CostDay, mergeCostDays } from './cost-days.js';

/** A row of `baselines`. The format of `summary` depends on `kind`. */
export interface BaselineDay {
  kind: CostDay['kind'] | 'gate';
  key: string;
  day: Day;
  summary: unknown;
}

export async function upsertBaselineDays(trx: Trx, rows: readonly BaselineDay[]): Promise<void> {
  const upsert = sql`on conflict (kind, day, key) do update set ${buildUpsertAssignments(['summary'])}`;
  await insertRows(trx, 'baselines', rows, upsert);
}

/** Finds the fleet's and the `agents`' cost summaries needed to evaluate `days`. */
export async function findCostDays(db: Db, days: Iterable<Day>, agents: ReadonlySet<string>): Promise<CostDay[]> {
  const rows = await db
    .selectFrom('baselines')
    .selectAll()
    .where(sql<boolean>`day = any(${listBaselineDays(days)}::date[])`)
    .where(sql<boolean>`(kind = 'fleet' or (kind = 'agent' and key = any(${[...agents]}::text[])))`)
    .execute();
  return rows as CostDay[];
}

/** Merges `changes` into the stored summaries. The caller must hold the ledger lock. */
export async function addCostDays(trx: Trx, changes: readonly CostDay[]): Promise<void> {
  if (changes.length === 0) return;
  const keys = changes.map(({ kind, day, key }) => ({ kind, day, key }));
  const { rows } = await sql<CostDay>`
    select b.* from ${toRecordset('baselines', keys)} join baselines b using (kind, day, key)`.execute(trx);
  await upsertBaselineDays(trx, mergeCostDays([...rows, ...changes]));
}
