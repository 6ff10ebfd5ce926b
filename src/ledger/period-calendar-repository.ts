import { sql } from 'kysely';
import type { Period } from '../common/time.js';
import type { Db } from '../database/connection.js';

/** Loads what determines the status of every period: the closes, the backfills, and when scheduling began. */
export async function loadPeriodCalendar(db: Db) {
  const closes = await db.selectFrom('periods').selectAll().execute();
  const { scheduledSince } = await db.selectFrom('ledger').select('scheduledSince').executeTakeFirstOrThrow();
  const backfills = await db.selectFrom('backfills').select('period').execute();
  const approvals = await db.selectFrom('periodApprovals').selectAll().execute();
  return {
    approvals: new Map(approvals.map((approval) => [approval.period, approval])),
    closes: new Map(closes.map((close) => [close.period, close])),
    backfilledPeriods: backfills.map((backfill) => backfill.period),
    scheduledSince,
  };
}

/** Lists the distinct periods in `table` with a loose index scan, which reads one row per period. */
export async function listBookedPeriods(
  db: Db,
  table: 'usageTotals' | 'chargeTotals',
  principal?: string,
): Promise<Period[]> {
  const owner = sql.ref(table === 'usageTotals' ? 'principal' : 'party');
  const isOwn =
    principal === undefined
      ? sql`true`
      : sql`exists (select from ${sql.table(table)} where period = found.period and ${owner} = ${principal})`;
  const { rows } = await sql<{ period: Period }>`
    with recursive found as (
      select min(period) as period from ${sql.table(table)}
      union all
      select (select min(period) from ${sql.table(table)} where period > found.period) from found where period is not null
    ) select period from found where period is not null and ${isOwn}`.execute(db);
  return rows.map((row) => row.period);
}

export async function insertBackfills(db: Db, periods: readonly Period[], actor: string): Promise<void> {
  await db
    .insertInto('backfills')
    .values(periods.map((period) => ({ period, actor })))
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

export const findPeriodApproval = (db: Db, period: Period) =>
  db.selectFrom('periodApprovals').selectAll().where('period', '=', period).executeTakeFirst();

/** The first approval is kept. */
export async function insertPeriodApproval(db: Db, period: Period, actor: string): Promise<void> {
  await db
    .insertInto('periodApprovals')
    .values({ period, actor })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}
