import { type RawBuilder, sql } from 'kysely';
import { BUCKETS } from '../calls/usage.js';
import type { CaseRecord } from '../cases/types.js';
import type { Money } from '../common/money.js';
import { REPORT_LIMIT } from '../common/report-limit.js';
import { getPeriodRange } from '../common/time.js';
import type { Db } from '../database/connection.js';
import type { Finding } from '../gate/types.js';
import type { AnomalousCall } from '../traces/anomalies.js';
import { buildDeadLetterCondition } from '../traces/dead-letter-repository.js';
import type { CounterSum } from './health.js';
import type { ChargeSum, UsageSum } from './report.js';
import type { ReportScope } from './types.js';

/** The condition for a table that has a `day` column, and names its principal in `principalColumn`. */
export function buildScopeCondition(
  { period, principal }: ReportScope,
  principalColumn = 'principal',
): RawBuilder<boolean> {
  const days = period && getPeriodRange(period);
  return sql`${days ? sql`day >= ${days.from} and day < ${days.until}` : sql`true`}
    and ${principal === undefined ? sql`true` : sql`${sql.ref(principalColumn)} = ${principal}`}`;
}

export const selectCases = (db: Db, { period, principal }: ReportScope) =>
  db
    .selectFrom('cases')
    .selectAll()
    .$if(period !== undefined, (query) => query.where('period', '=', period ?? ''))
    .$if(principal !== undefined, (query) => query.where(sql<boolean>`${principal} in (emitter, respondent)`));

export const selectFindings = (db: Db, { period, principal }: ReportScope) =>
  db
    .selectFrom('findings')
    .where(buildScopeCondition({ period }))
    .$if(principal !== undefined, (query) => query.where(sql<boolean>`${principal} = any(principals)`));

/** Casts the sum to `bigint`, because an uncast one is `numeric`, which the driver parses as money. */
export const sumCountColumn = (column: string) => sql`sum(${sql.ref(column)})::bigint as ${sql.ref(column)}`;

export async function sumUsageInScope(db: Db, scope: ReportScope): Promise<UsageSum[]> {
  const counts = sql.join(['calls', ...BUCKETS].map(sumCountColumn));
  const { rows } = await sql<UsageSum>`
    select principal, sum(cost) as cost, sum(gateway_excess) as gateway_excess, ${counts}
    from usage_totals where ${buildScopeCondition(scope)} group by principal`.execute(db);
  return rows;
}

export async function sumChargesInScope(db: Db, scope: ReportScope): Promise<ChargeSum[]> {
  const { rows } = await sql<ChargeSum>`
    select account, party, item, sum(amount) as amount from charge_totals
    where ${buildScopeCondition(scope, 'party')} group by account, party, item`.execute(db);
  return rows;
}

export async function sumCountersInScope(db: Db, scope: ReportScope): Promise<CounterSum[]> {
  const { rows } = await sql<CounterSum>`
    select principal, service, kind, code, detail, ${sumCountColumn('count')}, sum(amount) as amount from counters
    where ${buildScopeCondition(scope)} group by principal, service, kind, code, detail`.execute(db);
  return rows;
}

export const listCostliestAnomalies = (db: Db, scope: ReportScope): Promise<AnomalousCall[]> =>
  db
    .selectFrom('anomalies')
    .selectAll()
    .where(buildScopeCondition(scope))
    .orderBy('cost', 'desc')
    .orderBy('traceId')
    .orderBy('spanId')
    .limit(REPORT_LIMIT)
    .execute();

export const listCasesInScope = (db: Db, scope: ReportScope): Promise<CaseRecord[]> =>
  selectCases(db, scope).orderBy(sql`length(id)`).orderBy('id').execute();

/** Lists up to `REPORT_LIMIT` causes for each case, largest claim first. */
export async function listLargestCauses(db: Db, caseIds: readonly string[]) {
  const { rows } = await sql<{ caseId: string; traceId: string; spanId: string; claim: Money; calls: number }>`
    select largest.* from unnest(${caseIds}::text[]) as id, lateral (
      select * from causes where case_id = id and calls > 0
      order by claim desc, trace_id, span_id limit ${REPORT_LIMIT}
    ) largest order by claim desc, trace_id, span_id`.execute(db);
  return rows;
}

export async function listMostSevereFindings(db: Db, scope: ReportScope): Promise<Finding[]> {
  const rows = await selectFindings(db, scope)
    .select('document')
    .$narrowType<{ document: Finding }>()
    .where('dismissedAt', 'is', null)
    .orderBy(sql`coalesce(severity, 1)`, 'desc')
    .orderBy('id')
    .limit(REPORT_LIMIT)
    .execute();
  return rows.map((row) => row.document);
}

export const countDeadLettersByReason = (db: Db, { period, principal }: ReportScope) =>
  db
    .selectFrom('setAside')
    .select(['reason', sql<number>`sum(spans)`.as('spans')])
    .where(buildScopeCondition({ principal }))
    .where(buildDeadLetterCondition(period))
    .groupBy('reason')
    .execute();
