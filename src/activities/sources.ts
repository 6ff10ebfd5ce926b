import { activityInfo, cancellationSignal } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { withTimeout } from '../common/timeout.js';
import type { Db } from '../database/connection.js';
import { withStatementObservers } from '../database/progress.js';
import { MissingSecretError, TransientSourceError } from '../sources/errors.js';
import { finishSync, listOpenWindows, recordSourceError, startSync } from '../sources/sync-service.js';
import type { TimeRange } from '../sources/time-ranges.js';
import { readSyncWindow } from '../sources/window-read-service.js';
import { getActivityMonitor } from './monitor.js';

/** Bounds the requests between two pages, each of which also has its own timeout. */
const PAGE_TIMEOUT_MS = 15 * 60_000;
const HEARTBEAT_INTERVAL_MS = 2000;

/** A command's worker and a server's share the queue, and only one of them may have the secret in its environment. */
const MISSING_SECRET_RETRY = { maxAttempts: 12, delayMs: 10 };

/** Heartbeats while the store is responding, since a slow store is no sign of a dead worker. */
async function waitForStore<T>(response: Promise<T>): Promise<T> {
  const monitor = getActivityMonitor();
  using _timer = setInterval(() => monitor?.reportProgress(), HEARTBEAT_INTERVAL_MS);
  return await withTimeout(PAGE_TIMEOUT_MS, response);
}

/** Shows a transient failure on the source while it is retried, and passes the store's `Retry-After` to Temporal. */
async function withStoreRetries<T>(db: Db, name: string, attempt: Promise<T>): Promise<T> {
  try {
    return await attempt;
  } catch (error) {
    if (error instanceof MissingSecretError && activityInfo().attempt < MISSING_SECRET_RETRY.maxAttempts) {
      throw ApplicationFailure.create({ message: error.message, nextRetryDelay: MISSING_SECRET_RETRY.delayMs });
    }
    if (!(error instanceof TransientSourceError)) throw error;
    await recordSourceError(db, name, error.message);
    throw ApplicationFailure.create({ message: error.message, type: error.code, nextRetryDelay: error.retryAfterMs });
  }
}

/** These run on their own task queue, so that a slow store never delays a posting or a decision. */
export function createSourceActivities(database: Db) {
  const db = withStatementObservers(database);
  return {
    startSync: (name: string, range: TimeRange | null) =>
      withStoreRetries(db, name, waitForStore(startSync(db, name, range ?? undefined, cancellationSignal()))),

    listOpenWindows: (syncId: number) => listOpenWindows(db, syncId),

    readWindow(name: string, windowId: number) {
      const onCommit = (cursor: string | undefined) => getActivityMonitor()?.reportProgress({ cursor });
      const observer = { signal: cancellationSignal(), onCommit, waitForStore };
      return withStoreRetries(db, name, readSyncWindow(db, windowId, observer));
    },

    finishSync: (syncId: number) => finishSync(db, syncId),

    recordSourceError: (name: string, message: string) => recordSourceError(db, name, message),
  };
}
