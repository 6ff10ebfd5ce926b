import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { UserError } from '../common/errors.js';
import { sanitizeLabel } from '../common/label.js';
import type { KeyRole } from '../database/auth-tables.js';
import type { Db } from '../database/connection.js';
import { requirePrincipalName } from '../principals/principal-name.js';
import { ensurePrincipal } from '../principals/principal-repository.js';
import {
  type ApiKey,
  expireKey,
  findActiveKey,
  insertKey,
  type KeyIdentity,
  lockKey,
  recordKeyUse,
  toKeyIdentity,
} from './key-repository.js';
import { generateToken, hashSecret, isWellFormedToken } from './secrets.js';

/** How long a server caches a key lookup. */
const KEY_CACHE_TTL_MS = 500;
/** `last_used_at` is written at most this often. */
const LAST_USED_RESOLUTION_MS = 60_000;

export interface NewApiKey {
  role: KeyRole;
  /** For the roles `principal` and `send-only`. A `viewer` without one sees every principal. */
  principal?: string | undefined;
  label?: string | undefined;
}

export type Authenticator = (token: string) => Promise<KeyIdentity | undefined>;

/** Resolves when no server can still have an expired key in its cache. The margin covers a lookup in flight. */
const waitForKeyCacheExpiry = (): Promise<void> => sleep(KEY_CACHE_TTL_MS + 250);

/** The token is returned once; only its hash is stored. */
export async function createApiKey(db: Db, { role, principal, label }: NewApiKey, actor = 'operator') {
  if (role !== 'viewer' && (role === 'principal' || role === 'send-only') !== (principal !== undefined)) {
    throw new UserError('invalid', `A key with the role ${role} ${principal ? 'names no' : 'needs a'} principal.`);
  }
  if (principal !== undefined) await ensurePrincipal(db, requirePrincipalName(principal));
  const token = generateToken();
  const key = await insertKey(db, {
    hash: hashSecret(token),
    hint: token.slice(-4),
    label: label && sanitizeLabel(label),
    role,
    principal,
    createdBy: actor,
  });
  return { ...key, token };
}

/** Creates a key with the same role, principal and label as `keyId`, which expires after `overlapHours`. */
export async function rotateApiKey(db: Db, keyId: string, overlapHours: number, actor: string) {
  const rotation = await db.transaction().execute(async (trx) => {
    const key = await lockKey(trx, keyId);
    if (key.endsAt !== null) {
      throw new UserError('conflict', `Key ${keyId} has already been rotated or revoked. Create a new key instead.`);
    }
    const newKey = await createApiKey(trx, toKeyIdentity(key), actor);
    return { newKey, oldKey: await expireKey(trx, keyId, actor, overlapHours * 3600) };
  });
  if (overlapHours === 0) await waitForKeyCacheExpiry();
  return rotation;
}

/** Resolves when no server accepts the key. With a `principal`, only that principal's keys can be revoked. */
export async function revokeApiKey(
  db: Db,
  keyId: string,
  { actor, principal }: { actor: string; principal?: string | undefined },
): Promise<ApiKey> {
  await lockKey(db, keyId, principal);
  const revokedKey = await expireKey(db, keyId, actor);
  await waitForKeyCacheExpiry();
  return revokedKey;
}

async function findKeyIdentity(db: Db, hash: string): Promise<KeyIdentity | undefined> {
  const key = await findActiveKey(db, hash);
  if (!key) return undefined;
  if (Date.now() - (key.lastUsedAt?.getTime() ?? 0) > LAST_USED_RESOLUTION_MS) await recordKeyUse(db, key.id);
  return toKeyIdentity(key);
}

/** Queries Postgres at most twice per second per valid key, whatever the request rate. */
export function createAuthenticator(db: Db): Authenticator {
  const identityCache = new LRUCache<string, KeyIdentity>({
    max: 10_000,
    ttl: KEY_CACHE_TTL_MS,
    ignoreFetchAbort: true,
    fetchMethod: (hash) => findKeyIdentity(db, hash),
  });
  return async (token) => (isWellFormedToken(token) ? identityCache.fetch(hashSecret(token)) : undefined);
}

/** Rejects a viewer key at the OTLP receivers. */
export function requireSender(identity: KeyIdentity | undefined): KeyIdentity | undefined {
  if (identity?.role === 'viewer') throw new UserError('forbidden', 'a viewer key cannot send spans');
  return identity;
}
