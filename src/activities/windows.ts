import { ApplicationFailure } from '@temporalio/common';
import { LRUCache } from 'lru-cache';
import { THREAD_COUNT, ThreadPool } from '../common/threads.js';
import { type Db, getShareableUrl } from '../database/connection.js';
import { WindowError } from '../reconciliation/errors.js';
import { waitForPredecessorCosts } from '../reconciliation/window-input-service.js';
import { splitOrDeadLetterWindow } from '../reconciliation/window-planning-service.js';
import { findWindow, markWindowFailed } from '../reconciliation/window-repository.js';
import { createWindowSteps, type WindowSteps } from '../reconciliation/window-service.js';
import { getActivityMonitor } from './monitor.js';
import type { WindowJob, WindowJobResult } from './window-thread.js';

type WindowThread = ThreadPool<WindowJob, WindowJobResult>;

/** Below this number of spans plus traces, processing a window is faster than starting a thread. */
const MIN_THREADED_WINDOW_SIZE = 5000;

// Each thread is its own pool, because a window's steps must reach the thread that has its spans cached. One core is
// left for Postgres, Temporal and the garbage collector.
const threads = Array.from(
  { length: Math.max(1, THREAD_COUNT - 1) },
  (): WindowThread => new ThreadPool('#window-thread', 1),
);

function toActivityFailure({ type, message, stack }: Pick<WindowError, 'type' | 'message' | 'stack'>) {
  return Object.assign(ApplicationFailure.nonRetryable(message, type), { stack });
}

async function runOnThread(thread: WindowThread, job: Omit<WindowJob, 'cancellationFlag'>): Promise<unknown> {
  const cancellationFlag = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  getActivityMonitor()?.watchThread(thread, () => Atomics.store(cancellationFlag, 0, 1));
  const result = await thread.run({ ...job, cancellationFlag });
  if ('error' in result) throw toActivityFailure(result.error);
  return result.value;
}

/** Without a `databaseUrl` for threads to connect to, every window runs on the calling thread. */
export function createWindowActivities(db: Db, databaseUrl = getShareableUrl(db)) {
  const localSteps = createWindowSteps(db);
  const assignedThreads = new LRUCache<number, WindowThread>({ max: 16, ttl: 60_000 });

  async function assignThread(windowId: number): Promise<WindowThread | undefined> {
    if (!assignedThreads.has(windowId)) {
      const { spans, traces } = await findWindow(db, windowId);
      if (spans + traces < MIN_THREADED_WINDOW_SIZE) return undefined;
      const windowsByThread = Map.groupBy(assignedThreads.values(), (thread) => thread);
      const countWindows = (thread: WindowThread) => windowsByThread.get(thread)?.length ?? 0;
      const [leastLoaded] = threads.toSorted((a, b) => countWindows(a) - countWindows(b));
      assignedThreads.set(windowId, leastLoaded);
    }
    return assignedThreads.get(windowId);
  }

  const createActivity = <Step extends keyof WindowSteps>(step: Step) =>
    (async (windowId: number) => {
      try {
        const thread = databaseUrl && (await assignThread(windowId));
        return await (thread ? runOnThread(thread, { databaseUrl, step, windowId }) : localSteps[step](windowId));
      } catch (error) {
        const failure = error instanceof WindowError ? toActivityFailure(error) : error;
        if (failure instanceof ApplicationFailure && failure.type === 'InternalError')
          await markWindowFailed(db, windowId);
        throw failure;
      }
    }) as WindowSteps[Step];
  const runPostingStep = createActivity('classifyAndPost');

  return {
    fetchSpans: createActivity('fetchSpans'),
    runGate: createActivity('runGate'),
    async classifyAndPost(windowId: number) {
      await waitForPredecessorCosts(db, windowId);
      const result = await runPostingStep(windowId);
      assignedThreads.delete(windowId);
      return result;
    },
    isolateFault: (windowId: number, reason: string) => splitOrDeadLetterWindow(db, windowId, reason),
  };
}
