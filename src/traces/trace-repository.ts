import { type RawBuilder, sql } from 'kysely';
import type { Day } from '../common/time.js';
import { isTraceIn, toArrayLiteral, toTextColumn } from '../database/bulk.js';
import type { Db, Trx } from '../database/connection.js';

export const findTraces = (db: Db, traceIds: readonly string[]) =>
  db.selectFrom('traces').selectAll().where(isTraceIn('traceId', traceIds)).execute();

export const findTraceRecords = (db: Db, traceIds: readonly string[]) =>
  db.selectFrom('traces').select(['traceId', 'record']).where(isTraceIn('traceId', traceIds)).execute();

export type StoredTrace = Awaited<ReturnType<typeof findTraces>>[number];

export interface TraceRevision {
  traceId: string;
  startUs: number;
  day: Day;
  lastDay: Day;
  spanCount: number;
  /** All encoded spans of the trace, or the id of the pending row that contains exactly those. */
  encodedSpans: string | number;
  record: string;
}

/**
 * Saves a window's traces, archives the records that they replace, and deletes the pending rows that the window read.
 */
export async function saveTraces(
  trx: Trx,
  window: { id: number; settingsVersion: number },
  traces: readonly TraceRevision[],
  replacedIds: readonly string[],
): Promise<void> {
  if (replacedIds.length > 0) {
    await sql`
      insert into earlier_records select trace_id, revision, window_id, record from traces
      where ${isTraceIn('traceId', replacedIds)}`.execute(trx);
  }
  const toColumn = (getField: (trace: TraceRevision) => string | number) => toArrayLiteral(traces.map(getField));
  const onConflict = sql`
    on conflict (trace_id) do update set revision = traces.revision + 1, start_us = excluded.start_us,
      window_id = excluded.window_id, day = excluded.day, last_day = excluded.last_day, spans = excluded.spans,
      pack = excluded.pack, record = excluded.record`;
  await sql`
    with cleared as (
      delete from pending where id = any((select pending_ids from windows where id = ${window.id})::bigint[])
      returning id, pack
    )
    insert into traces (trace_id, start_us, window_id, day, last_day, revision, settings_version, spans, pack, record)
    select trace_id, start_us, ${window.id}, day, last_day, 1, ${window.settingsVersion}, spans,
      coalesce(t.pack, cleared.pack), record
    from rows from (
      unnest(${toColumn((trace) => trace.traceId)}::uuid[]),
      unnest(${toColumn((trace) => trace.startUs)}::bigint[]),
      unnest(${toColumn((trace) => trace.day)}::date[]),
      unnest(${toColumn((trace) => trace.lastDay)}::date[]),
      unnest(${toColumn((trace) => trace.spanCount)}::integer[]),
      unnest(${toColumn(({ encodedSpans }) => (typeof encodedSpans === 'number' ? encodedSpans : 0))}::bigint[]),
      ${toTextColumn(traces.map(({ encodedSpans }) => (typeof encodedSpans === 'number' ? '' : encodedSpans)))},
      ${toTextColumn(traces.map((trace) => trace.record))}
    ) as t(trace_id, start_us, day, last_day, spans, pending_id, pack, record)
    left join cleared on cleared.id = t.pending_id
    ${replacedIds.length > 0 ? onConflict : sql``}`.execute(trx);
}

export interface TraceFilter {
  /** Traces with a span that started on or after `from`, and one before `until`. */
  from?: Day | undefined;
  until?: Day | undefined;
  /**
   * Names that the record must contain: principals, services, models or rate ids. A prefilter: callers must still
   * filter the calls.
   */
  mentions?: readonly string[];
  /** A prefilter like `mentions`, for ids of letters, digits and hyphens: the record must contain one of them. */
  containsAny?: readonly string[];
  traceId?: string | undefined;
}

/** With more ids than this, searching a record for each is slower than decoding it. */
const MAX_PREFILTER_IDS = 16;

export function buildTraceCondition(filter: TraceFilter): RawBuilder<boolean> {
  const { from, until, mentions = [], containsAny, traceId } = filter;
  const conditions = [
    sql`true`,
    ...(from ? [sql`last_day >= ${from}`] : []),
    ...(until ? [sql`day < ${until}`] : []),
    ...(traceId ? [sql`trace_id = ${traceId}`] : []),
    ...(containsAny && containsAny.length <= MAX_PREFILTER_IDS
      ? [sql`record like any(${containsAny.map((id) => `%${id}%`)}::text[])`]
      : []),
    ...mentions.map((name) => sql`strpos(record, ${JSON.stringify(name)}) > 0`),
  ];
  return sql<boolean>`${sql.join(conditions, sql` and `)}`;
}

export type TraceCursor = Pick<StoredTrace, 'lastDay' | 'day' | 'traceId'>;

/** Yields pages of stored records in a stable order. Run it in a snapshot if the pages must be consistent. */
export async function* scanRecords(db: Db, filter: TraceFilter, after?: TraceCursor, pageSize = 2000) {
  for (let cursor = after; ;) {
    const afterCursor = cursor
      ? sql<boolean>`(last_day, day, trace_id) > (${cursor.lastDay}, ${cursor.day}, ${cursor.traceId})`
      : sql<boolean>`true`;
    const page = await db
      .selectFrom('traces')
      .select(['traceId', 'day', 'lastDay', 'revision', 'windowId', 'spans', 'record'])
      .where(buildTraceCondition(filter))
      .where(afterCursor)
      .orderBy('lastDay')
      .orderBy('day')
      .orderBy('traceId')
      .limit(pageSize)
      .execute();
    if (page.length > 0) yield page;
    if (page.length < pageSize) return;
    cursor = page.at(-1);
  }
}
