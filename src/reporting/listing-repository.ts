import { sql } from 'kysely';
import type { CallClass } from '../attribution/types.js';
import type { CaseRecord } from '../cases/types.js';
import { OPERATOR } from '../common/operator.js';
import type { Db } from '../database/connection.js';
import type { KeysetRange } from '../database/keyset.js';
import type { Finding } from '../gate/types.js';
import { DEAD_LETTER_PERIOD } from '../traces/dead-letter-repository.js';
import { buildScopeCondition, selectCases, selectFindings } from './report-repository.js';
import type { ReportScope } from './types.js';

// Paginated lists of cases, anomalies, findings and dead letters, restricted to a report scope.

/** The number in a case id such as `C12`. */
const CASE_NUMBER = sql`substr(id, 2)::numeric`;
/** Each sort order is a tuple of ascending integers, so that one cursor format serves them all. */
const getCaseSortKeys = (principal?: string) => {
  // A cursor contains the sort key, so it must omit the amounts of a case in which `principal` is only a payer.
  const sign = principal === undefined ? sql`-1` : sql`-(${principal} in (emitter, respondent))::integer`;
  return {
    deadline: [sql`floor(extract(epoch from deadline))`, sql`${sign} * claim`, CASE_NUMBER],
    amount: [sql`${sign} * claim`, sql`${sign} * held`, CASE_NUMBER],
    newest: [sql`-${CASE_NUMBER}`],
  };
};
/** The SQL equivalent of a case's `waitingFor` field. */
const AWAITED_PARTY = sql<string | null>`
  case when outcome is not null then null when offer is not null then emitter
  when state = 'escalated' then ${OPERATOR} else respondent end`;

export interface CaseFilter extends ReportScope {
  state?: CaseRecord['state'] | 'unsettled' | undefined;
  kind?: CaseRecord['kind'] | undefined;
  /** Only cases that await a decision from this party. */
  awaitedParty?: string | undefined;
  sort: keyof ReturnType<typeof getCaseSortKeys>;
}

export const getCaseSortKeyLength = (sort: CaseFilter['sort']): number => getCaseSortKeys()[sort].length;

export function listCaseRows(db: Db, filter: CaseFilter, { limit, after }: KeysetRange<string[]>) {
  const { period, principal, state, kind, awaitedParty, sort } = filter;
  const sortKey = sql.join(getCaseSortKeys(principal)[sort]);
  let query = selectCases(db, { period }).select(sql<string[]>`array[${sortKey}]::text[]`.as('sortKey'));
  if (principal !== undefined) {
    const payers = JSON.stringify([{ principal }]);
    query = query.where(sql<boolean>`(${principal} in (emitter, respondent) or payers @> ${payers}::jsonb)`);
  }
  if (state) query = state === 'unsettled' ? query.where('state', '<>', 'settled') : query.where('state', '=', state);
  if (kind) query = query.where('kind', '=', kind);
  if (awaitedParty !== undefined) {
    // An unanswered review awaits both the operator and its respondent.
    query = query.where(
      sql<boolean>`(${AWAITED_PARTY} = ${awaitedParty} or (not answered and respondent = ${awaitedParty}))`,
    );
  }
  if (after) query = query.where(sql<boolean>`(${sortKey}) > (${sql.join(after)})`);
  return query.orderBy(sortKey).limit(limit).execute();
}

/** Lists anomalies, costliest first. */
export function listAnomalyRows(
  db: Db,
  { callClass, ...scope }: ReportScope & { callClass?: CallClass | undefined },
  { limit, after }: KeysetRange<[cost: string, traceId: string, spanId: string, principal: string]>,
) {
  let query = db.selectFrom('anomalies').selectAll().where(buildScopeCondition(scope));
  if (callClass) query = query.where('class', '=', callClass);
  if (after) query = query.where(sql<boolean>`(cost, trace_id, span_id, principal) < (${sql.join(after)})`);
  return query.orderBy(sql`cost desc, trace_id desc, span_id desc, principal desc`).limit(limit).execute();
}

/** Ascending integers. A finding with no severity (attribution `refused`) ranks as severity 1. */
const FINDING_RANKS = { severity: sql<number>`-coalesce(severity, 1)`, newest: sql<number>`date '1970-01-01' - day` };

export interface FindingFilter extends ReportScope {
  kind?: Finding['kind'] | undefined;
  state: 'open' | 'dismissed' | 'all';
  sort: keyof typeof FINDING_RANKS;
}

const selectFindingRows = (db: Db, scope: ReportScope) =>
  selectFindings(db, scope).selectAll().$narrowType<{ document: Finding }>();

export type FindingRow = NonNullable<Awaited<ReturnType<typeof findFindingRow>>>;

export function findFindingRow(db: Db, id: string, principal: string | undefined) {
  return selectFindingRows(db, { principal }).where('id', '=', id).executeTakeFirst();
}

export function listFindingRows(db: Db, filter: FindingFilter, { limit, after }: KeysetRange<[number, string]>) {
  const { kind, state, sort } = filter;
  const rank = FINDING_RANKS[sort];
  let query = selectFindingRows(db, filter).select(rank.as('rank'));
  if (kind) query = query.where('kind', '=', kind);
  if (state !== 'all') query = query.where('dismissedAt', state === 'open' ? 'is' : 'is not', null);
  if (after) query = query.where(sql<boolean>`(${rank}, id) > (${sql.join(after)})`);
  return query.orderBy(rank).orderBy('id').limit(limit).execute();
}

export async function listTraceFindings(db: Db, traceId: string, principal: string | undefined): Promise<Finding[]> {
  const rows = await selectFindingRows(db, { principal }).where('traceId', '=', traceId).orderBy('id').execute();
  return rows.map((row) => row.document);
}

/** Lists dead letters, newest first. */
export function listDeadLetterRows(
  db: Db,
  { period, principal }: ReportScope,
  { limit, after }: KeysetRange<[atUs: number, id: string]>,
) {
  const atUs = sql<number>`(extract(epoch from at) * 1000000)::bigint`;
  let query = db
    .selectFrom('setAside')
    .select(['id', 'at', 'principal', 'traceId', 'spanId', 'reason', 'spans', atUs.as('atUs')])
    .select(sql<boolean>`pack is not null`.as('retryable'))
    .select(['dismissedAt', 'dismissedBy', 'dismissedReason', DEAD_LETTER_PERIOD.as('period')])
    .where(buildScopeCondition({ principal }));
  if (period) query = query.where(DEAD_LETTER_PERIOD, '=', period);
  if (after) query = query.where(sql<boolean>`(${atUs}, id) < (${sql.join(after)})`);
  return query.orderBy(sql`at desc, id desc`).limit(limit).execute();
}
