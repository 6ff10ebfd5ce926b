import {
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  continueAsNew,
  executeChild,
  isCancellation,
  proxyActivities,
  rootCause,
  setCurrentDetails,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import type { createSourceActivities } from '../activities/sources.js';
import type { SyncResult } from '../sources/sync-service.js';
import type { TimeRange } from '../sources/time-ranges.js';
import { getSourceTaskQueue, KIND_ATTRIBUTE } from './names.js';
import type { reconcileWorkflow } from './reconcile.js';

export interface SyncInput {
  source: string;
  /** Omitted by the Schedule: a tail run reads from where the last one ended, less the lookback. */
  range?: TimeRange;
  /** The state carried across continue-as-new. */
  plan?: { syncId: number; concurrency: number };
}

/** Attempts are limited to about 15 minutes of outage. The next sync of the range resumes from the stored cursors. */
const getActivities = () =>
  proxyActivities<ReturnType<typeof createSourceActivities>>({
    taskQueue: getSourceTaskQueue(workflowInfo().taskQueue),
    startToCloseTimeout: '12 hours',
    heartbeatTimeout: '15 seconds',
    retry: { initialInterval: '500 milliseconds', maximumInterval: '20 seconds', maximumAttempts: 50 },
  });

/** Reads every window that is not done, and records what is then complete. */
async function readWindows({ source, range, plan }: SyncInput): Promise<SyncResult> {
  const { startSync, listOpenWindows, readWindow, finishSync } = getActivities();
  const { syncId, concurrency } = plan ?? (await startSync(source, range ?? null));
  for (;;) {
    const { windows, ...progress } = await listOpenWindows(syncId);
    if (windows.length === 0) return finishSync(syncId);

    const windowQueue = windows.values();
    const drainQueue = async () => {
      for (const { id, summary } of windowQueue) {
        for (let isDone = false; !isDone;) {
          if (workflowInfo().continueAsNewSuggested) return;
          setCurrentDetails(
            `Read ${progress.spanCount} spans in ${progress.doneWindowCount} of ${progress.windowCount} windows.`,
          );
          const { spanCount, resumeAfterMs } = await readWindow.executeWithOptions({ summary }, [source, id]);
          progress.spanCount += spanCount;
          isDone = resumeAfterMs === undefined;
          if (resumeAfterMs !== undefined) await sleep(resumeAfterMs, { summary: 'Backing off' });
        }
        progress.doneWindowCount += 1;
      }
    };
    const scope = new CancellationScope();
    await scope.run(() => Promise.all(Array.from({ length: concurrency }, drainQueue))).finally(() => scope.cancel());
    if (workflowInfo().continueAsNewSuggested) {
      return continueAsNew<typeof syncWorkflow>({ source, range, plan: { syncId, concurrency } });
    }
  }
}

/** Fetches a time range from a source, and fails unless all of it was read. Only ids and counts pass through Temporal. */
export async function syncWorkflow(input: SyncInput): Promise<SyncResult> {
  const { source, range } = input;
  const result = await readWindows(input).catch(async (error) => {
    if (!(error instanceof ActivityFailure) || isCancellation(error)) throw error;
    const cause = rootCause(error) ?? error.message;
    // Fails only if the source has been removed.
    await getActivities()
      .recordSourceError(source, cause)
      .catch(() => {});
    throw ApplicationFailure.nonRetryable(`Cannot read source ${source}: ${cause.replace(/\.$/, '')}.`, 'SourceFailed');
  });

  // What the tail stores is posted by the reconcile Schedule, once its traces are idle.
  if (range) {
    setCurrentDetails(`Read ${result.spans} spans. Posting everything that is pending.`);
    await executeChild<typeof reconcileWorkflow>('reconcileWorkflow', {
      workflowId: `${workflowInfo().workflowId}.reconcile`,
      args: [{ everything: true }],
      typedSearchAttributes: [{ key: KIND_ATTRIBUTE, value: 'reconcile' }],
    });
  }
  setCurrentDetails(`Read ${result.spans} spans in ${result.windows} windows.`);
  if (!result.problem) return result;
  throw ApplicationFailure.nonRetryable(
    `Source ${source} is incomplete: ${result.problem}. The ${result.spans} spans that it returned are stored.`,
    'SourceIncomplete',
  );
}
