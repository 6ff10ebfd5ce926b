import { findRules } from '../../attribution/rule-service.js';
import { UserError } from '../../common/errors.js';
import { sumMoney, toUsd } from '../../common/money.js';
import { type Period, toPeriod } from '../../common/time.js';
import type { Db, Trx } from '../../database/connection.js';
import { markSettlementsStale } from '../settlement/settlement-repository.js';
import {
  convertBillLines,
  deleteBillLines,
  deleteBillReport,
  findBillLines,
  findBillReports,
  findBillReportTotals,
  findMissingExchangeRate,
  insertBillReport,
  listProvidersWithCalls,
  lockBills,
  type StoredBillReport,
  updateBillReportDays,
} from './bill-repository.js';
import type { Bill } from './bill-schema.js';
import { findBillWarnings } from './bill-warnings.js';
import { isSameSource } from './formats/report-merge.js';
import type { BillReport, PeriodBill } from './types.js';

export interface ReplacedReport {
  id: number;
  days: number;
  usd: string | null;
}

/** Lists the stored reports, without the days that newer reports have replaced. */
export async function listBills(db: Db, period?: Period): Promise<Bill[]> {
  const reports = await findBillReportTotals(db);
  const catalogueProviders = (await findRules(db)).rules.book.listProviders(Date.now() * 1000);
  const knownProviders = new Set([...catalogueProviders, ...(await listProvidersWithCalls(db))]);
  return reports
    .filter(({ days }) => period === undefined || days.some((day) => toPeriod(day) === period))
    .map(({ days, amount, actor, importedAt, ...report }) => ({
      ...report,
      firstDay: days[0] as string,
      lastDay: days.at(-1) as string,
      usd: report.kind === 'cost' ? toUsd(amount ?? 0n) : null,
      importedAt: importedAt.toISOString(),
      importedBy: actor,
      warnings: findBillWarnings(report, reports, knownProviders),
    }));
}

/** Removes from `stored` the days that `reports` cover. Returns undefined if there are none. */
async function removeReplacedDays(
  trx: Trx,
  stored: StoredBillReport,
  reports: readonly BillReport[],
): Promise<ReplacedReport | undefined> {
  const newDays = new Set(reports.filter((report) => isSameSource(report, stored)).flatMap((report) => report.days));
  const replacedDays = stored.days.filter((day) => newDays.has(day));
  const remainingDays = stored.days.filter((day) => !newDays.has(day));
  if (replacedDays.length === 0) return undefined;

  const deleted = await deleteBillLines(trx, stored.id, replacedDays);
  const lumpSum = deleted.find(({ day, lastDay }) => remainingDays.some((other) => day <= other && other <= lastDay));
  if (lumpSum) {
    throw new UserError(
      'conflict',
      `Bill ${stored.id} has one sum for ${stored.provider} from ${lumpSum.day} to ${lumpSum.lastDay}, and these files cover only some of those days. Import a report that covers them all, or first run: bills remove ${stored.id}`,
    );
  }
  if (remainingDays.length === 0) await deleteBillReport(trx, stored.id);
  else await updateBillReportDays(trx, stored.id, remainingDays);
  const usd = stored.kind === 'cost' ? toUsd(sumMoney(deleted.map((line) => line.amount ?? 0n))) : null;
  return { id: stored.id, days: replacedDays.length, usd };
}

/** Throws if any stored line's currency has no rate for its month. */
export async function requireExchangeRates(trx: Trx): Promise<void> {
  const missing = await findMissingExchangeRate(trx);
  if (!missing) return;
  const { currency, period } = missing;
  throw new UserError(
    'conflict',
    `A bill in ${currency} needs an exchange rate for ${period}. Run: exchange-rates set ${currency} USD_PER_${currency} --period ${period}`,
  );
}

/** Stores `reports` atomically. Each replaces the stored reports of its source on the days that it covers. */
export function storeBills(db: Db, reports: readonly BillReport[], actor: string) {
  return db.transaction().execute(async (trx) => {
    await lockBills(trx);
    const replaced: ReplacedReport[] = [];
    for (const stored of await findBillReports(trx)) {
      const replacement = await removeReplacedDays(trx, stored, reports);
      if (replacement) replaced.push(replacement);
    }
    const insertedIds = new Set<number>();
    for (const report of reports) insertedIds.add(await insertBillReport(trx, report, actor));
    const periods = [...new Set(reports.flatMap(({ days }) => days.map(toPeriod)))];
    await requireExchangeRates(trx);
    await convertBillLines(trx, periods);
    for (const period of periods) await markSettlementsStale(trx, period, period);
    return { bills: (await listBills(trx)).filter(({ id }) => insertedIds.has(id)), replaced };
  });
}

export function removeBill(db: Db, id: number): Promise<Bill> {
  return db.transaction().execute(async (trx) => {
    await lockBills(trx);
    const bill = (await listBills(trx)).find((candidate) => candidate.id === id);
    if (!bill) throw new UserError('not_found', `There is no bill ${id}.`);
    await deleteBillReport(trx, id);
    await markSettlementsStale(trx, toPeriod(bill.firstDay), toPeriod(bill.lastDay));
    return bill;
  });
}

/** Returns the stored reports that cover `period`, with only that period's days and lines. */
export async function findPeriodBills(db: Db, period: Period): Promise<PeriodBill[]> {
  const bills: PeriodBill[] = [];
  for (const report of await findBillReports(db)) {
    const days = report.days.filter((day) => toPeriod(day) === period);
    if (days.length > 0) bills.push({ ...report, days, lines: await findBillLines(db, report.id, period) });
  }
  return bills;
}
