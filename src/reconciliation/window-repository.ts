import { sql } from 'kysely';
import type { Period } from '../common/time.js';
import { toArrayLiteral } from '../database/bulk.js';
import type { Db, Trx } from '../database/connection.js';
import type { WindowResult } from '../database/tables.js';
import type { DriftObservation } from '../gate/observations.js';
import type { Settings } from '../settings/settings-schema.js';
import { ENCODED_BYTES_PER_SPAN, MIN_TRACE_WEIGHT } from '../traces/span-codec.js';
import { MAX_SPANS_IN_TRACE } from './limits.js';
import type { PendingRow } from './types.js';

export interface CreateWindowsOptions {
  /** Also include traces that may still receive spans. */
  everything: boolean;
  /** Excludes traces that first became pending after this time, so that a run ends however fast spans arrive. */
  pendingBy: string;
  settings: Settings['reconcile'];
}

/** The current time on the clock that dates pending rows, with its full precision. */
export async function findDatabaseTime(db: Db): Promise<string> {
  const { rows } = await sql<{ now: string }>`select to_json(clock_timestamp()) as now`.execute(db);
  return (rows[0] as (typeof rows)[number]).now;
}

/**
 * Groups the pending traces that are ready, and in no window yet, into windows in time order. The caller holds
 * `lockWindowCreation`. `getRowWeight` and `check` apply the same rule in memory.
 */
export async function insertWindows(
  trx: Trx,
  { everything, pendingBy, settings }: CreateWindowsOptions,
): Promise<void> {
  const isComplete = sql`
    bool_or(pack is null)
    or max(received_at) <= now() - make_interval(secs => ${settings.quietSeconds})
    or min(received_at) <= now() - make_interval(secs => ${settings.pendingSeconds})`;
  await sql`
    with taken as (select unnest(pending_ids) as id from windows where posted_at is null),
    ready as (
      select trace_id, min(start_us) as start_us, sum(spans) as spans, array_agg(id) as ids,
        sum(case when spans = 0 and pack is not null then 0
          else greatest(spans, octet_length(pack) / ${sql.lit(ENCODED_BYTES_PER_SPAN)}, ${sql.lit(MIN_TRACE_WEIGHT)}) end) as weight
      -- A full join rules out a nested loop, which Postgres would choose because it estimates 10 ids per array.
      from pending full join (select id, true as busy from taken) t using (id)
      group by trace_id
      having not bool_or(busy is not null) and (min(received_at) <= ${pendingBy}::timestamptz or bool_or(is_follow_up))
        and (${everything} or ${isComplete})
    ),
    -- The rest of a huge trace waits for a later window, so that no window has to read all of it at once.
    bounded as (
      select trace_id, start_us, spans, ids, weight from ready where spans <= ${sql.lit(MAX_SPANS_IN_TRACE)}
      union all
      select trace_id, start_us, part.spans, part.ids, weight from ready, lateral (
        select sum(spans) as spans, array_agg(id) as ids
        from (
          select id, spans, sum(spans) over (order by id) - spans as preceding_spans
          from pending where pending.trace_id = ready.trace_id
        ) p where preceding_spans < ${sql.lit(MAX_SPANS_IN_TRACE)}
      ) part where ready.spans > ${sql.lit(MAX_SPANS_IN_TRACE)}
    ),
    weighted as (
      select trace_id, start_us, spans, ids,
        weight + coalesce((
          select greatest(t.spans, octet_length(t.pack) / ${sql.lit(ENCODED_BYTES_PER_SPAN)}) from traces t
          where t.trace_id = bounded.trace_id), 0) as weight
      from bounded
    ),
    numbered as (
      select start_us, spans, ids,
        ((sum(weight) over (order by start_us, trace_id))::bigint - weight) / ${settings.windowSpans}::bigint as number
      from weighted
    )
    insert into windows (from_us, to_us, traces, spans, pending_ids)
    select min(start_us), max(start_us), count(*) filter (where n = 1), sum(spans) filter (where n = 1), array_agg(id)
    from numbered, unnest(ids) with ordinality as p(id, n)
    group by number order by number`.execute(trx);
}

export function listUnpostedWindows(db: Db, limit: number, excludedIds: readonly number[] = []) {
  return db
    .selectFrom('windows')
    .select(['id', 'fromUs', 'toUs', 'traces', 'spans'])
    .where('postedAt', 'is', null)
    .where(sql<boolean>`id <> all(${toArrayLiteral(excludedIds)}::bigint[])`)
    .orderBy('fromUs')
    .orderBy('id')
    .limit(limit)
    .execute();
}

const selectWindowState = (db: Db, id: number) =>
  db.selectFrom('windows').select(['traces', 'spans', 'findings', 'result']).where('id', '=', id);

export const findWindow = (db: Db, id: number) => selectWindowState(db, id).executeTakeFirstOrThrow();

/** Serializes attempts: one that timed out may still be running concurrently with its retry. */
export const lockWindow = (trx: Trx, id: number) => selectWindowState(trx, id).forUpdate().executeTakeFirstOrThrow();

const isInWindow = (id: number) => sql`id = any((select pending_ids from windows where id = ${id})::bigint[])`;

export async function findWindowRows(db: Db, id: number): Promise<Required<PendingRow>[]> {
  const { rows } = await sql<Required<PendingRow>>`
    select id, trace_id, spans as span_count, pack as encoded_spans from pending where ${isInWindow(id)}`.execute(db);
  return rows;
}

export async function findWindowRowIds(db: Db, id: number): Promise<number[]> {
  const { rows } = await sql<{ id: number }>`select unnest(pending_ids) as id from windows where id = ${id}`.execute(
    db,
  );
  return rows.map((row) => row.id);
}

export async function markWindowGated(
  trx: Trx,
  id: number,
  findingCount: number,
  observations: DriftObservation[],
): Promise<void> {
  const driftObservations = observations.length > 0 ? JSON.stringify(observations) : null;
  await trx.updateTable('windows').set({ findings: findingCount, driftObservations }).where('id', '=', id).execute();
}

/** The first posted windows whose drift observations have not been applied. */
export async function listDriftObservations(trx: Trx, limit: number) {
  const rows = await trx
    .selectFrom('windows')
    .select(['id', 'driftObservations'])
    .where('driftObservations', 'is not', null)
    .where('postedAt', 'is not', null)
    .orderBy('fromUs')
    .limit(limit)
    .execute();
  return rows.map(({ id, driftObservations }) => ({ id, observations: driftObservations as DriftObservation[] }));
}

export async function clearDriftObservations(trx: Trx, ids: number[]): Promise<void> {
  await trx.updateTable('windows').set({ driftObservations: null }).where('id', 'in', ids).execute();
}

export async function markWindowFailed(db: Db, id: number): Promise<void> {
  await db.updateTable('windows').set({ failedAt: sql`now()` }).where('id', '=', id).execute();
}

export async function markWindowPosted(
  trx: Trx,
  id: number,
  result: WindowResult,
  bookedIn: Record<Period, Period> = {},
) {
  await trx
    .updateTable('windows')
    .set({ postedAt: sql`now()`, pendingIds: null, bookedIn: JSON.stringify(bookedIn), result: JSON.stringify(result) })
    .where('id', '=', id)
    .execute();
}

/** Inserts two windows that each have half of a window's traces, and inherit its gate state. */
export async function insertWindowHalves(trx: Trx, id: number, findingCount: number | null): Promise<void> {
  await sql`
    insert into windows (from_us, to_us, traces, spans, pending_ids, findings)
    select min(start_us), max(start_us), count(distinct trace_id), sum(spans), array_agg(id), ${findingCount}::integer
    from (select *, dense_rank() over (order by trace_id) % 2 as half from pending where ${isInWindow(id)}) p
    group by half`.execute(trx);
}

/** Posted and total span counts of the windows that are unposted or were posted at or after `since`. */
export function findWindowProgress(db: Db, since: Date) {
  return db
    .selectFrom('windows')
    .select([
      sql<number>`coalesce(sum(spans) filter (where posted_at is not null), 0)`.as('done'),
      sql<number>`coalesce(sum(spans), 0)`.as('total'),
    ])
    .where((eb) => eb.or([eb('postedAt', 'is', null), eb('postedAt', '>=', since)]))
    .executeTakeFirstOrThrow();
}
