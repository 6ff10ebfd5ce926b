import { sql } from 'kysely';
import type { Money } from '../../common/money.js';
import { type Day, getPeriodRange, type Period } from '../../common/time.js';
import { insertRows } from '../../database/bulk.js';
import type { Db, Trx } from '../../database/connection.js';
import type { BillCoverage, BillLine, BillReport } from './types.js';

const INSERT_BATCH_SIZE = 5000;

export type StoredBillReport = BillCoverage & { id: number };
type DeletedTotal = Pick<BillLine, 'day' | 'lastDay'> & { amount: Money | null };
type NullAsUndefined<T> = { [K in keyof T]: null extends T[K] ? NonNullable<T[K]> | undefined : T[K] };

const replaceNulls = <T extends object>(row: T) =>
  Object.fromEntries(Object.entries(row).map(([name, value]) => [name, value ?? undefined])) as NullAsUndefined<T>;

/** Blocks other imports and removals until the transaction ends. */
export async function lockBills(trx: Trx): Promise<void> {
  await sql`lock table bill_reports in exclusive mode`.execute(trx);
}

export async function findBillReports(db: Db): Promise<StoredBillReport[]> {
  return (await db.selectFrom('billReports').selectAll().execute()).map(replaceNulls);
}

/** Returns each report with the count and total of its lines, oldest first. */
export const findBillReportTotals = (db: Db) =>
  db
    .selectFrom('billReports as r')
    .leftJoin('billLines as l', 'l.reportId', 'r.id')
    .selectAll('r')
    .select([sql<number>`count(l.day)`.as('lines'), sql<Money | null>`sum(l.amount)`.as('amount')])
    .groupBy('r.id')
    .orderBy('r.id')
    .execute();

export async function findBillLines(db: Db, reportId: number, period: Period): Promise<BillLine[]> {
  const { from, until } = getPeriodRange(period);
  const rows = await db
    .selectFrom('billLines')
    .select(['day', 'lastDay', 'project', 'key', 'model', 'tier', 'bucket', 'description'])
    .select(['amount', 'listAmount', 'prepaidAmount', 'quantity'])
    .where('reportId', '=', reportId)
    .where('day', '>=', from)
    .where('day', '<', until)
    .execute();
  return rows.map(replaceNulls);
}

/** Inserts a report with its lines, and returns its id. */
export async function insertBillReport(trx: Trx, report: BillReport, actor: string): Promise<number> {
  const { provider, kind, part, account, days, files, lines } = report;
  const { id } = await trx
    .insertInto('billReports')
    .values({ provider, kind, part, account, days, files, actor })
    .returning('id')
    .executeTakeFirstOrThrow();
  for (let offset = 0; offset < lines.length; offset += INSERT_BATCH_SIZE) {
    const rows = lines.slice(offset, offset + INSERT_BATCH_SIZE).map((line) => ({
      reportId: id,
      ...line,
      originalAmounts: line.currency ? [line.amount, line.listAmount, line.prepaidAmount] : null,
    }));
    await insertRows(trx, 'billLines', rows);
  }
  return id;
}

/** Deletes a report's lines that include any of `days`, and returns their total per day range. */
export async function deleteBillLines(trx: Trx, reportId: number, days: readonly Day[]): Promise<DeletedTotal[]> {
  const { rows } = await sql<DeletedTotal>`
    with deleted as (
      delete from bill_lines where report_id = ${reportId}
        and exists (select from unnest(${days}::date[]) d where d between day and last_day)
      returning day, last_day, amount
    ) select day, last_day, sum(amount) as amount from deleted group by 1, 2`.execute(trx);
  return rows;
}

export async function updateBillReportDays(trx: Trx, id: number, days: Day[]): Promise<void> {
  await trx.updateTable('billReports').set({ days }).where('id', '=', id).execute();
}

export async function deleteBillReport(trx: Trx, id: number): Promise<void> {
  await trx.deleteFrom('billReports').where('id', '=', id).execute();
}

/**
 * Converts the lines in other currencies of `periods` at the stored rates. Amounts are rounded cumulatively, so that a
 * report's lines sum to its converted total.
 */
export async function convertBillLines(trx: Trx, periods: readonly Period[]): Promise<void> {
  await sql`
    update bill_lines l set
      amount = round(c.running_total * c.rate) - round((c.running_total - original_amounts[1]) * c.rate),
      list_amount = round(original_amounts[2] * c.rate), prepaid_amount = round(original_amounts[3] * c.rate)
    from (
      select b.ctid as row_id, usd_per_unit::numeric as rate,
        sum(original_amounts[1]) over (partition by report_id, period, currency order by b.ctid) as running_total
      from bill_lines b join exchange_rates using (currency)
      where period = any(${periods}::text[]) and period = to_char(day, 'YYYY-MM')
    ) c where l.ctid = c.row_id`.execute(trx);
}

/** Returns a currency and month that has bill lines and no exchange rate, if there is one. */
export async function findMissingExchangeRate(db: Db) {
  const { rows } = await sql<{ currency: string; period: Period }>`
    select currency, to_char(day, 'YYYY-MM') as period from bill_lines where currency is not null
    except select currency, period from exchange_rates order by 2, 1 limit 1`.execute(db);
  return rows[0];
}

export async function listProvidersWithCalls(db: Db): Promise<string[]> {
  return (await db.selectFrom('rates').select('provider').distinct().execute()).map((row) => row.provider);
}
