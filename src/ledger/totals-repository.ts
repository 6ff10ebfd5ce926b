import { sql } from 'kysely';
import { NON_CALL_ITEMS } from '../common/charge-items.js';
import type { Period } from '../common/time.js';
import { addTotals, insertRows } from '../database/bulk.js';
import type { Db, Trx } from '../database/connection.js';
import type { CostLine } from '../traces/records.js';
import type { BookedCharge } from './chain.js';
import type { CostShare } from './shares.js';
import { type ChargeTotal, COST_LINE_KEYS, type Counter, SHARE_KEYS, type UsageTotal } from './totals.js';

// A row's id is a hash of these columns in this order, so the lists cannot change without a migration.
const USAGE_KEYS = ['period', ...COST_LINE_KEYS] as const;
const CHARGE_KEYS = [...USAGE_KEYS, ...SHARE_KEYS] as const;
const COUNTER_KEYS = ['day', 'principal', 'service', 'kind', 'code', 'detail'] as const;

type Booked<Row> = Row & { period: Period };

export async function addDailyTotals(
  trx: Trx,
  totals: { usage: Booked<UsageTotal>[]; charges: Booked<ChargeTotal>[]; counters: Counter[] },
): Promise<void> {
  await addTotals(trx, 'usageTotals', USAGE_KEYS, totals.usage);
  await addTotals(trx, 'chargeTotals', CHARGE_KEYS, totals.charges);
  await addTotals(trx, 'counters', COUNTER_KEYS, totals.counters);
}

/** The changes that one transaction makes to the billed shares of one trace. */
export interface TraceAdjustment {
  traceId: string;
  transactionKey: string;
  moves: Booked<CostLine & CostShare & { spanId: string }>[];
}

export async function insertAdjustments(trx: Trx, adjustments: readonly TraceAdjustment[]): Promise<void> {
  await insertRows(trx, 'adjustments', adjustments);
}

export const listUsageTotals = (db: Db) => db.selectFrom('usageTotals').selectAll().execute();

/** Selects the rows of `charge_totals` that are the cost of calls. */
export const IS_CALL_CHARGE = sql<boolean>`(item not in (${sql.join(NON_CALL_ITEMS.map((item) => sql.lit(item)))}))`;

export const listCallChargeTotals = (db: Db) =>
  db.selectFrom('chargeTotals').selectAll().where(IS_CALL_CHARGE).execute();

export async function sumChargesByMonth(db: Db): Promise<BookedCharge[]> {
  const { rows } = await sql<BookedCharge>`
    select period, date_trunc('month', day)::date as day, account, party, provider, sum(amount) as amount
    from charge_totals group by 1, 2, 3, 4, 5`.execute(db);
  return rows;
}

export async function countPostedSpans(db: Db): Promise<number> {
  const { rows } = await sql<{ spanCount: number }>`
    select coalesce(sum(count), 0)::bigint as span_count from counters where kind = 'spans'`.execute(db);
  return rows[0]?.spanCount ?? 0;
}
