import { createRequire } from 'node:module';
import type { Context } from '@temporalio/activity';
import { type Connection, isGrpcServiceError } from '@temporalio/client';
import { ApplicationFailure } from '@temporalio/common';
import { type ActivityInterceptors, DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { createActivities } from '../activities/index.js';
import { runMonitored } from '../activities/monitor.js';
import { createSourceActivities } from '../activities/sources.js';
import { UserError } from '../common/errors.js';
import type { Db } from '../database/connection.js';
import {
  getSourceTaskQueue,
  KIND_ATTRIBUTE,
  PERIOD_ATTRIBUTE,
  PRINCIPAL_ATTRIBUTE,
  STATE_ATTRIBUTE,
} from '../workflows/names.js';
import type { TemporalContext } from './connection.js';
import type { TemporalService } from './temporal-service.js';

export const WORKFLOW_BUNDLE = createRequire(import.meta.url).resolve('#workflow-bundle');

/** Activities that are still running this long after a shutdown began are cancelled, and retried by another worker. */
const SHUTDOWN_GRACE_MS = 8000;
/** An evicted case workflow is replayed when it wakes, which is cheap and bounds memory. */
const MAX_CACHED_WORKFLOWS = 200;
/** Windows that one process reads at a time, over all sources. */
const MAX_SOURCE_ACTIVITIES = 6;

const INDEXED_VALUE_TYPES = { KEYWORD: 2, KEYWORD_LIST: 7 } as const;
const IGNORED_GRPC_CODES = { ALREADY_EXISTS: 6, PERMISSION_DENIED: 7, UNIMPLEMENTED: 12 };

export interface WorkerOptions {
  /** Receives the SDK's warnings and errors, and the workflows' own log lines. */
  log?: (level: 'info' | 'warn' | 'error', message: string, details: Record<string, unknown>) => void;
  /** Overrides the activities, for fault injection in tests. */
  activities?: ReturnType<typeof createActivities>;
}

export interface RunningWorker {
  /** Settles when the worker has stopped, and rejects if it failed. */
  stopped: Promise<void>;
  /** Waits for running activities to finish, and cancels those that exceed `SHUTDOWN_GRACE_MS`. */
  stop(): Promise<void>;
}

/** Monitors each attempt's progress, and makes a client error non-retryable. */
const createActivityInterceptors =
  (db: Db) =>
  (context: Context): ActivityInterceptors => ({
    inbound: {
      async execute(input, next) {
        try {
          return await runMonitored(context, db, () => next(input));
        } catch (error) {
          const isClientError = error instanceof UserError && error.code !== 'unavailable';
          throw isClientError ? ApplicationFailure.nonRetryable(error.message, error.code) : error;
        }
      },
    },
  });

/** Temporal Cloud denies this to workers: there the operator adds the attributes manually. */
async function registerSearchAttributes({ client }: TemporalContext): Promise<void> {
  const { operatorService } = client.connection as Connection;
  const { namespace } = client.options;
  try {
    const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
    const missing = [PERIOD_ATTRIBUTE, KIND_ATTRIBUTE, STATE_ATTRIBUTE, PRINCIPAL_ATTRIBUTE].filter(
      ({ name }) => !(name in customAttributes),
    );
    const searchAttributes = Object.fromEntries(missing.map(({ name, type }) => [name, INDEXED_VALUE_TYPES[type]]));
    if (missing.length > 0) await operatorService.addSearchAttributes({ namespace, searchAttributes });
  } catch (error) {
    if (!isGrpcServiceError(error) || !Object.values(IGNORED_GRPC_CODES).includes(error.code)) throw error;
  }
}

let runtimeLog: WorkerOptions['log'];

/** The SDK has one runtime for each process, which logs everything unless it is set up before its first use. */
export function installRuntime(log?: WorkerOptions['log']): void {
  runtimeLog = log;
  if (Runtime._instance) return;
  Runtime.install({
    logger: new DefaultLogger('INFO', ({ level, message, meta = {} }) => {
      // The worker for sources runs only activities, which is no cause for a warning.
      if (message.startsWith('No workflows registered')) return;
      if (level !== 'INFO') runtimeLog?.(level === 'ERROR' ? 'error' : 'warn', message, meta);
      else if (meta.sdkComponent === 'workflow') runtimeLog?.('info', message, meta);
    }),
    telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } },
    // The caller handles signals and stops the worker.
    shutdownSignals: [],
  });
}

export async function startWorker(
  temporalContext: TemporalContext,
  temporal: TemporalService,
  options: WorkerOptions = {},
): Promise<RunningWorker> {
  installRuntime(options.log);
  const connection = await NativeConnection.connect(temporal.connectionOptions);
  try {
    await registerSearchAttributes(temporalContext);
    const sharedOptions = {
      connection,
      namespace: temporal.namespace,
      interceptors: { activity: [createActivityInterceptors(temporalContext.db)] },
      shutdownGraceTime: SHUTDOWN_GRACE_MS,
    };
    const ledgerWorker = await Worker.create({
      ...sharedOptions,
      taskQueue: temporalContext.taskQueue,
      workflowBundle: { codePath: WORKFLOW_BUNDLE },
      activities: options.activities ?? createActivities(temporalContext),
      maxCachedWorkflows: MAX_CACHED_WORKFLOWS,
      maxConcurrentActivityTaskExecutions: 12,
      // A command's worker is short-lived, and the next one must not wait long for its workflows.
      stickyQueueScheduleToStartTimeout: '1 second',
    });
    const sourceWorker = await Worker.create({
      ...sharedOptions,
      taskQueue: getSourceTaskQueue(temporalContext.taskQueue),
      activities: createSourceActivities(temporalContext.db),
      maxConcurrentActivityTaskExecutions: MAX_SOURCE_ACTIVITIES,
      maxConcurrentActivityTaskPolls: 2,
    });
    const workers = [ledgerWorker, sourceWorker];
    const shutDownWorkers = () => {
      for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
    };
    // If one worker fails the other is stopped, so that the supervisor restarts both.
    const runs = workers.map((worker) => worker.run().finally(shutDownWorkers));
    const stopped = Promise.allSettled(runs).then(async () => {
      await connection.close();
      await Promise.all(runs);
    });
    const stop = async () => {
      shutDownWorkers();
      await stopped;
    };
    return { stopped, stop };
  } catch (error) {
    await connection.close();
    throw error;
  }
}
