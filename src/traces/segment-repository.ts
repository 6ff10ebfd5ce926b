import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import type { Day, Period } from '../common/time.js';
import { toArrayLiteral, toTextColumn } from '../database/bulk.js';
import type { Db } from '../database/connection.js';
import type { EncodedSegment } from './segment-codec.js';

export async function insertSegments(db: Db, windowId: number, segments: readonly EncodedSegment[]): Promise<void> {
  if (segments.length === 0) return;
  // Random, so that a process never confuses a cached segment with one of a restored database.
  const rows = segments.map((segment) => ({ ...segment, id: randomUUID() }));
  const columns = rows.flatMap(({ id, columns }) => [...columns].map(([name, data]) => ({ id, name, data })));
  await sql`
    with segments as (
      insert into spend_segments (window_id, id, day, call_count)
      select ${windowId}, * from unnest(
        ${toArrayLiteral(rows.map((row) => row.id))}::uuid[], ${toArrayLiteral(rows.map((row) => row.day))}::date[],
        ${toArrayLiteral(rows.map((row) => row.callCount))}::integer[])
    )
    insert into spend_columns (segment_id, name, data) select * from rows from (
      unnest(${toArrayLiteral(columns.map((column) => column.id))}::uuid[]),
      unnest(${columns.map((column) => column.name)}::text[]), ${toTextColumn(columns.map((column) => column.data))}
    )`.execute(db);
}

export interface SegmentHeader {
  id: string;
  day: Day;
  callCount: number;
}

/** Lists the segments with `from` <= `day` < `until`, in the order in which each day's were posted. */
export async function listSegments(db: Db, { from, until }: { from: Day; until: Day }): Promise<SegmentHeader[]> {
  // One JSON value, because a month has a segment for every scheduled run and the driver is slow per row.
  const { rows } = await sql<{ segments: [string, Day, number][] | null }>`
    select json_agg(json_build_array(id, day, call_count) order by day, seq) as segments
    from spend_segments where day >= ${from} and day < ${until}`.execute(db);
  return (rows[0]?.segments ?? []).map(([id, day, callCount]) => ({ id, day, callCount }));
}

/** Lists the segments of `day` in the order of posting, with the period in which each was booked. */
export async function listBookedSegments(db: Db, day: Day): Promise<(SegmentHeader & { period: Period })[]> {
  const { rows } = await sql<SegmentHeader & { period: Period }>`
    select s.id::text, s.day, s.call_count,
      coalesce(w.booked_in ->> to_char(s.day, 'YYYY-MM'), to_char(s.day, 'YYYY-MM')) as period
    from spend_segments s left join windows w on w.id = s.window_id where s.day = ${day} order by s.seq`.execute(db);
  return rows;
}

export async function findSegmentColumns(db: Db, segmentIds: readonly string[], names: readonly string[]) {
  const { rows } = await sql<{ segmentId: string; name: string; data: string }>`
    select segment_id::text, name, data from spend_columns
    where segment_id = any(${toArrayLiteral(segmentIds)}::uuid[]) and name = any(${names}::text[])`.execute(db);
  return rows;
}

/** Lists the distinct column names with a loose index scan, which reads one row per name. */
export async function listColumnNames(db: Db): Promise<string[]> {
  const { rows } = await sql<{ name: string }>`
    with recursive found as (
      select min(name) as name from spend_columns
      union all
      select (select min(name) from spend_columns where name > found.name) from found where name is not null
    ) select name from found where name is not null`.execute(db);
  return rows.map((row) => row.name);
}

/** Lists the days that have segments or daily totals. */
export async function listSegmentDays(db: Db): Promise<Day[]> {
  const { rows } = await sql<{ day: Day }>`
    select day from spend_segments union select day from usage_totals order by day`.execute(db);
  return rows.map((row) => row.day);
}

/** Returns the days that gained a segment since the last call that committed. */
export async function takeUncheckedDays(db: Db): Promise<Day[]> {
  const { rows } = await sql<{ day: Day }>`
    with checked as (
      update spend_segments set is_checked = true
      where id in (select id from spend_segments where not is_checked for update skip locked) returning day
    ) select distinct day from checked order by day`.execute(db);
  return rows.map((row) => row.day);
}
