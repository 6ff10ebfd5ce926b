import { AsyncLocalStorage } from 'node:async_hooks';
import type { Context } from '@temporalio/activity';
import type { Db } from '../database/connection.js';
import { hasLongStatement, runObserved } from '../database/progress.js';

type ActivityContext = Pick<Context, 'heartbeat' | 'cancellationSignal'>;

const MIN_HEARTBEAT_INTERVAL_MS = 1000;
const PROBE_INTERVAL_MS = 2000;
/** An idle thread's timers use less CPU time than this between two probes. */
const MIN_THREAD_ACTIVE_MS = 1;

/**
 * Heartbeats for one activity attempt, and only on evidence of progress: a completed statement, a `reportProgress`
 * call, CPU time on its thread, or a long statement that Postgres confirms is running or waiting for a lock. An attempt
 * that hangs on a dead connection shows none of these, so Temporal times it out.
 */
class ActivityMonitor {
  #lastHeartbeatMs = performance.now();
  #isThreadBusy = () => false;
  #isProbing = false;
  #details: unknown;

  constructor(
    private readonly context: ActivityContext,
    private readonly db: Db,
  ) {}

  /** `details` are repeated in every later heartbeat, which would otherwise clear them. */
  reportProgress(details = this.#details): void {
    this.#details = details;
    if (performance.now() - this.#lastHeartbeatMs < MIN_HEARTBEAT_INTERVAL_MS) return;
    this.#lastHeartbeatMs = performance.now();
    this.context.heartbeat(details);
  }

  throwIfCancelled(): void {
    this.context.cancellationSignal.throwIfAborted();
  }

  /** Counts the thread's CPU time as progress, and calls `cancel` if the attempt is cancelled. */
  watchThread(thread: { getActiveMs(): number }, cancel: () => void): void {
    this.throwIfCancelled();
    this.context.cancellationSignal.addEventListener('abort', cancel, { once: true });
    let lastActiveMs = thread.getActiveMs();
    this.#isThreadBusy = () => {
      const previousMs = lastActiveMs;
      lastActiveMs = thread.getActiveMs();
      return lastActiveMs - previousMs > MIN_THREAD_ACTIVE_MS;
    };
  }

  /** Looks for progress that the attempt cannot report itself, because it is blocked or on another thread. */
  async probe(): Promise<void> {
    if (this.#isThreadBusy()) return this.reportProgress();
    if (this.#isProbing || performance.now() - this.#lastHeartbeatMs < PROBE_INTERVAL_MS) return;
    this.#isProbing = true;
    // A failed probe is no evidence of progress.
    if (await hasLongStatement(this.db).catch(() => false)) this.reportProgress();
    this.#isProbing = false;
  }
}

const monitors = new AsyncLocalStorage<ActivityMonitor>();

/** Undefined when an activity is called directly, outside a worker. */
export const getActivityMonitor = (): ActivityMonitor | undefined => monitors.getStore();

/** Runs an activity attempt with heartbeats. If it is cancelled, it fails before its next statement. */
export async function runMonitored<T>(context: ActivityContext, db: Db, attempt: () => Promise<T>): Promise<T> {
  const monitor = new ActivityMonitor(context, db);
  using _probeTimer = setInterval(() => monitor.probe(), PROBE_INTERVAL_MS);
  const observer = {
    beforeStatement: () => monitor.throwIfCancelled(),
    afterStatement: () => monitor.reportProgress(),
  };
  try {
    return await monitors.run(monitor, () => runObserved(observer, attempt));
  } catch (error) {
    // Temporal recognizes a cancellation only by the signal's reason, which a thread cannot throw.
    monitor.throwIfCancelled();
    throw error;
  }
}
