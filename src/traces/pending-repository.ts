import { type RawBuilder, sql } from 'kysely';
import { toArrayLiteral, toTextColumn } from '../database/bulk.js';
import type { Db, Trx } from '../database/connection.js';
import { buildCountInsert } from './count-repository.js';
import type { EncodedTrace } from './span-codec.js';

/** Held while traces are assigned to windows, so that no trace is in two unposted windows. */
export async function lockWindowCreation(trx: Trx): Promise<void> {
  await sql`select pg_advisory_xact_lock(hashtext('spanledger cut'))`.execute(trx);
}

/** Inserts encoded spans as pending rows, and records which of their response keys were reported before. */
export async function insertPendingSpans(db: Db, traces: readonly EncodedTrace[], receivedAt?: string): Promise<void> {
  if (traces.length === 0) return;
  // Keys are inserted in sorted order, so that two batches with common keys cannot deadlock.
  await sql`
    with batch as (select ${toArrayLiteral(traces.map((trace) => trace.traceId))}::uuid[] as trace_ids),
    reported as (
      select key, trace_id from unnest(
        ${toArrayLiteral(traces.flatMap((trace) => trace.responseKeys))}::bigint[],
        ${toArrayLiteral(traces.flatMap((trace, index) => trace.responseKeys.map(() => index + 1)))}::integer[]
      ) as r(key, n) join unnest((select trace_ids from batch)) with ordinality as t(trace_id, n) using (n)
    ),
    new as (insert into responses select * from reported order by key on conflict do nothing returning key, trace_id),
    repeated as (insert into repeated_responses (key, trace_id) select * from reported except select * from new),
    counted as (${buildCountInsert(traces)})
    insert into pending (received_at, trace_id, start_us, spans, pack)
    select coalesce(${receivedAt ?? null}::timestamptz, now()), * from rows from (
      unnest((select trace_ids from batch)),
      unnest(${toArrayLiteral(traces.map((trace) => trace.startUs))}::bigint[]),
      unnest(${toArrayLiteral(traces.map((trace) => trace.spanCount))}::integer[]),
      ${toTextColumn(traces.map((trace) => trace.encodedSpans))}
    )`.execute(db);
}

/** Queues the stored traces that match `condition` for reprocessing by the next run. Returns their count. */
export async function markForReprocessing(db: Db, condition: RawBuilder<boolean>): Promise<number> {
  const { numAffectedRows } = await sql`
    insert into pending (trace_id, start_us, spans)
    select trace_id, start_us, 0 from traces where ${condition}`.execute(db);
  return Number(numAffectedRows ?? 0);
}

const SHRINK_ABOVE_BYTES = 16 * 2 ** 20;
const LOCK_NOT_AVAILABLE = '55P03';

/**
 * A drained backlog leaves the table large and nearly empty, and window creation would keep scanning all of it. A plain
 * vacuum does not reliably release that space, so this rewrites the remaining rows, which blocks ingest briefly. Unlike
 * `vacuum full`, `cluster` can run in a transaction, so its lock timeout is not session state.
 */
export async function shrinkPending(db: Db): Promise<void> {
  const { rows } = await sql<{ due: boolean }>`
    select case when bytes > ${SHRINK_ABOVE_BYTES} then (
      select coalesce(sum(100 + coalesce(pg_column_size(pack), 0)), 0) from pending) < bytes / 16 end as due
    from pg_table_size('pending') as bytes`.execute(db);
  if (!rows[0]?.due) return;
  try {
    await db.transaction().execute(async (trx) => {
      // Long enough for autovacuum to yield. Behind a backup it times out, and the next run retries.
      await sql`set local lock_timeout = '1500ms'`.execute(trx);
      await sql`cluster pending using pending_pkey`.execute(trx);
    });
  } catch (error) {
    if ((error as { code?: string }).code !== LOCK_NOT_AVAILABLE) throw error;
  }
}

/** Throws unless a pending row can be inserted. The insert is rolled back. */
export async function probePendingInsert(db: Db): Promise<void> {
  const trx = await db.startTransaction().execute();
  try {
    await sql`insert into pending (trace_id, start_us, spans) values (gen_random_uuid(), 0, 0)`.execute(trx);
  } finally {
    await trx.rollback().execute();
  }
}

export async function findBacklog(db: Db): Promise<{ packs: number; spans: number; oldest: Date | null }> {
  return db
    .selectFrom('pending')
    .select([
      sql<number>`count(*)`.as('packs'),
      sql<number>`coalesce(sum(spans), 0)`.as('spans'),
      sql<Date | null>`min(received_at)`.as('oldest'),
    ])
    .executeTakeFirstOrThrow();
}
