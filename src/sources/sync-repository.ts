import { type Insertable, type Selectable, sql } from 'kysely';
import { UserError } from '../common/errors.js';
import { buildUpsertAssignments, insertRows, toArrayLiteral } from '../database/bulk.js';
import type { Db, Trx } from '../database/connection.js';
import type { Tables } from '../database/tables.js';
import type { StoredObject } from './connector.js';
import type { TimeRange } from './time-ranges.js';

export type Sync = Selectable<Tables['sourceSyncs']>;
export type SyncWindow = Selectable<Tables['sourceWindows']>;
export type ObjectRecord = StoredObject & { excludedRange: TimeRange | undefined };

const createRemovedError = () => new UserError('not_found', 'the source was removed');

/** Finds the tail run, or else the sync of `range`, that was interrupted. */
export function findUnfinishedSync(db: Db, sourceId: number, range: TimeRange | undefined): Promise<Sync | undefined> {
  return db
    .selectFrom('sourceSyncs')
    .selectAll()
    .where((where) => where.and({ sourceId, isTail: range === undefined, ...range }))
    .where('finishedAt', 'is', null)
    .executeTakeFirst();
}

export async function insertSync(trx: Trx, fields: Insertable<Tables['sourceSyncs']>, windows: TimeRange[]) {
  const sync = await trx.insertInto('sourceSyncs').values(fields).returningAll().executeTakeFirstOrThrow();
  await insertRows(
    trx,
    'sourceWindows',
    windows.map((window) => ({ syncId: sync.id, ...window })),
  );
  return sync;
}

export const getSync = (db: Db, id: number): Promise<Sync> =>
  db.selectFrom('sourceSyncs').selectAll().where('id', '=', id).executeTakeFirstOrThrow(createRemovedError);

export const getSyncWindow = (db: Db, id: number): Promise<SyncWindow> =>
  db.selectFrom('sourceWindows').selectAll().where('id', '=', id).executeTakeFirstOrThrow(createRemovedError);

export const listSyncWindows = (db: Db, syncId: number): Promise<SyncWindow[]> =>
  db.selectFrom('sourceWindows').selectAll().where('syncId', '=', syncId).orderBy('fromMs').execute();

/** Lists the syncs that are running or were interrupted, with their progress. */
export function listUnfinishedSyncs(db: Db) {
  return db
    .selectFrom('sourceSyncs as s')
    .innerJoin('sourceWindows as w', 'w.syncId', 's.id')
    .select(['s.sourceId', 's.isTail', 's.fromMs', 's.toMs'])
    .select([
      sql<number>`count(*)`.as('windowCount'),
      sql<number>`count(*) filter (where w.done)`.as('doneWindowCount'),
      sql<number>`sum(w.span_count)::bigint`.as('spanCount'),
    ])
    .where('s.finishedAt', 'is', null)
    .groupBy('s.id')
    .orderBy('s.id')
    .execute();
}

export type WindowProgress = Pick<
  SyncWindow,
  'cursor' | 'done' | 'spanCount' | 'deadLetterCount' | 'firstSpanMs' | 'problem'
>;

/** Adds the counts to the window's, and keeps its first problem. */
export async function advanceSyncWindow(trx: Trx, id: number, progress: WindowProgress): Promise<void> {
  await trx
    .updateTable('sourceWindows')
    .set({
      cursor: sql`coalesce(${progress.cursor}, cursor)`,
      done: sql`done or ${progress.done}`,
      spanCount: sql`span_count + ${progress.spanCount}`,
      deadLetterCount: sql`dead_letter_count + ${progress.deadLetterCount}`,
      firstSpanMs: sql`least(first_span_ms, ${progress.firstSpanMs})`,
      problem: sql`coalesce(problem, ${progress.problem})`,
    })
    .where('id', '=', id)
    .returning('id')
    .executeTakeFirstOrThrow(createRemovedError);
}

/** Also deletes the source's syncs that finished over a day ago. */
export async function markSyncFinished(trx: Trx, { id, sourceId }: Sync): Promise<void> {
  await trx.updateTable('sourceSyncs').set({ finishedAt: sql`now()` }).where('id', '=', id).execute();
  await trx
    .deleteFrom('sourceSyncs')
    .where('sourceId', '=', sourceId)
    .where('finishedAt', '<', sql<Date>`now() - interval '1 day'`)
    .execute();
}

export async function findObjectRecords(db: Db, sourceId: number, keys: string[]): Promise<Map<string, ObjectRecord>> {
  const rows = await db
    .selectFrom('sourceObjects')
    .selectAll()
    .where('sourceId', '=', sourceId)
    .where(sql<boolean>`key = any(${keys}::text[])`)
    .execute();
  return new Map(
    rows.map(({ key, etag, excludedFromMs: fromMs, excludedToMs: toMs }) => [
      key,
      { key, etag, excludedRange: fromMs === null || toMs === null ? undefined : { fromMs, toMs } },
    ]),
  );
}

export async function upsertObjectRecords(trx: Trx, sourceId: number, records: ObjectRecord[]): Promise<void> {
  const rows = records.map(({ key, etag, excludedRange }) => ({
    sourceId,
    key,
    etag,
    excludedFromMs: excludedRange?.fromMs ?? null,
    excludedToMs: excludedRange?.toMs ?? null,
  }));
  const assignments = buildUpsertAssignments(['etag', 'excludedFromMs', 'excludedToMs']);
  await insertRows(trx, 'sourceObjects', rows, sql`on conflict (source_id, key) do update set ${assignments}`);
}

/** Returns those of `digests` that had no receipt. */
export async function insertReceipts(trx: Trx, sourceId: number, digests: string[]): Promise<Set<string>> {
  const { rows } = await sql<{ digest: string }>`
    insert into source_receipts (source_id, digest)
    select ${sourceId}, digest from unnest(${toArrayLiteral(digests)}::uuid[]) as digest order by digest
    on conflict do nothing
    returning digest`.execute(trx);
  return new Set(rows.map(({ digest }) => digest));
}

export async function deleteReceiptsBefore(db: Db, sourceId: number, time: Date): Promise<void> {
  await db.deleteFrom('sourceReceipts').where('sourceId', '=', sourceId).where('receivedAt', '<', time).execute();
}
