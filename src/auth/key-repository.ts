import { type Insertable, type Selectable, sql } from 'kysely';
import { UserError } from '../common/errors.js';
import type { KeyRole } from '../database/auth-tables.js';
import type { Db } from '../database/connection.js';
import type { KeysetRange } from '../database/keyset.js';
import type { Tables } from '../database/tables.js';

export type ApiKey = Selectable<Tables['keys']>;

/** The identity that a token authenticates. It also satisfies the receivers' `Sender`. */
export interface KeyIdentity {
  keyId: string;
  role: KeyRole;
  principal: string | undefined;
  label: string | undefined;
}

export const IS_KEY_ACTIVE = sql<boolean>`(keys.ends_at is null or keys.ends_at > now())`;

/** The number in a key id such as `K12`. */
const KEY_NUMBER = sql<number>`substr(id, 2)::bigint`;

export const toKeyIdentity = ({ id, role, principal, label }: ApiKey): KeyIdentity => ({
  keyId: id,
  role,
  principal: principal ?? undefined,
  label: label ?? undefined,
});

function selectKeys(db: Db, principal: string | undefined) {
  const query = db.selectFrom('keys').selectAll();
  return principal === undefined ? query : query.where('principal', '=', principal);
}

export function insertKey(db: Db, key: Insertable<Tables['keys']>): Promise<ApiKey> {
  return db.insertInto('keys').values(key).returningAll().executeTakeFirstOrThrow();
}

/** With a `principal`, any other principal's key is reported as not found. */
export async function lockKey(db: Db, id: string, principal?: string): Promise<ApiKey> {
  const key = await selectKeys(db, principal).where('id', '=', id).forUpdate().executeTakeFirst();
  if (!key) throw new UserError('not_found', `There is no key ${id}.`);
  return key;
}

export function findActiveKey(db: Db, hash: string): Promise<ApiKey | undefined> {
  return db.selectFrom('keys').selectAll().where('hash', '=', hash).where(IS_KEY_ACTIVE).executeTakeFirst();
}

/** Lists keys by the number in their id. */
export function listApiKeys(
  db: Db,
  { principal, includeRevoked }: { principal: string | undefined; includeRevoked: boolean },
  { limit, after = 0 }: KeysetRange<number>,
): Promise<ApiKey[]> {
  return selectKeys(db, principal)
    .$if(!includeRevoked, (query) => query.where(IS_KEY_ACTIVE))
    .where(KEY_NUMBER, '>', after)
    .orderBy(KEY_NUMBER)
    .limit(limit)
    .execute();
}

export async function recordKeyUse(db: Db, id: string): Promise<void> {
  await db.updateTable('keys').set({ lastUsedAt: sql`now()` }).where('id', '=', id).execute();
}

/** Expires a key and its portal sessions after `graceSeconds`. An existing earlier expiry is kept. */
export function expireKey(db: Db, id: string, actor: string, graceSeconds = 0): Promise<ApiKey> {
  const expiresAt = sql<Date>`now() + make_interval(secs => ${graceSeconds})`;
  return db
    .updateTable('keys')
    .set({
      endsAt: sql`least(ends_at, ${expiresAt})`,
      endedBy: sql`case when ends_at <= ${expiresAt} then ended_by else ${actor} end`,
    })
    .where('id', '=', id)
    .returningAll()
    .executeTakeFirstOrThrow();
}

/** Whether no operator key other than `id` stays valid. A key in the overlap of a rotation is about to expire. */
export async function isLastOperatorKey(db: Db, id: string): Promise<boolean> {
  const keys = await db
    .selectFrom('keys')
    .select(['id', 'endsAt'])
    .where('role', '=', 'operator')
    .where(IS_KEY_ACTIVE)
    .execute();
  return keys.some((key) => key.id === id) && keys.every((key) => key.id === id || key.endsAt !== null);
}
