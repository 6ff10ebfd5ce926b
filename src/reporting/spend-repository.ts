import { sql } from 'kysely';
import type { Money } from '../common/money.js';
import { OPERATOR } from '../common/operator.js';
import { REPORT_LIMIT } from '../common/report-limit.js';
import type { Db } from '../database/connection.js';
import { IS_CALL_CHARGE } from '../ledger/totals-repository.js';
import { buildScopeCondition } from './report-repository.js';
import type { ReportScope } from './types.js';

export interface SpendRow {
  by: 'total' | 'day' | 'model' | 'service' | 'principal';
  day: string;
  provider: string;
  model: string;
  principal: string;
  service: string;
  party: string;
  billed: Money;
  held: Money;
  quarantined: Money;
  calls: number;
  unpricedCalls: number;
}

/** Computes every breakdown in one pass over the daily totals. Provider-bill gaps are not call costs and are excluded. */
export async function sumSpend(db: Db, scope: ReportScope): Promise<SpendRow[]> {
  const sumWhere = (account: string) => sql`coalesce(sum(amount) filter (where account = ${account}), 0)`;
  // As on a statement, a principal that pays for another's call does not see its service.
  const visibleService =
    scope.principal === undefined ? sql`service` : sql`case when principal = party then service else '' end`;
  const { rows } = await sql<SpendRow>`
    select day, provider, model, principal, service, party,
      case when day is not null then 'day' when model is not null then 'model' when service is not null then 'service'
        when party is not null then 'principal' else 'total' end as by,
      ${sumWhere('billed')} as billed, ${sumWhere('held')} as held, ${sumWhere('quarantined')} as quarantined,
      coalesce(sum(calls), 0)::bigint as calls,
      coalesce(sum(calls) filter (where rate_id = ''), 0)::bigint as unpriced_calls
    from (
      select day, provider, model, principal, ${visibleService} as service, rate_id, party, account, amount, 0 as calls
      from charge_totals where ${buildScopeCondition(scope, 'party')} and ${IS_CALL_CHARGE} and amount <> 0
      union all
      select day, provider, model, principal, service, rate_id, principal, '', 0, calls
      from usage_totals where ${buildScopeCondition(scope)} and calls <> 0
    ) lines
    group by grouping sets ((), (day), (provider, model), (principal, service), (party))`.execute(db);
  return rows;
}

export type FlowRow = { supplier: string; emitter: string } & Record<
  'inherited' | 'shared' | 'claimed' | 'recovered',
  Money
>;

/** Sums the cost that each supplier caused for each emitter, for the largest REPORT_LIMIT pairs. */
export async function sumFlows(db: Db, { period, principal }: ReportScope): Promise<FlowRow[]> {
  const sumWhere = (item: string) => sql`coalesce(sum(amount) filter (where item = ${item}), 0)`;
  const { rows } = await sql<FlowRow>`
    select supplier, emitter, ${sumWhere('inherited')} as inherited, ${sumWhere('share')} as shared,
      ${sumWhere('open')} as claimed, ${sumWhere('claim')} as recovered
    from (
      select case item when 'inherited' then counterparty else party end as supplier, principal as emitter, item, amount
      from charge_totals where ${buildScopeCondition({ period })} and item in ('inherited', 'share', 'claim')
      union all
      select respondent, emitter, 'open', claim from cases
      where kind in ('claim', 'review') and state <> 'settled' and ${period ? sql`period = ${period}` : sql`true`}
    ) flows
    where supplier <> ${OPERATOR} and ${principal === undefined ? sql`true` : sql`${principal} in (supplier, emitter)`}
    group by supplier, emitter having sum(amount) <> 0
    order by sum(amount) desc, supplier, emitter limit ${REPORT_LIMIT}`.execute(db);
  return rows;
}
