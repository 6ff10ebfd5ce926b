import { UserError } from '../../common/errors.js';
import type { Period } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import { withLedgerLock } from '../../ledger/ledger-service.js';
import { findSettings } from '../../settings/settings-repository.js';
import { convertBillLines, lockBills } from '../bills/bill-repository.js';
import { markSettlementsStale } from '../settlement/settlement-repository.js';
import type { ExchangeRate } from './conversion.js';
import { findExchangeRate, upsertExchangeRate } from './exchange-rate-repository.js';

/** Stores a month's rate, and converts that month's bills again. */
export function setExchangeRate(db: Db, rate: ExchangeRate, actor: string): Promise<void> {
  if (rate.currency === 'USD') throw new UserError('invalid', 'currency must not be USD: the ledger is in US dollars.');
  return withLedgerLock(db, async ({ trx }) => {
    await lockBills(trx);
    await upsertExchangeRate(trx, rate, actor);
    await convertBillLines(trx, [rate.ratePeriod]);
    await markSettlementsStale(trx, rate.ratePeriod, rate.ratePeriod);
  });
}

/** Returns undefined if reports are in dollars. */
export async function findReportingCurrency(db: Db): Promise<string | undefined> {
  const currency = (await findSettings(db)).settings.periods.reportingCurrency?.toUpperCase();
  return currency === 'USD' ? undefined : currency;
}

/** Returns the rate of `requestedCurrency`, which must have one, or else that of the reporting currency, if any. */
export async function findReportingRate(
  db: Db,
  period: Period,
  requestedCurrency?: string,
): Promise<ExchangeRate | undefined> {
  const currency = requestedCurrency ?? (await findReportingCurrency(db));
  if (currency === undefined || currency === 'USD') return undefined;
  const rate = await findExchangeRate(db, period, currency);
  if (rate || requestedCurrency === undefined) return rate;
  throw new UserError(
    'conflict',
    `There is no ${currency} exchange rate for ${period}. Run: exchange-rates set ${currency} USD_PER_${currency} --period ${period}`,
  );
}
