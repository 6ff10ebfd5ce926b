import { sql } from 'kysely';
import { MAX_SPANS_PER_RESPONSE } from '../calls/merging/replays.js';
import { isTraceIn, toArrayLiteral } from '../database/bulk.js';
import type { Db, Trx } from '../database/connection.js';

/** The id range of the queued reports of responses that were reported before. `firstId` is null if there are none. */
export async function findRepeatedResponseRange(db: Db): Promise<{ firstId: number | null; lastId: number }> {
  const { rows } = await sql<{ firstId: number | null; lastId: number }>`
    select min(id) as first_id, max(id) as last_id from repeated_responses`.execute(db);
  return rows[0] as (typeof rows)[number];
}

/**
 * Dequeues the repeated reports with ids in the half-open range. Returns the responses that several traces share, each
 * with the earliest `receivedAt` of the range.
 */
export async function takeRepeatedResponses(trx: Trx, fromId: number, untilId: number) {
  // Once a key has more than MAX_SPANS_PER_RESPONSE traces, each of them has enough duplicates to detect that its id
  // is reused, and later traces need none.
  const { rows } = await sql<{ key: number; traceIds: string[]; receivedAt: string }>`
    with taken as (delete from repeated_responses where id >= ${fromId} and id < ${untilId} returning *)
    select r.key, (r.trace_id || r.others || t.trace_ids)::text[] as trace_ids,
      (select to_json(min(received_at)) from taken) as received_at
    from responses r join (select key, array_agg(trace_id) as trace_ids from taken group by key) t using (key)
    where (r.others is not null or r.trace_id <> any(t.trace_ids))
      and coalesce(cardinality(r.others), 0) < ${sql.lit(MAX_SPANS_PER_RESPONSE)}`.execute(trx);
  return rows;
}

/** Replaces the traces that later reports of each response are compared with. */
export async function saveResponseTraces(trx: Trx, responses: readonly { key: number; traceIds: string[] }[]) {
  const rows = responses.filter(({ traceIds }) => traceIds.length > 0);
  await sql`
    update responses r set trace_id = (t.trace_ids::uuid[])[1], others = (t.trace_ids::uuid[])[2:]
    from rows from (
      unnest(${toArrayLiteral(rows.map(({ key }) => key))}::bigint[]),
      string_to_table(${rows.map(({ traceIds }) => toArrayLiteral(traceIds)).join(';')}, ';')
    ) as t(key, trace_ids)
    where r.key = t.key`.execute(trx);
}

/** All posted, pending and dead-lettered spans of these traces. One statement, so a concurrent posting hides none. */
export async function findAllEncodedSpans(db: Db, traceIds: readonly string[]) {
  const { rows } = await sql<{ traceId: string; encodedSpans: string }>`
    select trace_id, pack as encoded_spans from (
      select trace_id, pack from traces
      union all select trace_id, pack from pending
      union all select case when pack is not null then trace_id::uuid end, pack from set_aside
    ) packs where pack <> '' and ${isTraceIn('traceId', traceIds)}`.execute(db);
  return rows;
}
