import { sql } from 'kysely';
import type { Period } from '../common/time.js';
import type { Db, Trx } from '../database/connection.js';

export const findPeriodClose = (db: Db, period: Period) =>
  db.selectFrom('periods').selectAll().where('period', '=', period).executeTakeFirst();

export async function findClockAndClosedPeriods(db: Db) {
  const { rows } = await sql<{ now: Date; closedPeriods: Period[] }>`
    select clock_timestamp() as now, array(select period from periods) as closed_periods`.execute(db);
  return rows[0] as (typeof rows)[number];
}

export async function insertPeriodClose(trx: Trx, close: { period: Period; closedAt: Date; closedBy: string }) {
  await trx.insertInto('periods').values(close).execute();
}

/** Joins the rows of `periods` with the `close:` transactions, and looks for entries that were posted after each. */
export async function compareClosesWithChain(db: Db) {
  const { rows } = await sql<{ period: Period; isRecorded: boolean; isInChain: boolean; hasLateEntries: boolean }>`
    select period, p.closed_at is not null as is_recorded, t.seq is not null as is_in_chain,
      exists (select from entries e where e.seq > t.seq and e.period = t.period) as has_late_entries
    from periods p
    full join (select substr(key, 7) as period, seq from transactions where key like 'close:%') t using (period)
  `.execute(db);
  return rows;
}
