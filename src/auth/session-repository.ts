import { type Insertable, sql } from 'kysely';
import type { Db } from '../database/connection.js';
import type { Tables } from '../database/tables.js';
import { IS_KEY_ACTIVE, type KeyIdentity, toKeyIdentity } from './key-repository.js';
import { generateSecret, hashSecret } from './secrets.js';

export const SESSION_TTL_SECONDS = 12 * 3600;

export type SessionOwner = Omit<Insertable<Tables['sessions']>, 'hash' | 'endsAt'>;

/** Returns the session secret; only its hash is stored. */
export async function createSession(db: Db, owner: SessionOwner, secret = generateSecret()): Promise<string> {
  await db.deleteFrom('sessions').where('endsAt', '<', sql<Date>`now()`).execute();
  const endsAt = sql<Date>`now() + make_interval(secs => ${SESSION_TTL_SECONDS})`;
  await db
    .insertInto('sessions')
    .values({ ...owner, hash: hashSecret(secret), endsAt })
    .execute();
  return secret;
}

/** A session expires no later than its key. */
export async function findSessionIdentity(db: Db, secret: string): Promise<KeyIdentity | undefined> {
  const key = await db
    .selectFrom('sessions')
    .innerJoin('keys', 'keys.id', 'sessions.keyId')
    .selectAll('keys')
    .where('sessions.hash', '=', hashSecret(secret))
    .where('sessions.endsAt', '>', sql<Date>`now()`)
    .where(IS_KEY_ACTIVE)
    .executeTakeFirst();
  return key && toKeyIdentity(key);
}

export async function deleteSession(db: Db, secret: string): Promise<void> {
  await db.deleteFrom('sessions').where('hash', '=', hashSecret(secret)).execute();
}

const selectUserSession = (db: Db, secret: string) =>
  db
    .selectFrom('sessions')
    .innerJoin('users', 'users.id', 'sessions.userId')
    .selectAll('users')
    .select(['groups', 'refreshToken', sql<boolean>`groups_expire_at <= now()`.as('areGroupsExpired')])
    .$narrowType<{ groups: string[] }>()
    .where('hash', '=', hashSecret(secret))
    .where('endsAt', '>', sql<Date>`now()`);

export const findUserSession = (db: Db, secret: string) => selectUserSession(db, secret).executeTakeFirst();

export const lockUserSession = (db: Db, secret: string) =>
  selectUserSession(db, secret).forUpdate('sessions').executeTakeFirst();

export async function updateSession(db: Db, secret: string, values: SessionOwner): Promise<void> {
  await db.updateTable('sessions').set(values).where('hash', '=', hashSecret(secret)).execute();
}

/** A user is identified by issuer and subject, so a change of name keeps the id. */
export const upsertUser = (db: Db, user: Insertable<Tables['users']>) =>
  db
    .insertInto('users')
    .values(user)
    .onConflict((conflict) => conflict.columns(['issuer', 'subject']).doUpdateSet({ name: user.name }))
    .returningAll()
    .executeTakeFirstOrThrow();
