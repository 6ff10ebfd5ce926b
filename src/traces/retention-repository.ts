import { sql } from 'kysely';
import type { Day } from '../common/time.js';
import { toArrayLiteral, toTextColumn } from '../database/bulk.js';
import type { Trx } from '../database/connection.js';

/** The span detail of such a trace may still be needed to decide or release the hold. */
const hasUndecidedHold = sql<boolean>`exists (
  select from holds h join cases c on c.id = h.case_id
  where h.trace_id = traces.trace_id and not h.released and c.outcome is null)`;

// With `not exists`, planner statistics from before a backlog would cause a full scan of `pending` for each trace.
const isNotPending = sql<boolean>`(select true from pending where pending.trace_id = traces.trace_id limit 1) is null`;

/** Lists traces with `from` <= `lastDay` < `before` whose current revision can be pruned, oldest first. */
export const listPrunableTraces = (trx: Trx, { from, before }: { from: Day; before: Day }, limit: number) =>
  trx
    .selectFrom('traces')
    .select(['traceId', 'lastDay', 'pack as encodedSpans'])
    .where(sql<boolean>`last_day >= ${from} and last_day < ${before} and pruned_revision < revision`)
    .where(isNotPending)
    .where(sql<boolean>`not ${hasUndecidedHold}`)
    .orderBy('lastDay')
    .limit(limit)
    .execute();

export async function savePrunedTraces(trx: Trx, traces: readonly { traceId: string; encodedSpans: string }[]) {
  await sql`
    update traces set pack = t.pack, pruned_revision = revision
    from rows from (
      unnest(${toArrayLiteral(traces.map((trace) => trace.traceId))}::uuid[]),
      ${toTextColumn(traces.map((trace) => trace.encodedSpans))}
    ) as t(trace_id, pack)
    where traces.trace_id = t.trace_id`.execute(trx);
}
