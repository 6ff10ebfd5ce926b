import { AsyncLocalStorage } from 'node:async_hooks';
import { sql } from 'kysely';
import { type Db, getShareableUrl } from './connection.js';

/** Observes the statements of one asynchronous task. */
export interface StatementObserver {
  /** Throws to cancel the task. Its open transaction then rolls back. */
  beforeStatement(): void;
  afterStatement?(): void;
}

const observers = new AsyncLocalStorage<StatementObserver>();

/** Runs `task`, reporting to `observer` each statement that it executes on a `withStatementObservers` database. */
export const runObserved = <T>(observer: StatementObserver, task: () => T): T => observers.run(observer, task);

export const withStatementObservers = (db: Db): Db =>
  db.withPlugin({
    transformQuery({ node }) {
      observers.getStore()?.beforeStatement();
      return node;
    },
    async transformResult({ result }) {
      observers.getStore()?.afterStatement?.();
      return result;
    },
  });

/** Whether another session of this database is executing a long statement, or is waiting for a lock in one. */
export async function hasLongStatement(db: Db): Promise<boolean> {
  // A single-connection database cannot be probed while it is busy, and has no network connection to hang on.
  if (getShareableUrl(db) === undefined) return true;
  const { rows } = await sql`
    select from pg_stat_activity
    where datname = current_database() and backend_type = 'client backend' and state = 'active'
      and query_start < now() - interval '500 milliseconds'
    limit 1`.execute(db);
  return rows.length > 0;
}
