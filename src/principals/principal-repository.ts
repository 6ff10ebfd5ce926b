import { type Selectable, sql, type Updateable } from 'kysely';
import { UserError } from '../common/errors.js';
import { OPERATOR } from '../common/operator.js';
import type { Db } from '../database/connection.js';
import type { KeysetRange } from '../database/keyset.js';
import type { Tables } from '../database/tables.js';

export type PrincipalRow = Selectable<Tables['principals']>;
export type PrincipalUpdate = Updateable<Tables['principals']>;

/** A principal exists from its first span, key or setting. */
export async function ensurePrincipal(db: Db, name: string): Promise<void> {
  await db
    .insertInto('principals')
    .values({ name })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

export async function getPrincipalRow(db: Db, name: string): Promise<PrincipalRow> {
  const row = await db.selectFrom('principals').selectAll().where('name', '=', name).executeTakeFirst();
  if (!row) throw new UserError('not_found', `There is no principal named ${name}.`);
  return row;
}

/** Lists principals by name: only `name`, or all that are not archived or merged, unless `includeInactive` is set. */
export function listPrincipalRows(
  db: Db,
  name: string | undefined,
  { limit, after = '' }: KeysetRange<string>,
  includeInactive = false,
) {
  let query = db.selectFrom('principals').selectAll().where('name', '>', after);
  if (name !== undefined) query = query.where('name', '=', name);
  else if (!includeInactive) query = query.where('archivedAt', 'is', null).where('mergedInto', 'is', null);
  return query.orderBy('name').limit(limit).execute();
}

export function listLastSeenTimes(db: Db) {
  return db.selectFrom('principals').select(['name', 'lastSeenAt']).execute();
}

/** Also updates the names that were merged into `name`, whose spans follow its terms. */
export async function updatePrincipalRow(db: Db, name: string, values: PrincipalUpdate): Promise<void> {
  await db.updateTable('principals').set(values).where(sql<boolean>`${name} in (name, merged_into)`).execute();
}

export async function insertPrincipalChange(db: Db, principal: string, actor: string, change: object): Promise<void> {
  await db
    .insertInto('principalChanges')
    .values({ principal, actor, change: JSON.stringify(change) })
    .execute();
}

/** Lists the latest `limit` changes, newest first. */
export function listPrincipalChanges(db: Db, principal: string, limit: number) {
  return db
    .selectFrom('principalChanges')
    .select(['at', 'actor', 'change'])
    .where('principal', '=', principal)
    .orderBy('id', 'desc')
    .limit(limit)
    .execute();
}

/** Updates `last_seen_at` for each principal with a positive span count in `counters`. */
export async function recordPrincipalActivity(
  db: Db,
  counters: readonly { principal: string; kind: string; count: number }[],
): Promise<void> {
  const names = new Set(
    counters.filter(({ kind, count }) => kind === 'spans' && count > 0).map((counter) => counter.principal),
  );
  if (names.size === 0) return;
  await sql`
    insert into principals (name, last_seen_at) select unnest(${[...names]}::text[]), now()
    on conflict (name) do update set last_seen_at = now()`.execute(db);
}

/** Marks and returns the principals that have been inactive for `hours` and were not yet reported for it. */
export async function markInactivePrincipals(db: Db, hours: number) {
  // Skip locked rows: a posting may hold some, and waiting for one while holding another could deadlock with it.
  const { rows } = await sql<{ name: string; lastSeenAt: Date }>`
    update principals set silence_reported_at = now()
    where name in (
      select name from principals
      where archived_at is null and merged_into is null and last_seen_at < now() - ${hours}::float8 * interval '1 hour'
        and (silence_reported_at is null or silence_reported_at < last_seen_at)
      for no key update skip locked
    )
    returning name, last_seen_at`.execute(db);
  return rows;
}

/** Rejects an unknown name, which is probably a typo: money must not be assigned to a principal that does not exist. */
export async function requirePrincipals(db: Db, names: readonly string[]): Promise<void> {
  const rows = await db
    .selectFrom('principals')
    .select('name')
    .where(sql<boolean>`name = any(${names}::text[])`)
    .execute();
  const knownNames = new Set([OPERATOR, ...rows.map((row) => row.name)]);
  const unknownName = names.find((name) => !knownNames.has(name));
  if (unknownName !== undefined) throw new UserError('invalid', `There is no principal named ${unknownName}.`);
}
