import type { Period } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import { findRates } from '../../pricing/rate-repository.js';
import { findReportingRate } from '../currencies/exchange-rate-service.js';
import { findUnbookedCharges } from '../settlement/settlement-service.js';
import { scanBilledCalls } from '../statements/billed-call-service.js';
import { indexStatements } from '../statements/statement-builder.js';
import { listStatements } from '../statements/statement-service.js';
import { CALLS_TABLE, createCallRows, createNonCallRow } from './call-rows.js';
import {
  findBilledNonCallCharges,
  findBookedDays,
  findBookedDayTotals,
  findJournalBalances,
} from './export-repository.js';
import { createFocusDayRows, createFocusRoundingRows, FOCUS_TABLE } from './focus-rows.js';
import { createJournalRows, JOURNAL_TABLE } from './journal-rows.js';
import { findTaggedUsage } from './tagged-usage-service.js';

// Each export covers what was booked in `period`, or only the part that `principal` may see. `db` must be a snapshot.

export async function* streamFocusCsv(db: Db, period: Period, principal: string | undefined): AsyncGenerator<string> {
  const statements = indexStatements(await listStatements(db, period, principal));
  const context = { period, statements, rates: await findRates(db) };
  const unbookedByDay = Map.groupBy(await findUnbookedCharges(db, period), ({ day }) => day);
  const days = [...new Set([...(await findBookedDays(db, period)), ...unbookedByDay.keys()])].sort();
  yield FOCUS_TABLE.header;
  for (const day of days) {
    const { usage, charges } = await findBookedDayTotals(db, period, day, principal);
    charges.push(...(unbookedByDay.get(day) ?? []));
    const tagged = await findTaggedUsage(db, period, day, principal);
    for (const rows of createFocusDayRows(context, usage, charges, tagged, principal))
      yield FOCUS_TABLE.formatRows(rows);
  }
  yield FOCUS_TABLE.formatRows(createFocusRoundingRows(context, principal === undefined));
}

export interface JournalOptions {
  currency?: string | undefined;
  by?: 'principal' | 'department' | undefined;
}

export async function* streamJournalCsv(
  db: Db,
  period: Period,
  principal: string | undefined,
  { currency, by }: JournalOptions = {},
): AsyncGenerator<string> {
  const statements = await listStatements(db, period);
  const payers = statements.map((statement) => statement.principal);
  const balances = await findJournalBalances(db, period, principal, payers, await findUnbookedCharges(db, period));
  const rate = await findReportingRate(db, period, currency);
  yield JOURNAL_TABLE.header;
  yield JOURNAL_TABLE.formatRows(
    createJournalRows({ period, principal, statements, balances, rate, byDepartment: by === 'department' }),
  );
}

export async function* streamCallsCsv(db: Db, period: Period, principal: string | undefined): AsyncGenerator<string> {
  const statements = indexStatements(await listStatements(db, period, principal));
  yield CALLS_TABLE.header;
  for await (const batch of scanBilledCalls(db, { period, principal })) {
    yield CALLS_TABLE.formatRows(createCallRows(period, statements, batch));
  }
  const unbooked = (await findUnbookedCharges(db, period)).filter(
    ({ account, party }) => account === 'billed' && (principal ?? party) === party,
  );
  const otherCharges = [...(await findBilledNonCallCharges(db, period, principal)), ...unbooked];
  yield CALLS_TABLE.formatRows(otherCharges.map((charge) => createNonCallRow(period, statements, charge)));
}
