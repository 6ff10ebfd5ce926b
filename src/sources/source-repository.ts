import { type Selectable, sql, type Updateable } from 'kysely';
import { UserError } from '../common/errors.js';
import type { Period } from '../common/time.js';
import { toJson } from '../database/bulk.js';
import type { Db, Trx } from '../database/connection.js';
import type { Tables } from '../database/tables.js';
import type { SourceConfig } from './source-config.js';

export type Source = Omit<Selectable<Tables['sources']>, 'config'> & { config: SourceConfig };
export type Waiver = Selectable<Tables['sourceWaivers']>;

const selectActiveSources = (db: Db) =>
  db.selectFrom('sources').selectAll().where('removedAt', 'is', null).$castTo<Source>();

export const listActiveSources = (db: Db): Promise<Source[]> => selectActiveSources(db).orderBy('name').execute();

export const getSource = (db: Db, name: string): Promise<Source> =>
  selectActiveSources(db)
    .where('name', '=', name)
    .executeTakeFirstOrThrow(() => new UserError('not_found', `There is no source named ${name}.`));

const createRemovedError = () => new UserError('not_found', 'the source was removed');

export const getSourceById = (db: Db, id: number): Promise<Source> =>
  selectActiveSources(db).where('id', '=', id).executeTakeFirstOrThrow(createRemovedError);

export const lockSource = (trx: Trx, id: number): Promise<Source> =>
  selectActiveSources(trx).where('id', '=', id).forNoKeyUpdate().executeTakeFirstOrThrow(createRemovedError);

export async function insertSource(db: Db, name: string, config: SourceConfig, createdBy: string): Promise<Source> {
  return db
    .insertInto('sources')
    .values({ name, config: toJson(config), createdBy })
    .onConflict((conflict) => conflict.doNothing())
    .returningAll()
    .$castTo<Source>()
    .executeTakeFirstOrThrow(() => new UserError('conflict', `A source named ${name} already exists.`));
}

export async function updateSource(db: Db, id: number, changes: Updateable<Tables['sources']>): Promise<void> {
  await db.updateTable('sources').set(changes).where('id', '=', id).execute();
}

/** Keeps the source's row and waivers as a record, and deletes its progress. */
export async function markSourceRemoved(trx: Trx, id: number, actor: string): Promise<void> {
  await updateSource(trx, id, { removedAt: new Date(), removedBy: actor });
  for (const table of ['sourceSyncs', 'sourceObjects', 'sourceReceipts'] as const) {
    await trx.deleteFrom(table).where('sourceId', '=', id).execute();
  }
}

export async function insertWaiver(db: Db, waiver: Omit<Waiver, 'at'>): Promise<Waiver | undefined> {
  return db
    .insertInto('sourceWaivers')
    .values(waiver)
    .onConflict((conflict) => conflict.doNothing())
    .returningAll()
    .executeTakeFirst();
}

export const listWaivers = (db: Db): Promise<Waiver[]> =>
  db.selectFrom('sourceWaivers').selectAll().orderBy('period').execute();

/** The sources that a period depends on: those that were active when it closed, or are now if it is open. */
export const listPeriodSources = (db: Db, period: Period): Promise<Source[]> => {
  const asOf = sql<Date>`coalesce((select closed_at from periods where period = ${period}), 'infinity')`;
  return db
    .selectFrom('sources')
    .selectAll()
    .where('createdAt', '<=', asOf)
    .where((where) => where.or([where('removedAt', 'is', null), where('removedAt', '>', asOf)]))
    .orderBy('name')
    .$castTo<Source>()
    .execute();
};
