import { sql } from 'kysely';
import type { Db } from '../database/connection.js';
import type { KeysetRange } from '../database/keyset.js';

// Read-only queries on one case or one party's cases.

/** Lists the unreleased holds of a case, by held amount and id in descending order. */
export function listCaseHolds(db: Db, caseId: string, { limit, after }: KeysetRange<[held: string, id: number]>) {
  let query = db.selectFrom('holds').selectAll().where('caseId', '=', caseId).where(sql<boolean>`not released`);
  if (after) query = query.where(sql<boolean>`(held, id) < (${sql.join(after)})`);
  return query.orderBy(sql`held desc, id desc`).limit(limit).execute();
}

/** Lists the latest `limit` steps of a case, oldest first. */
export async function listCaseSteps(
  db: Db,
  caseId: string,
  { limit, includeIgnoredSignals }: { limit: number; includeIgnoredSignals: boolean },
) {
  const steps = await db
    .selectFrom('caseSteps')
    .selectAll()
    .where('caseId', '=', caseId)
    .$if(!includeIgnoredSignals, (query) => query.where('step', '<>', 'signal_ignored'))
    // Comments and ignored signals are truncated first, so that a flood of them cannot displace a decision.
    .orderBy(sql`step in ('commented', 'signal_ignored'), id desc`)
    .limit(limit)
    .execute();
  return steps.sort((a, b) => a.id - b.id);
}

/** Returns the id of an undecided case that depends on a manifest signed by `respondent`. */
export async function findUndecidedSignedClaim(db: Db, respondent: string): Promise<string | undefined> {
  const row = await db
    .selectFrom('cases')
    .select('id')
    .where('respondent', '=', respondent)
    .where('outcome', 'is', null)
    .where(sql<boolean>`(reasons ->> 'signed-manifest')::bigint > 0`)
    .executeTakeFirst();
  return row?.id;
}
