import { CamelCasePlugin, Kysely, sql, type Transaction } from 'kysely';
import { Migrator } from 'kysely/migration';
import pg from 'pg';
import { migrations } from '../../migrations/index.js';
import { UserError } from '../common/errors.js';
import { LedgerDialect } from './dialect.js';
import type { Tables } from './tables.js';

export type Db = Kysely<Tables>;
export type Trx = Transaction<Tables>;

const { builtins } = pg.types;
const types = new pg.TypeOverrides();
types.setTypeParser(builtins.NUMERIC, BigInt);
types.setTypeParser(builtins.INT8, Number);
types.setTypeParser(builtins.DATE, String);
// Trace ids are stored as uuid, which is the compact type for 16 bytes.
types.setTypeParser(builtins.UUID, (uuid) => uuid.replaceAll('-', ''));

const shareableUrls = new WeakMap<Db, string>();

/**
 * Exceeds a worker's activity concurrency, so that activities blocked on a lock leave connections for ingest and the
 * API.
 */
const DEFAULT_POOL_SIZE = 20;

/**
 * Overrides the server's defaults: the driver parses only ISO dates, and a statement outside a transaction must not
 * fail with a serialization error. PgBouncer restores the first two settings for each client.
 */
const SESSION_SETUP_SQL = `select set_config('datestyle', 'ISO, YMD', false), set_config('timezone', 'UTC', false),
  set_config('default_transaction_isolation', 'read committed', false)`;

export function connectDatabase(url: string, poolSize = DEFAULT_POOL_SIZE): Db {
  // Without keep-alive, a query to an unreachable server would wait indefinitely.
  const timeouts = { connectionTimeoutMillis: 30_000, keepAlive: true, keepAliveInitialDelayMillis: 10_000 };
  // A lost connection fails the query that uses it. Without an `error` listener it would also crash the process.
  const onConnect = (client: pg.ClientBase) => client.on('error', () => {}).query(SESSION_SETUP_SQL);
  const pool = new pg.Pool({ connectionString: url, max: poolSize, types, onConnect, ...timeouts });
  pool.on('error', () => {});
  const db = new Kysely<Tables>({
    dialect: new LedgerDialect({ pool }),
    plugins: [new CamelCasePlugin({ maintainNestedObjectKeys: true })],
  });
  if (poolSize > 1) shareableUrls.set(db, url);
  return db;
}

/**
 * Returns the URL at which a worker thread can open its own connections, or undefined for a single-connection database.
 */
export const getShareableUrl = (db: Db): string | undefined => shareableUrls.get(db);

/** Idempotent, and safe to run from concurrent processes. All pending migrations apply in one transaction. */
export async function migrateDatabase(db: Db): Promise<void> {
  await withTransaction(db.withoutPlugins(), async (trx) => {
    await sql`select pg_advisory_xact_lock(hashtext('spanledger migrate'))`.execute(trx);
    const migrator = new Migrator({ db: trx, provider: { getMigrations: async () => migrations } });
    const { error } = await migrator.migrateToLatest();
    if (error instanceof Error && /previously executed migration .* is missing/.test(error.message)) {
      throw new UserError('conflict', 'This database was written by a newer Spanledger. Upgrade this one to use it.', {
        cause: error,
      });
    }
    if (error) throw error;
  });
}

/** Returns the ledger id, used in task queue names and workflow ids, and the key for content hashes. */
export const findLedgerIdentity = (db: Db) =>
  db.selectFrom('ledger').select(['id', 'hashKey']).executeTakeFirstOrThrow();

/** Runs `read` on one consistent snapshot, or in the caller's transaction if `db` is one. */
export function withSnapshot<T>(db: Db, read: (db: Db) => Promise<T>): Promise<T> {
  return db.isTransaction ? read(db) : db.transaction().setIsolationLevel('repeatable read').execute(read);
}

/** Runs `callback` in a new transaction, or in the caller's if `db` is one. */
export function withTransaction<T>(db: Db, callback: (trx: Trx) => Promise<T>): Promise<T> {
  return db.isTransaction ? callback(db as Trx) : db.transaction().execute(callback);
}
