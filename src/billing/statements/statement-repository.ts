import { sql } from 'kysely';
import { BUCKETS } from '../../calls/usage.js';
import { compareText } from '../../common/compare.js';
import type { Money } from '../../common/money.js';
import { OPERATOR } from '../../common/operator.js';
import type { Period } from '../../common/time.js';
import type { BillingTables } from '../../database/billing-tables.js';
import { toRecordset } from '../../database/bulk.js';
import type { Db, Trx } from '../../database/connection.js';
import type { ChargeTotal } from '../../ledger/totals.js';
import { buildScopeCondition, selectCases, sumCountColumn } from '../../reporting/report-repository.js';
import type { PayerTotal } from './amounts-due.js';
import type { CaseDecisionStep } from './line-explanation.js';
import type { BilledRow, ModelUsage, UnsettledCase } from './statement-builder.js';

type StatementRow = BillingTables['statements'];

/** Selects the daily totals that statements consist of. */
export const selectBilledTotals = (db: Db, period: Period, principal: string | undefined) =>
  db
    .selectFrom('chargeTotals')
    .where('period', '=', period)
    .where('account', '=', 'billed')
    .$if(principal !== undefined, (query) => query.where('party', '=', principal ?? ''));

/** The charges booked in `period`, together with the `unbooked` ones that its close would add. */
export function selectPeriodCharges(period: Period, unbooked: readonly ChargeTotal[]) {
  const columns = sql`day, account, party, provider, amount`;
  return sql`(select ${columns} from charge_totals where period = ${period}
    union all select ${columns} from ${toRecordset('chargeTotals', unbooked)})`;
}

export const findBilledRows = (db: Db, period: Period, parties: readonly string[]): Promise<BilledRow[]> =>
  selectBilledTotals(db, period, undefined)
    .where(sql<boolean>`party = any(${parties}::text[])`)
    .select(['day', 'principal', 'service', 'provider', 'model', 'party', 'item', 'counterparty', 'caseId', 'amount'])
    .execute();

export async function findStatementUsage(db: Db, period: Period, principals: readonly string[]): Promise<ModelUsage[]> {
  const { rows } = await sql<ModelUsage>`
    select service, provider, model, rate_id <> '' as priced, ${sql.join(['calls', ...BUCKETS].map(sumCountColumn))}
    from usage_totals where period = ${period} and ${buildScopeCondition({ period })}
      and principal = any(${principals}::text[]) group by 1, 2, 3, 4`.execute(db);
  return rows;
}

/** Returns the unsettled cases of `period` and previous periods to which one of `principals` is a party, oldest first. */
export const findStatementCases = (db: Db, period: Period, principals: readonly string[]): Promise<UnsettledCase[]> =>
  selectCases(db, {})
    .where(sql<boolean>`array[emitter, respondent] && ${principals}::text[]`)
    .where('state', '<>', 'settled')
    .where('period', '<=', period)
    .orderBy(sql`length(id)`)
    .orderBy('id')
    .execute();

/** Returns the steps of these cases that affect who pays, in order. */
export const findCaseDecisionSteps = (db: Db, caseIds: readonly string[]): Promise<CaseDecisionStep[]> =>
  db
    .selectFrom('caseSteps')
    .innerJoin('cases', 'cases.id', 'caseSteps.caseId')
    .select(['caseId', 'at', 'step', 'actor', 'onBehalfOf', 'amount', 'reason', 'emitter', 'respondent'])
    .where('caseId', 'in', caseIds)
    .where('step', 'not in', ['commented', 'reminded', 'signal_ignored'])
    .orderBy('caseSteps.id')
    .execute();

/** Returns undefined if there is no such principal. */
export const findPayerDetails = (db: Db, principal: string) =>
  db.selectFrom('principals').select('costCentre').where('name', '=', principal).executeTakeFirst();

/**
 * Returns the parties that get a statement, with their billed totals: the operator, and each principal that has a
 * charge, an unsettled case or, unless it is archived, a span. The order determines statement numbers.
 */
export async function findPayerTotals(
  db: Db,
  period: Period,
  unbooked: readonly ChargeTotal[] = [],
): Promise<PayerTotal[]> {
  const { rows } = await sql<PayerTotal>`
    with activity as (
      select party as name, sum(amount) as total, true as is_required from ${selectPeriodCharges(period, unbooked)} c
      where account = 'billed' and amount <> 0 group by party
      union all select ${OPERATOR}, 0, true
      union all select unnest(array[emitter, respondent]), 0, true from cases where state <> 'settled' and period <= ${period}
      union all select distinct principal, 0, false from counters where ${buildScopeCondition({ period })} and count > 0
    ), payers as (
      select coalesce(merged_into, name) as name, sum(total) as total, bool_or(is_required) as is_required
      from activity left join principals using (name) group by 1
    )
    select name as principal, cost_centre, total from payers left join principals using (name)
    where is_required or archived_at is null`.execute(db);
  const getOperatorRank = (payer: PayerTotal) => Number(payer.principal === OPERATOR);
  return rows.sort((a, b) => getOperatorRank(a) - getOperatorRank(b) || compareText(a.principal, b.principal));
}

export async function findBilledTotals(db: Db, period: Period): Promise<Map<string, Money>> {
  const rows = await selectBilledTotals(db, period, undefined)
    .select(['party', sql<Money>`sum(amount)`.as('total')])
    .groupBy('party')
    .execute();
  return new Map(rows.map(({ party, total }) => [party, total]));
}

export const findIssuedStatement = (db: Db, period: Period, principal: string): Promise<StatementRow | undefined> =>
  db
    .selectFrom('statements')
    .selectAll()
    .where('period', '=', period)
    .where('principal', '=', principal)
    .executeTakeFirst();

/** Returns the period's issued statements and their acceptances, without their documents, in order of number. */
export const findIssuedSummaries = (db: Db, period: Period) =>
  db
    .selectFrom('statements as s')
    .leftJoin('statementAcceptances as a', 'a.number', 's.number')
    .select(['s.principal', 's.number', 's.costCentre', 's.total', 's.due', 'a.at', 'a.actor'])
    .where('s.period', '=', period)
    .orderBy(sql`length(s.number)`)
    .orderBy('s.number')
    .execute();

/** Returns each period that has a close, a statement list or a statement, with the close's input hash and the list. */
export async function findStatementLists(db: Db) {
  const { rows } = await sql<{ period: Period; hash: string | null; list: string | null }>`
    select period, input_hash as hash, list
    from (select substr(key, 7) as period, input_hash from transactions where key like 'close:%') t
    full join statement_lists using (period)
    full join (select distinct period from statements) s using (period) order by period`.execute(db);
  return rows;
}

export async function insertStatement(trx: Trx, row: StatementRow): Promise<void> {
  await trx.insertInto('statements').values(row).execute();
}

export async function insertStatementList(trx: Trx, period: Period, list: string): Promise<void> {
  await trx.insertInto('statementLists').values({ period, list }).execute();
}

/** Does nothing if the statement is already accepted. */
export async function insertStatementAcceptance(db: Db, number: string, actor: string): Promise<void> {
  await db
    .insertInto('statementAcceptances')
    .values({ number, actor })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}
