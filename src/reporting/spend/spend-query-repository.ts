import { type RawBuilder, sql } from 'kysely';
import { BUCKETS } from '../../calls/usage.js';
import type { Money } from '../../common/money.js';
import type { Day } from '../../common/time.js';
import { insertRows } from '../../database/bulk.js';
import type { Db } from '../../database/connection.js';
import type { UsageTotal } from '../../ledger/totals.js';
import { IS_CALL_CHARGE } from '../../ledger/totals-repository.js';
import { buildScopeCondition, sumCountColumn } from '../report-repository.js';
import type { DayRange } from './day-range.js';
import type { CausedCost } from './growth.js';
import type { DailyCost, SpendSpike } from './spikes.js';

const buildRangeCondition = (range: DayRange, principal: string | undefined, column?: string): RawBuilder<boolean> =>
  sql`day >= ${range.from} and day < ${range.until} and ${buildScopeCondition({ principal }, column)}`;

/** Sums the daily totals over the periods in which they were booked. */
export async function sumDailyUsage(db: Db, range: DayRange, principal?: string): Promise<UsageTotal[]> {
  const { rows } = await sql<UsageTotal>`
    select day, principal, service, provider, model, rate_id, sum(cost) as cost, sum(gateway_excess) as gateway_excess,
      ${sql.join(['calls', ...BUCKETS].map(sumCountColumn))}
    from usage_totals where ${buildRangeCondition(range, principal)} group by 1, 2, 3, 4, 5, 6`.execute(db);
  return rows;
}

/** Sums the cost of the calls that each service made on each day. */
export async function sumServiceDays(db: Db, range: DayRange, principal?: string): Promise<DailyCost[]> {
  const { rows } = await sql<DailyCost>`
    select day, principal, service, sum(cost + gateway_excess) as cost
    from usage_totals where ${buildRangeCondition(range, principal)} group by 1, 2, 3`.execute(db);
  return rows;
}

/** A principal's charges for one day. `recurring` is the part that follows its calls, which a forecast extends. */
export interface DailyCharge {
  day: Day;
  principal: string;
  amount: Money;
  recurring: Money;
  billed: Money;
}

/** Sums what each principal is billed, or has held or quarantined. */
export async function sumDailyCharges(db: Db, range: DayRange, principal?: string): Promise<DailyCharge[]> {
  const { rows } = await sql<DailyCharge>`
    select day, party as principal, sum(amount) as amount,
      coalesce(sum(amount) filter (where account = 'billed'), 0) as billed,
      coalesce(sum(amount) filter (where ${IS_CALL_CHARGE} or item in ('covered', 'direct')), 0) as recurring
    from charge_totals where ${buildRangeCondition(range, principal, 'party')}
      and account in ('billed', 'held', 'quarantined')
    group by 1, 2`.execute(db);
  return rows;
}

/** Records the spikes that are not yet recorded, and returns their keys. */
export function insertSpikes(db: Db, spikes: readonly SpendSpike[]) {
  const rows = spikes.map(({ day, principal, service }) => ({ day, principal, service: service ?? '' }));
  const suffix = sql`on conflict do nothing returning day, principal, service`;
  return insertRows<'spendSpikes', (typeof rows)[number]>(db, 'spendSpikes', rows, suffix);
}

/** Sums the claims on each line, or with `byHold` lists each one. The ids are those of one hold. */
export async function sumCausedCosts(db: Db, range: DayRange, principal: string | undefined, byHold: boolean) {
  const { rows } = await sql<CausedCost>`
    select sums.*, h.trace_id, h.span_id, h.causes[1] as cause_span_id, h.case_id from (
      select day, principal, service, provider, model, rate_id, respondent as caused_by, min(h.id) as hold_id,
        sum(h.claim) as claim, count(*) as calls, coalesce(sum(h.excess_tokens), 0)::bigint as excess_tokens
      from holds h join cases c on c.id = h.case_id
      where c.kind in ('claim', 'review') and not h.released and ${buildRangeCondition(range, principal)}
        and c.period between ${range.from.slice(0, 7)} and ${range.until.slice(0, 7)}
      group by 1, 2, 3, 4, 5, 6, 7 ${byHold ? sql`, h.id` : sql``}
    ) sums join holds h on h.id = sums.hold_id order by sums.day, sums.hold_id`.execute(db);
  return rows;
}
