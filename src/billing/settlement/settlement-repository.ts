import { sql } from 'kysely';
import { BUCKETS } from '../../calls/usage.js';
import type { Period } from '../../common/time.js';
import type { Db, Trx } from '../../database/connection.js';
import type { ChargeTotal } from '../../ledger/totals.js';
import { IS_CALL_CHARGE } from '../../ledger/totals-repository.js';
import { POOL_SOURCE_PREFIX } from '../../pricing/pools.js';
import { buildScopeCondition, sumCountColumn } from '../../reporting/report-repository.js';
import type { ProviderUsage } from '../tie-out/comparison.js';
import type { ProviderGapRule } from '../tie-out/gap-rules.js';
import type { CallCharge } from './charges.js';

/** The calls made in `period`, as far as they were booked up to and including `bookedBy`. */
export interface SettlementScope {
  period: Period;
  bookedBy?: Period | undefined;
}

const buildCondition = ({ period, bookedBy }: SettlementScope) =>
  sql`${buildScopeCondition({ period })} and ${bookedBy === undefined ? sql`true` : sql`period <= ${bookedBy}`}`;

export async function findPoolRateIds(db: Db): Promise<string[]> {
  const rows = await db.selectFrom('rates').select('id').where('source', '^@', POOL_SOURCE_PREFIX).execute();
  return rows.map((row) => row.id);
}

/** `principal` is empty unless it is one of `principals` or the rate is one of `rateIds`, which keeps the result small. */
export async function findProviderUsage(
  db: Db,
  scope: SettlementScope,
  { principals, rateIds }: { principals: readonly string[]; rateIds: readonly string[] },
): Promise<ProviderUsage[]> {
  const { rows } = await sql<ProviderUsage>`
    select provider, day, model, rate_id,
      case when principal = any(${principals}::text[]) or rate_id = any(${rateIds}::text[]) then principal else '' end as principal,
      sum(gateway_excess) as gateway_excess, ${sql.join(['calls', ...BUCKETS].map(sumCountColumn))}
    from usage_totals where ${buildCondition(scope)}
    group by 1, 2, 3, 4, 5 having sum(calls) > 0 order by 1, 2, 3, 4, 5`.execute(db);
  return rows;
}

/** Includes held and quarantined amounts, whose party is their emitter. */
export async function findCallCharges(db: Db, scope: SettlementScope): Promise<CallCharge[]> {
  const { rows } = await sql<CallCharge>`
    select principal, service, provider, model, rate_id, account, party, sum(amount) as amount from charge_totals
    where ${buildCondition(scope)} and ${IS_CALL_CHARGE} group by 1, 2, 3, 4, 5, 6, 7 having sum(amount) <> 0`.execute(
    db,
  );
  return rows;
}

/** Returns what previous settlements booked. Transfers are excluded: they move a balance once, at its close. */
export async function findSettledCharges(db: Db, scope: SettlementScope): Promise<ChargeTotal[]> {
  const { rows } = await sql<ChargeTotal>`
    select day, principal, service, provider, model, rate_id, account, party, item, counterparty, case_id, sum(amount) as amount
    from charge_totals where ${buildCondition(scope)} and not ${IS_CALL_CHARGE} and item <> 'transfer'
    group by 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 having sum(amount) <> 0 order by provider, party`.execute(db);
  return rows;
}

export const findGapRules = (db: Db, period: Period): Promise<ProviderGapRule[]> =>
  db.selectFrom('gapRules').select(['provider', 'rule', 'complete']).where('period', '=', period).execute();

export async function replaceGapRules(trx: Trx, period: Period, rules: readonly ProviderGapRule[]): Promise<void> {
  await trx.deleteFrom('gapRules').where('period', '=', period).execute();
  await trx
    .insertInto('gapRules')
    .values(rules.map((rule) => ({ period, ...rule })))
    .execute();
}

/** Records that the closed periods from `first` to `last` must be settled again by the current period's close. */
export async function markSettlementsStale(db: Db, first: Period, last: Period = '9999-12'): Promise<void> {
  await sql`
    insert into stale_settlements select to_char(now(), 'YYYY-MM'), period from periods
    where period between ${first} and ${last} on conflict do nothing`.execute(db);
}

/** Returns the previous periods whose calls, bills or pools changed during `period`. */
export async function findCorrectedPeriods(db: Db, period: Period): Promise<Period[]> {
  const isCorrection = sql`period = ${period} and day < ${`${period}-01`}`;
  const { rows } = await sql<{ usagePeriod: Period }>`
    select usage_period from stale_settlements where period = ${period}
    union select to_char(day, 'YYYY-MM') from charge_totals where ${isCorrection}
    union select to_char(day, 'YYYY-MM') from usage_totals where ${isCorrection} order by 1`.execute(db);
  return rows.map((row) => row.usagePeriod);
}

/** Returns the principals that pay their own provider: now, or when `period` closed. */
export async function findDirectPayers(db: Db, period: Period): Promise<string[]> {
  const { rows } = await sql<{ principal: string }>`
    select principal from direct_payers where period = ${period}
    union select name from principals where pays_provider and not exists (select from periods where period = ${period})
  `.execute(db);
  return rows.map((row) => row.principal);
}

export async function freezeDirectPayers(trx: Trx, period: Period): Promise<void> {
  await sql`insert into direct_payers select ${period}, name from principals where pays_provider`.execute(trx);
}
