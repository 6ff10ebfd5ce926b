// The entry point of the threads that run large windows.
import { LRUCache } from 'lru-cache';
import { createThreadEntry } from '../common/threads.js';
import { connectDatabase } from '../database/connection.js';
import { runObserved, withStatementObservers } from '../database/progress.js';
import { WindowError } from '../reconciliation/errors.js';
import { createWindowSteps, type WindowSteps } from '../reconciliation/window-service.js';

export interface WindowJob {
  databaseUrl: string;
  step: keyof WindowSteps;
  windowId: number;
  /** One element in shared memory, which the main thread sets to 1 to cancel the job. */
  cancellationFlag: Int32Array;
}

/** Structured cloning drops an error's class and fields, so a `WindowError` is returned as a value. */
export type WindowJobResult = { value: unknown } | { error: Pick<WindowError, 'type' | 'message' | 'stack'> };

const CONNECTIONS_PER_THREAD = 4;

const stepsByUrl = new LRUCache<string, WindowSteps>({
  max: 4,
  memoMethod: (url) => createWindowSteps(withStatementObservers(connectDatabase(url, CONNECTIONS_PER_THREAD))),
});

export default createThreadEntry<WindowJob, WindowJobResult>(async (job) => {
  const { databaseUrl, step, windowId, cancellationFlag } = job;
  const beforeStatement = () => {
    if (Atomics.load(cancellationFlag, 0) === 1) throw new Error(`${step} was cancelled for window ${windowId}`);
  };
  try {
    return { value: await runObserved({ beforeStatement }, () => stepsByUrl.memo(databaseUrl)[step](windowId)) };
  } catch (error) {
    if (!(error instanceof WindowError)) throw error;
    return { error: { type: error.type, message: error.message, stack: error.stack } };
  }
});
