import type { Db } from '../database/connection.js';
import type { WindowResult } from '../database/tables.js';
import { findSettings } from '../settings/settings-repository.js';
import { moveToDeadLetters } from '../traces/dead-letter-repository.js';
import { lockWindowCreation } from '../traces/pending-repository.js';
import { reviewBaselines } from './baseline-review-service.js';
import { pairResponses } from './duplicate-service.js';
import { deleteUnusedWindowCosts, deleteWindowCosts } from './window-cost-repository.js';
import {
  type CreateWindowsOptions,
  findDatabaseTime,
  findWindowRowIds,
  insertWindowHalves,
  insertWindows,
  listUnpostedWindows,
  lockWindow,
  markWindowPosted,
} from './window-repository.js';

/** Keeps one round of a reconcile run well within Temporal's history size limits. */
const MAX_WINDOWS_PER_ROUND = 200;

export interface WindowRequest {
  everything: boolean;
  /** Undefined in a run's first round, which sets it to the current time. */
  pendingBy: string | undefined;
  /** Windows that have already failed in this run. */
  failedWindowIds?: number[];
}

export async function createWindows(db: Db, options: CreateWindowsOptions): Promise<void> {
  await pairResponses(db);
  await db.transaction().execute(async (trx) => {
    await lockWindowCreation(trx);
    await insertWindows(trx, options);
    await deleteUnusedWindowCosts(trx);
  });
}

/** Creates windows for the traces that are ready, and returns the unposted windows for a run's next round. */
export async function planWindows(db: Db, request: WindowRequest) {
  const pendingBy = request.pendingBy ?? (await findDatabaseTime(db));
  const settings = (await findSettings(db)).settings.reconcile;
  const createAndListWindows = async () => {
    await createWindows(db, { everything: request.everything, pendingBy, settings });
    return listUnpostedWindows(db, MAX_WINDOWS_PER_ROUND, request.failedWindowIds);
  };
  const unposted = await createAndListWindows();
  if (unposted.length === 0) await reviewBaselines(db);
  // The review may have queued traces, and a concurrent run may just have posted a window that excluded one.
  const windows = unposted.length > 0 ? unposted : await createAndListWindows();
  return { pendingBy, windows, concurrency: settings.windowsAtOnce };
}

/** One bisection step for a window with bad data: splits it in two or, if it has one trace, dead-letters that trace. */
export function splitOrDeadLetterWindow(db: Db, windowId: number, reason: string): Promise<WindowResult> {
  return db.transaction().execute(async (trx) => {
    await lockWindowCreation(trx);
    const window = await lockWindow(trx, windowId);
    if (window.result) return window.result;
    if (window.traces > 1) await insertWindowHalves(trx, windowId, window.findings);
    else await moveToDeadLetters(trx, await findWindowRowIds(trx, windowId), reason);
    await deleteWindowCosts(trx, windowId);
    const setAside = window.traces > 1 ? 0 : window.spans;
    const result = { traces: 0, spans: 0, calls: 0, setAside, usd: { total: '0', held: '0', quarantined: '0' } };
    await markWindowPosted(trx, windowId, result);
    return result;
  });
}
