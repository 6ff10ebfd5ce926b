import { ActivityFailure, ApplicationFailure, setCurrentDetails, upsertSearchAttributes } from '@temporalio/workflow';
import type { WindowResult } from '../database/tables.js';
import { windowActivities } from './activities.js';
import { STATE_ATTRIBUTE } from './names.js';

const { fetchSpans, runGate, classifyAndPost, isolateFault } = windowActivities;

/**
 * Evaluates and posts one window of traces. Its spans stay in Postgres: only its id and totals pass through Temporal.
 */
export async function windowWorkflow({ windowId }: { windowId: number }): Promise<WindowResult> {
  try {
    setCurrentDetails('Fetching its spans.');
    const { traces, spans } = await fetchSpans(windowId);
    setCurrentDetails(`Running the correlation gate on ${spans} spans in ${traces} traces.`);
    const { findings } = await runGate(windowId);
    setCurrentDetails(`Pricing, classifying and posting. The gate has ${findings} findings.`);
    const result = await classifyAndPost(windowId);

    const { total, held, quarantined } = result.usd;
    setCurrentDetails(
      `Posted ${total} USD for ${result.calls} calls, with ${held} held and ${quarantined} quarantined. ${findings} findings.`,
    );
    upsertSearchAttributes([{ key: STATE_ATTRIBUTE, value: 'posted' }]);
    return result;
  } catch (error) {
    const cause = error instanceof ActivityFailure ? error.cause : undefined;
    if (!(cause instanceof ApplicationFailure)) throw error;
    if (cause.type === 'InternalError') {
      setCurrentDetails('Failed with a programming error. Its traces stay pending, and the next run retries them.');
      upsertSearchAttributes([{ key: STATE_ATTRIBUTE, value: 'failed' }]);
    }
    if (cause.type !== 'Unprocessable') throw error;
    setCurrentDetails('One of its traces cannot be processed, so it was split, or that trace was set aside.');
    upsertSearchAttributes([{ key: STATE_ATTRIBUTE, value: 'split' }]);
    return isolateFault(windowId, cause.message);
  }
}
