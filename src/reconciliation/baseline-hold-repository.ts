import { sql } from 'kysely';
import type { Money } from '../common/money.js';
import type { Day } from '../common/time.js';
import type { Db } from '../database/connection.js';

const HOLDS_PER_PAGE = 2000;

const selectHeldCalls = (db: Db) =>
  db
    .selectFrom('holds as h')
    .innerJoin('traces as t', 't.traceId', 'h.traceId')
    .select(['h.id', 'h.traceId', 'h.spanId', 'h.principal', 'h.held', 't.record'])
    .where('h.released', '=', false);

/** An unreleased hold, with its trace's encoded record. */
export interface HeldCall {
  id: number;
  traceId: string;
  spanId: string;
  principal: string;
  held: Money;
  record: string;
}

export const listLatestHeldCalls = (db: Db, caseId: string, limit: number): Promise<HeldCall[]> =>
  selectHeldCalls(db).where('h.caseId', '=', caseId).orderBy('t.startUs', 'desc').limit(limit).execute();

/** Yields the undecided holds, in open periods from `fromDay`, of `principal`'s calls in traces that have `seriesId`. */
export async function* scanUndecidedCalls(db: Db, principal: string, seriesId: string, fromDay: Day) {
  for (let afterId = 0; ;) {
    const page: HeldCall[] = await selectHeldCalls(db)
      .innerJoin('cases as c', 'c.id', 'h.caseId')
      .where(sql<boolean>`c.outcome is null and c.kind <> 'contest' and c.period not in (select period from periods)`)
      .where(sql<boolean>`h.principal = ${principal} and t.day >= ${fromDay} and strpos(t.record, ${seriesId}) > 0`)
      .where('h.id', '>', afterId)
      .orderBy('h.id')
      .limit(HOLDS_PER_PAGE)
      .execute();
    yield* page;
    const last = page[HOLDS_PER_PAGE - 1];
    if (!last) return;
    afterId = last.id;
  }
}
