import { isDeepStrictEqual } from 'node:util';
import { ScheduleNotFoundError, type ScheduleOptions } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import { getErrorMessage, OutageLogger } from '../common/logger.js';
import { sleepUnlessAborted, withTimeout } from '../common/timeout.js';
import { findSettings } from '../settings/settings-repository.js';
import { listActiveSources } from '../sources/source-repository.js';
import { getWorkflowId } from '../workflows/names.js';
import { probeTemporal, type TemporalContext } from './connection.js';
import { getScheduleVersion, installSchedules } from './schedules.js';
import { buildTailSchedules, installTailSchedules } from './source-syncs.js';
import type { TemporalService } from './temporal-service.js';
import { type RunningWorker, startWorker, type WorkerOptions } from './worker.js';

const POLL_INTERVAL_MS = 3000;
const REQUEST_TIMEOUT_MS = 5000;
const SHUTDOWN_TIMEOUT_MS = 2000;
const LOG_SUPPRESSION_MS = 30_000;

export interface SupervisorOptions {
  temporalContext: TemporalContext;
  temporal: TemporalService;
  logger: Logger;
  schedules: boolean;
}

export interface WorkerSupervisor {
  /** Resolves when the first attempt ends, whether or not Temporal was reachable. */
  firstAttempt: Promise<void>;
  /** Whether the worker is running and the last poll of Temporal succeeded. */
  isUp(): boolean;
  stop(): Promise<void>;
}

/** During a Postgres outage every activity fails every few seconds, so each kind of warning is rate-limited. */
function createWorkerLog(logger: Logger): NonNullable<WorkerOptions['log']> {
  const recent = new LRUCache<string, true>({ max: 100, ttl: LOG_SUPPRESSION_MS });
  return (level, message, { workflowId, activityType, attempt, error, fields }) => {
    if (level === 'info') return logger.info({ workflowId, ...(fields as object) }, message);
    const kind = `${message} ${activityType}`;
    if (recent.has(kind)) return;
    recent.set(kind, true);
    logger[level]({ workflowId, activityType, attempt, reason: error ? getErrorMessage(error) : undefined }, message);
  };
}

/**
 * Keeps a worker running and the Schedules in sync with the settings, through outages and a loss of Temporal's state.
 */
export function superviseWorker({ temporalContext, temporal, logger, schedules }: SupervisorOptions): WorkerSupervisor {
  const { client, db, taskQueue } = temporalContext;
  const stopping = new AbortController();
  const outage = new OutageLogger(logger, {
    began: 'Temporal is unreachable. Spans are still stored, and will be reconciled when it recovers',
    ended: 'Temporal is reachable again',
  });
  const withRequestTimeout = <T>(request: () => Promise<T>) =>
    client.withDeadline(Date.now() + REQUEST_TIMEOUT_MS, request);
  let worker: RunningWorker | undefined;
  let isReachable = false;
  let installedVersion: string | undefined;
  let installedTails: ScheduleOptions[] | undefined;

  async function ensureWorker(): Promise<void> {
    if (worker) return;
    const started = await startWorker(temporalContext, temporal, { log: createWorkerLog(logger) });
    worker = started;
    started.stopped.catch((err) => {
      logger.error({ err }, 'Worker failed; restarting it');
      if (worker === started) worker = undefined;
    });
  }

  async function stopWorker(): Promise<void> {
    const running = worker;
    worker = undefined;
    await running?.stop().catch(() => {});
  }

  async function detectLostSchedules(): Promise<void> {
    try {
      await withRequestTimeout(() => client.schedule.getHandle(getWorkflowId(taskQueue, 'reconcile')).describe());
    } catch (error) {
      if (!(error instanceof ScheduleNotFoundError)) throw error;
      logger.warn('Schedules not found in Temporal; reinstalling them');
      installedVersion = undefined;
      installedTails = undefined;
      // The search attributes may be lost too. Restarting the worker registers them again.
      await stopWorker();
    }
  }

  async function ensureSchedules(): Promise<void> {
    // A Postgres failure says nothing about Temporal, so it is ignored. The next poll retries.
    const found = await withTimeout(REQUEST_TIMEOUT_MS, findSettings(db)).catch(() => undefined);
    if (!found || getScheduleVersion(found.settings) === installedVersion) return;
    await withRequestTimeout(() => installSchedules(temporalContext));
    installedVersion = getScheduleVersion(found.settings);
    logger.info({ everySeconds: found.settings.reconcile.everySeconds }, 'Schedules installed');
  }

  async function ensureTailSchedules(): Promise<void> {
    const sources = await withTimeout(REQUEST_TIMEOUT_MS, listActiveSources(db)).catch(() => undefined);
    const tails = sources && buildTailSchedules(temporalContext, sources);
    if (!tails || isDeepStrictEqual(tails, installedTails)) return;
    await withRequestTimeout(() => installTailSchedules(temporalContext, tails, installedTails));
    installedTails = tails;
  }

  async function poll(): Promise<void> {
    try {
      if (!isReachable) await probeTemporal(temporal, REQUEST_TIMEOUT_MS);
      await withRequestTimeout(() => client.workflowService.describeNamespace({ namespace: temporal.namespace }));
      if (installedVersion !== undefined) await detectLostSchedules();
      await ensureWorker();
      if (schedules) await Promise.all([ensureSchedules(), ensureTailSchedules()]);
      isReachable = true;
      outage.recordSuccess();
    } catch (error) {
      isReachable = false;
      outage.recordFailure(error);
    }
  }

  const firstAttempt = poll();
  const polling = firstAttempt.then(async () => {
    for (;;) {
      await sleepUnlessAborted(POLL_INTERVAL_MS, stopping.signal);
      if (stopping.signal.aborted) return;
      await poll();
    }
  });

  return {
    firstAttempt,
    isUp: () => isReachable && worker !== undefined,
    async stop() {
      stopping.abort();
      const stopped = polling.then(stopWorker);
      // If Temporal is unreachable the worker cannot report its results, and would retry for a long time.
      await (isReachable ? stopped : withTimeout(SHUTDOWN_TIMEOUT_MS, stopped).catch(() => {}));
    },
  };
}
