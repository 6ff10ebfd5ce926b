import { sql } from 'kysely';
import type { Period } from '../../common/time.js';
import type { Db, Trx } from '../../database/connection.js';
import type { ExchangeRate } from './conversion.js';

export const listExchangeRateRows = (db: Db) =>
  db.selectFrom('exchangeRates').selectAll().orderBy('period', 'desc').orderBy('currency').execute();

/** A frozen rate is kept. A closed period's first rate is frozen immediately. */
export async function upsertExchangeRate(
  trx: Trx,
  { currency, usdPerUnit, ratePeriod }: ExchangeRate,
  actor: string,
): Promise<void> {
  await sql`
    insert into exchange_rates (period, currency, usd_per_unit, issued_usd_per_unit, actor)
    values (${ratePeriod}, ${currency}, ${usdPerUnit}, (select ${usdPerUnit}::text from periods where period = ${ratePeriod}), ${actor})
    on conflict (period, currency) do update set usd_per_unit = excluded.usd_per_unit, actor = excluded.actor, set_at = now()
  `.execute(trx);
}

export async function freezeExchangeRates(trx: Trx, period: Period): Promise<void> {
  await sql`update exchange_rates set issued_usd_per_unit = usd_per_unit where period = ${period}`.execute(trx);
}

/** Returns a closed period's frozen rate. An open period has its own rate, or else the latest previous one. */
export async function findExchangeRate(db: Db, period: Period, currency: string): Promise<ExchangeRate | undefined> {
  const { rows } = await sql<ExchangeRate>`
    select currency, period as rate_period,
      case when period = ${period} then coalesce(issued_usd_per_unit, usd_per_unit) else usd_per_unit end as usd_per_unit
    from exchange_rates
    where currency = ${currency}
      and (period = ${period} or period < ${period} and not exists (select from periods where period = ${period}))
    order by period desc limit 1`.execute(db);
  return rows[0];
}
