import { sql } from 'kysely';
import { UserError } from '../common/errors.js';
import type { Money } from '../common/money.js';
import type { Period } from '../common/time.js';
import { insertRows, isTraceIn, toRecordset, updateRows } from '../database/bulk.js';
import type { Db } from '../database/connection.js';
import type { CaseParties } from '../ledger/holds.js';
import { getDecisionKey } from './decisions.js';
import type { StandingAnswerCandidate } from './standing-answers.js';
import type { CaseRecord, CaseStep } from './types.js';

type CaseIdentity = CaseParties & { period: Period };

export const createCaseNotFoundError = (id: string) => new UserError('not_found', `There is no case ${id}.`);

export async function findCase(db: Db, id: string): Promise<CaseRecord> {
  const caseRecord = await db.selectFrom('cases').selectAll().where('id', '=', id).executeTakeFirst();
  if (!caseRecord) throw createCaseNotFoundError(id);
  return caseRecord;
}

export async function findCasesByIds(db: Db, ids: readonly string[]): Promise<CaseRecord[]> {
  if (ids.length === 0) return [];
  return db.selectFrom('cases').selectAll().where(sql<boolean>`id = any(${ids}::text[])`).execute();
}

export async function findUnansweredCases(db: Db, identities: readonly CaseIdentity[]): Promise<CaseRecord[]> {
  if (identities.length === 0) return [];
  const { rows } = await sql<CaseRecord>`
    select c.* from ${toRecordset('cases', identities)} join cases c using (kind, period, emitter, respondent)
    where not c.answered`.execute(db);
  return rows;
}

/** Lists the cases that need a running workflow: unsettled ones, and those that changed since it last read them. */
export const listCasesNeedingWorkflow = (db: Db): Promise<CaseRecord[]> =>
  db.selectFrom('cases').selectAll().where(sql<boolean>`stale or state <> 'settled'`).execute();

export async function hasStaleCase(db: Db, ids: readonly string[]): Promise<boolean> {
  const query = db.selectFrom('cases').select('id').where(sql<boolean>`stale and id = any(${ids}::text[])`).limit(1);
  return (await query.executeTakeFirst()) !== undefined;
}

/** Selects the ids of the cases that are decided but not yet settled. */
export const selectDecidedCases = (db: Db) =>
  db.selectFrom('cases').select('id').where('outcome', 'is not', null).where('state', '<>', 'settled').orderBy('id');

/** Lists the period's cases that are decided but not yet settled. */
export const listDecidedCasesInPeriod = (db: Db, period: Period) =>
  selectDecidedCases(db).where('period', '=', period).execute();

/** Lists the cases that are decided but not yet settled, and have a hold in one of `traceIds`. */
export const listDecidedCasesForTraces = (db: Db, traceIds: readonly string[]) =>
  selectDecidedCases(db)
    .where('id', 'in', db.selectFrom('holds').select('caseId').where(isTraceIn('traceId', traceIds)))
    .execute();

/** Lists the period's unanswered cases, oldest first. */
export const listStandingAnswerCandidates = (db: Db, period: Period): Promise<StandingAnswerCandidate[]> =>
  db
    .selectFrom('cases')
    .innerJoin('principals', 'principals.name', 'cases.respondent')
    .select(['id', 'kind', 'respondent', 'revision', 'claim', 'inferredCalls', 'reasons'])
    .select(['acceptsQuarantine', 'acceptsClaimsUpTo'])
    .where('period', '=', period)
    .where('answered', '=', false)
    .orderBy('openedAt')
    .orderBy(sql`length(id)`)
    .orderBy('id')
    .execute();

export const insertCases = (
  db: Db,
  cases: readonly (CaseIdentity & Pick<CaseRecord, 'state' | 'openedAt' | 'deadline'>)[],
): Promise<CaseRecord[]> => insertRows<'cases', CaseRecord>(db, 'cases', cases, sql`returning *`);

export const saveCases = (db: Db, cases: readonly CaseRecord[]): Promise<void> => updateRows(db, 'cases', cases);

/** Frees the case's entry in the unique index of unanswered cases, ahead of the decision that is about to be saved. */
export async function markCaseAnswered(db: Db, id: string): Promise<void> {
  await db.updateTable('cases').set({ answered: true }).where('id', '=', id).execute();
}

/** Clears `stale`, and returns the case with the current time on the database's clock. */
export async function markCaseSeen(db: Db, id: string): Promise<{ caseRecord: CaseRecord; now: Date }> {
  const row = await db
    .updateTable('cases')
    .set({ stale: false })
    .where('id', '=', id)
    .returningAll()
    .returning(sql<Date>`clock_timestamp()`.as('now'))
    .executeTakeFirst();
  if (!row) throw createCaseNotFoundError(id);
  const { now, ...caseRecord } = row;
  return { caseRecord, now };
}

/** For each case: whether its totals equal those of its holds, and whether its holds have payers only if it is settled. */
export async function compareCasesWithHolds(db: Db) {
  const { rows } = await sql<{ id: string; totalsMatch: boolean; payersMatch: boolean }>`
    select c.id,
      (c.calls, c.held, c.claim) = (count(h.id), coalesce(sum(h.held), 0), coalesce(sum(h.claim), 0)) as totals_match,
      count(h.payers) = case when c.state = 'settled' then count(h.id) else 0 end as payers_match
    from cases c left join holds h on h.case_id = c.id and not h.released group by c.id`.execute(db);
  return rows;
}

export interface NewCaseStep {
  caseId: string;
  step: CaseStep;
  actor: string;
  onBehalfOf?: string;
  /** From `getDecisionKey`. A second step with the same key in the same case is ignored. */
  decisionId?: string;
  revision?: number;
  amount?: Money | null;
  reason?: string | null;
}

export async function insertCaseSteps(db: Db, steps: readonly NewCaseStep[]): Promise<void> {
  const defaults = { onBehalfOf: null, decisionId: null, revision: null, amount: null, reason: null };
  const rows = steps.map((step) => ({ ...defaults, ...step }));
  await insertRows(db, 'caseSteps', rows, sql`on conflict (case_id, decision_id) do nothing`);
}

/** The check for a repeated decision: finds the step recorded under `id` for one of `parties`, or by `actor` for any party. */
export function findRecordedDecision(
  db: Db,
  caseId: string,
  id: string,
  author: { parties: readonly string[] } | { actor: string },
) {
  const isMatch =
    'parties' in author
      ? sql<boolean>`decision_id = any(${author.parties.map((party) => getDecisionKey(party, id))}::text[])`
      : sql<boolean>`actor = ${author.actor} and decision_id::json ->> 1 = ${id}`;
  return db
    .selectFrom('caseSteps')
    .select(['step', 'onBehalfOf'])
    .where('caseId', '=', caseId)
    .where(isMatch)
    .executeTakeFirst();
}

/** Returns the id of the case that a contest request opened or added to. */
export async function findContestCaseId(db: Db, contestKey: string): Promise<string | undefined> {
  const step = await db
    .selectFrom('caseSteps')
    .select('caseId')
    .where('step', '=', 'contested')
    .where('decisionId', '=', contestKey)
    .executeTakeFirst();
  return step?.caseId;
}

export const findLastCaseStep = (db: Db, caseId: string) =>
  db
    .selectFrom('caseSteps')
    .select(['step', 'reason'])
    .where('caseId', '=', caseId)
    .orderBy('id', 'desc')
    .limit(1)
    .executeTakeFirst();
