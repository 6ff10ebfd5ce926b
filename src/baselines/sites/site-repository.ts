import { sql } from 'kysely';
import type { Day } from '../../common/time.js';
import { buildUpsertAssignments, insertRows, toRecordset } from '../../database/bulk.js';
import type { Db, Trx } from '../../database/connection.js';
import type { BaselineReset, Checkpoint, LearningState, SeriesHistory } from './learning.js';
import { getRootSeriesId, type Series, SeriesRegistry } from './series.js';
import type { SiteBaseline } from './site-baseline.js';
import { applySiteDayChanges, getSiteDayKey, type SiteDay, type SiteDayChange } from './site-days.js';

// Every function here that writes requires the ledger lock.

export async function findSeriesRegistry(db: Db, principals: ReadonlySet<string>): Promise<SeriesRegistry> {
  if (principals.size === 0) return new SeriesRegistry([]);
  const isRequested = sql<boolean>`principal = any(${[...principals]}::text[])`;
  return new SeriesRegistry(await db.selectFrom('series').select(['id', 'principal']).where(isRequested).execute());
}

export async function insertSeries(trx: Trx, series: readonly Series[]): Promise<void> {
  const rows = series.map(({ id, labels }) => ({
    id,
    rootId: getRootSeriesId(id),
    principal: labels.principal,
    labels,
  }));
  await insertRows(trx, 'series', rows, sql`on conflict (id) do nothing`);
}

export async function insertSiteBaselines(db: Db, baselines: readonly SiteBaseline[]): Promise<void> {
  await insertRows(db, 'seriesBaselines', baselines, sql`on conflict (id) do nothing`);
}

interface HistoryRow {
  seriesId: string;
  resets: BaselineReset[];
  day: Day | null;
  horizon: Day;
  state: LearningState;
  days: SiteDay[] | null;
}

/** Loads each series from its last checkpoint that does not depend on its day in `firstDays` or a later one. */
export async function findSeriesHistories(db: Db, firstDays: ReadonlyMap<string, Day>) {
  const histories = new Map<string, SeriesHistory>();
  if (firstDays.size === 0) return histories;
  const requests = Array.from(firstDays, ([seriesId, day]) => ({ seriesId, day }));
  const { rows } = await sql<HistoryRow>`
    select r.series_id, s.resets, c.day, c.horizon, c.state, (
      select json_agg(json_build_object(
        'seriesId', d.series_id, 'day', d.day, 'versions', d.versions, 'evaluations', d.evaluations) order by d.day)
      from series_days d where d.series_id = r.series_id and d.day > coalesce(c.day, '-infinity')) as days
    from ${toRecordset('seriesDays', requests)} join series s on s.id = r.series_id
    left join lateral (
      select day, horizon, state from series_days d
      where d.series_id = r.series_id and d.day < r.day and d.horizon < r.day order by d.day desc limit 1
    ) c on true`.execute(db);
  for (const { seriesId, resets, day, horizon, state, days } of rows) {
    histories.set(seriesId, {
      seriesId,
      resets,
      checkpoint: day ? { day, horizon, state } : undefined,
      days: days ?? [],
    });
  }
  return histories;
}

export async function upsertSiteDays(trx: Trx, days: readonly SiteDay[]): Promise<void> {
  const assignments = buildUpsertAssignments(['versions', 'evaluations']);
  await insertRows(trx, 'seriesDays', days, sql`on conflict (series_id, day) do update set ${assignments}`);
}

/** Drops the checkpoints that depend on these days, and queues their series for review. */
export async function invalidateSeries(trx: Trx, days: readonly { seriesId: string; day: Day }[]): Promise<void> {
  const changed = sql`select series_id, min(day) as day from ${toRecordset('seriesDays', days)} group by series_id`;
  await sql`
    with changed as (${changed}),
    dropped as (
      update series_days d set horizon = null, state = null from changed c
      where d.series_id = c.series_id and d.horizon >= c.day
    )
    update series root set review_from = c.day
    from (select s.root_id, min(c.day) as day from changed c join series s on s.id = c.series_id group by s.root_id) c
    where root.id = c.root_id and (root.review_from is null or root.review_from > c.day)`.execute(trx);
}

export async function addSiteDayChanges(trx: Trx, changes: readonly SiteDayChange[]): Promise<void> {
  if (changes.length === 0) return;
  const keys = changes.map(({ seriesId, day }) => ({ seriesId, day }));
  const { rows } = await sql<SiteDay>`
    select series_id, day, d.versions, d.evaluations
    from ${toRecordset('seriesDays', keys)} join series_days d using (series_id, day)`.execute(trx);
  const days = new Map(rows.map((row) => [getSiteDayKey(row), row]));
  applySiteDayChanges(days, changes);
  await upsertSiteDays(trx, [...days.values()]);
  await invalidateSeries(trx, keys);
}

export async function listRootsToReview(db: Db): Promise<string[]> {
  const rows = await db.selectFrom('series').select('id').where('reviewFrom', 'is not', null).orderBy('id').execute();
  return rows.map((row) => row.id);
}

/** Dequeues these roots. Returns each of their series, with the first day that changed under its root. */
export async function takeSeriesToReview(trx: Trx, rootIds: readonly string[]): Promise<Map<string, Day>> {
  const { rows } = await sql<{ id: string; reviewFrom: Day }>`
    with queued as (select id, review_from from series where id = any(${rootIds}::text[]) and review_from is not null),
    dequeued as (update series set review_from = null where id in (select id from queued))
    select s.id, q.review_from from queued q join series s on s.root_id = q.id`.execute(trx);
  return new Map(rows.map(({ id, reviewFrom }) => [id, reviewFrom]));
}

export async function saveCheckpoints(trx: Trx, checkpoints: readonly (Checkpoint & { seriesId: string })[]) {
  if (checkpoints.length === 0) return;
  await sql`
    update series_days d set horizon = r.horizon, state = r.state from ${toRecordset('seriesDays', checkpoints)}
    where d.series_id = r.series_id and d.day = r.day`.execute(trx);
}
