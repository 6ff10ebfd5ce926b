import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import {
  ApplicationFailure,
  ChildWorkflowFailure,
  continueAsNew,
  executeChild,
  isCancellation,
  log,
  patched,
  rootCause,
  setCurrentDetails,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import type { WindowSummary } from '../activities/reconcile.js';
import { reconcileActivities } from './activities.js';
import { KIND_ATTRIBUTE, PERIOD_ATTRIBUTE, STATE_ATTRIBUTE } from './names.js';
import type { windowWorkflow } from './window.js';

const { cutWindows, advanceDrift, followUp } = reconcileActivities;

/** A run starts no further round after this many failures, which bounds the size of its payloads. */
const MAX_FAILED_WINDOWS = 200;

interface WindowFailure {
  windowId: number;
  message: string;
}

export interface ReconcileInput {
  /** Also include traces that may still receive spans. A scheduled run leaves those for later. */
  everything: boolean;
  /** The state carried across continue-as-new. */
  progress?: { pendingBy: string; windows: number; spans: number; failures?: WindowFailure[] };
}

/**
 * Posts the traces that were pending when it started, window by window, and then wakes the affected cases. If a window
 * fails, the run finishes its other work and then fails too, so that no period closes without that window.
 */
export async function reconcileWorkflow({
  everything,
  progress,
}: ReconcileInput): Promise<{ windows: number; spans: number }> {
  let { pendingBy, windows = 0, spans = 0 } = progress ?? {};
  const failures = progress?.failures ?? [];
  while (failures.length < MAX_FAILED_WINDOWS) {
    const failedWindowIds = failures.map(({ windowId }) => windowId);
    const round = await cutWindows({ everything, pendingBy, failedWindowIds });
    pendingBy = round.pendingBy;
    if (round.windows.length === 0) break;

    const finishedBefore = windows + failures.length;
    const windowQueue = round.windows.values();
    const drainQueue = async () => {
      for (const window of windowQueue) {
        const outcome = await runWindow(window);
        if (typeof outcome === 'object') failures.push(outcome);
        if (outcome !== 'posted') continue;
        windows += 1;
        spans += window.spans;
        setCurrentDetails(`Posted ${spans} spans in ${windows} windows.`);
      }
    };
    await Promise.all(Array.from({ length: round.atOnce }, drainQueue));
    if (windows + failures.length === finishedBefore) {
      await sleep('500 milliseconds', { summary: 'Another run has these windows' });
    }

    if (workflowInfo().continueAsNewSuggested) {
      await advanceDrift();
      return continueAsNew<typeof reconcileWorkflow>({ everything, progress: { pendingBy, windows, spans, failures } });
    }
  }
  await advanceDrift();
  await followUp({ scheduled: !everything });
  log.info('Reconcile run finished', { fields: { windows, spans, failedWindows: failures.length } });
  if (failures[0]) {
    const { windowId, message } = failures[0];
    throw ApplicationFailure.nonRetryable(
      `Window ${windowId} failed, and its traces remain pending (failed windows: ${failures.length}): ${message}`,
      'WindowsFailed',
    );
  }
  return { windows, spans };
}

/** Returns `skipped` if another run has already started the window. */
async function runWindow(window: WindowSummary): Promise<'posted' | 'skipped' | WindowFailure> {
  const { id, workflowId, from, to, traces, spans } = window;
  try {
    await executeChild<typeof windowWorkflow>('windowWorkflow', {
      workflowId,
      args: [{ windowId: id }],
      staticSummary: `${spans} spans in ${traces} traces, from ${from} to ${to}`,
      typedSearchAttributes: [
        { key: KIND_ATTRIBUTE, value: 'window' },
        { key: PERIOD_ATTRIBUTE, value: from.slice(0, 7) },
        { key: STATE_ATTRIBUTE, value: 'pending' },
      ],
    });
    return 'posted';
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return 'skipped';
    // In 0.1.0 histories a failed window failed the run immediately.
    if (error instanceof ChildWorkflowFailure && !isCancellation(error) && patched('continue-after-window-failure')) {
      return { windowId: id, message: rootCause(error) ?? error.message };
    }
    throw error;
  }
}
