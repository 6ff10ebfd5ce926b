import { sql } from 'kysely';
import type { Day } from '../../common/time.js';
import type { Db, Trx } from '../../database/connection.js';
import type { KeysetRange } from '../../database/keyset.js';
import type { BaselineReset } from './learning.js';
import type { SeriesLabels } from './series.js';
import type { SiteBaseline } from './site-baseline.js';
import type { SiteDay } from './site-days.js';

export interface StoredReset extends BaselineReset {
  actor: string;
  at: string;
}

export interface StoredSeries {
  id: string;
  labels: SeriesLabels;
  resets: StoredReset[];
}

const selectSeries = (db: Db) => db.selectFrom('series').select(['id', 'labels', 'resets']).$castTo<StoredSeries>();

export const findSeries = (db: Db, id: string) => selectSeries(db).where('id', '=', id).executeTakeFirst();

/** Lists the series of calls that have no finer series and have an observation, by principal, service and name. */
export function listFinestSeries(db: Db, principal: string | undefined, { limit, after }: KeysetRange<string>) {
  const getSortKey = (table: string) =>
    sql`(${sql.ref(`${table}.principal`)}, ${sql.ref(`${table}.labels`)} ->> 'service',
      coalesce(${sql.ref(`${table}.labels`)} ->> 'name', ''), ${sql.ref(`${table}.id`)})`;
  return selectSeries(db)
    .where(sql<boolean>`labels ->> 'measure' in ('input', 'growth')`)
    .where(sql<boolean>`not exists (
      select from series child where child.root_id = series.root_id and starts_with(child.id, series.id || '-'))`)
    .where(
      sql<boolean>`exists (select from series_days where series_id = series.id and json_array_length(versions) > 0)`,
    )
    .$if(principal !== undefined, (query) => query.where('principal', '=', principal ?? ''))
    .$if(after !== undefined, (query) =>
      query.where(sql<boolean>`exists (
        select from series last where last.id = ${after} and ${getSortKey('series')} > ${getSortKey('last')})`),
    )
    .orderBy(getSortKey('series'))
    .limit(limit)
    .execute();
}

/** Returns up to `dayCount` of each series' latest days that have observations, oldest first. */
export async function findLatestSiteDays(db: Db, seriesIds: readonly string[], dayCount: number) {
  const { rows } = await sql<SiteDay>`
    select d.series_id, d.day, d.versions, d.evaluations from unnest(${seriesIds}::text[]) as s(id), lateral (
      select * from series_days where series_id = s.id and json_array_length(versions) > 0
      order by day desc limit ${dayCount}
    ) d order by d.day`.execute(db);
  return Map.groupBy(rows, (row) => row.seriesId);
}

export async function findBaselineVersions(db: Db, ids: readonly string[]): Promise<Map<string, SiteBaseline>> {
  if (ids.length === 0) return new Map();
  const isRequested = sql<boolean>`id = any(${[...new Set(ids)]}::text[])`;
  const rows = await db.selectFrom('seriesBaselines').selectAll().where(isRequested).execute();
  return new Map(rows.map((row) => [row.id, row]));
}

export const listBaselineVersions = (db: Db, seriesId: string, limit: number): Promise<SiteBaseline[]> =>
  db
    .selectFrom('seriesBaselines')
    .selectAll()
    .where('seriesId', '=', seriesId)
    .orderBy('lastDay', 'desc')
    .orderBy('id')
    .limit(limit)
    .execute();

/** Adds `reset` to a series and its descendants, unless they have an equal one. Returns them, with its day. */
export async function insertReset(trx: Trx, seriesId: string, rootId: string, reset: StoredReset) {
  const { fromDay, minExpected } = reset;
  const { rows } = await sql<{ seriesId: string; day: Day }>`
    update series set resets = resets || ${JSON.stringify([reset])}::jsonb
    where root_id = ${rootId} and starts_with(id, ${seriesId})
      and not resets @> ${JSON.stringify([{ fromDay, minExpected }])}::jsonb
    returning id as series_id, ${fromDay}::date as day`.execute(trx);
  return rows;
}
