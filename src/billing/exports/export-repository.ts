import { sql } from 'kysely';
import { type Day, getLastDay, type Period } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import type { ChargeTotal, UsageTotal } from '../../ledger/totals.js';
import { IS_CALL_CHARGE } from '../../ledger/totals-repository.js';
import type { BilledRow } from '../statements/statement-builder.js';
import { selectBilledTotals, selectPeriodCharges } from '../statements/statement-repository.js';
import { JOURNAL_ACCOUNT_ORDER, type JournalBalance } from './journal-rows.js';

/** Returns the days, of any month, that have usage or charges booked in `period`. */
export async function findBookedDays(db: Db, period: Period): Promise<Day[]> {
  const { rows } = await sql<{ day: Day }>`
    select day from charge_totals where period = ${period}
    union select day from usage_totals where period = ${period} order by day`.execute(db);
  return rows.map((row) => row.day);
}

/** Returns one day's totals booked in `period`: all of them, or those that `principal` emitted or pays. */
export async function findBookedDayTotals(db: Db, period: Period, day: Day, principal: string | undefined) {
  const matchPrincipal = (...columns: string[]) =>
    principal === undefined ? sql`true` : sql`${principal} in (${sql.join(columns.map((name) => sql.ref(name)))})`;
  const isBooked = sql`period = ${period} and day = ${day}`;
  const usage = await sql<UsageTotal>`
    select * from usage_totals where ${isBooked} and ${matchPrincipal('principal')}`.execute(db);
  const charges = await sql<ChargeTotal>`
    select * from charge_totals where ${isBooked} and ${matchPrincipal('principal', 'party')}`.execute(db);
  return { usage: usage.rows, charges: charges.rows };
}

/** Sums the period's charges per account, department and usage period. Each of `payers` gets a row, in case it has only rounding. */
export async function findJournalBalances(
  db: Db,
  period: Period,
  principal: string | undefined,
  payers: readonly string[],
  unbooked: readonly ChargeTotal[],
): Promise<JournalBalance[]> {
  const query = sql<JournalBalance>`
    with daily as (
      select day, account, party, provider, sum(amount) as amount from ${selectPeriodCharges(period, unbooked)} c
      group by 1, 2, 3, 4
    )
    select account, party, to_char(day, 'YYYY-MM') as usage_period,
      case when account not in ('provider', 'prepaid') then department_of(party, day) end as department, sum(amount) as amount
    from (
      select day, account, party, amount from daily
      union all select day, 'provider', provider, -amount from daily
      union all select ${getLastDay(period)}::date, 'billed', unnest(${payers}::text[]), 0
    ) e where ${principal === undefined ? sql`true` : sql`party = ${principal} and account not in ('provider', 'prepaid')`}
    group by 1, 2, 3, 4
    order by array_position(${JOURNAL_ACCOUNT_ORDER}::text[], account), party collate "C", min(day)`;
  return (await query.execute(db)).rows;
}

export const findBilledNonCallCharges = (db: Db, period: Period, principal: string | undefined): Promise<BilledRow[]> =>
  selectBilledTotals(db, period, principal)
    .selectAll()
    .where(sql<boolean>`not ${IS_CALL_CHARGE}`)
    .where('amount', '<>', 0n)
    .orderBy('id')
    .execute();
