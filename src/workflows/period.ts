import { defineSearchAttributeKey } from '@temporalio/common';
import {
  ApplicationFailure,
  condition,
  continueAsNew,
  defineSignal,
  executeChild,
  patched,
  setCurrentDetails,
  setHandler,
  sleep,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';
import type { Period } from '../common/time.js';
import { periodActivities, reconcileActivities } from './activities.js';
import { KIND_ATTRIBUTE, PERIOD_ATTRIBUTE, STATE_ATTRIBUTE } from './names.js';
import type { reconcileWorkflow } from './reconcile.js';

const { planClose, closePeriod } = periodActivities;
const { followUp } = reconcileActivities;

export const approveSignal = defineSignal('approve');

const SCHEDULED_AT_ATTRIBUTE = defineSearchAttributeKey('TemporalScheduledStartTime', 'DATETIME');

const SOURCE_POLL_MS = { initial: 2000, max: 900_000 };

export interface PeriodInput {
  /** Omitted by the Schedule: defaults to the period that ended when it fired. */
  period?: Period;
  /** The actor who requested an immediate close, which skips the grace time and the approval. */
  closeNowFor?: string;
}

function getScheduledPeriod(): Period {
  const firedAt = workflowInfo().typedSearchAttributes.get(SCHEDULED_AT_ATTRIBUTE);
  if (!firedAt) throw ApplicationFailure.nonRetryable('period is required, as in {"period":"2026-11"}');
  return new Date(Date.UTC(firedAt.getUTCFullYear(), firedAt.getUTCMonth() - 1)).toISOString().slice(0, 7);
}

function publishState(state: string, details: string): void {
  upsertSearchAttributes([{ key: STATE_ATTRIBUTE, value: state }]);
  setCurrentDetails(details);
}

async function reconcileEverything(step: string): Promise<void> {
  publishState('reconciling', 'Posting everything that is pending.');
  await executeChild<typeof reconcileWorkflow>('reconcileWorkflow', {
    workflowId: `${workflowInfo().workflowId}.${step}`,
    args: [{ everything: true }],
    typedSearchAttributes: [{ key: KIND_ATTRIBUTE, value: 'reconcile' }],
  });
}

/** Polls until each source is complete or waived. An approval, which a manual close also sends, ends the current delay. */
async function waitForSources(period: Period, isApproved: () => boolean): Promise<void> {
  for (let delayMs = SOURCE_POLL_MS.initial; ; delayMs = Math.min(2 * delayMs, SOURCE_POLL_MS.max)) {
    const wasApproved = isApproved();
    const { sourceBlocker } = await planClose(period);
    if (!sourceBlocker) return;
    if (workflowInfo().continueAsNewSuggested) await continueAsNew<typeof periodWorkflow>({ period });
    publishState('awaiting-sources', sourceBlocker);
    await condition(() => isApproved() !== wasApproved, delayMs, { summary: 'Waiting for sources' });
  }
}

/** Waits for a period's grace time, reconciles, and issues its statements even if cases are still open. */
export async function periodWorkflow({
  period = getScheduledPeriod(),
  closeNowFor,
}: PeriodInput = {}): Promise<{ period: Period }> {
  let approved = closeNowFor !== undefined;
  setHandler(
    approveSignal,
    () => {
      approved = true;
    },
    { description: 'Let the statements be issued' },
  );
  upsertSearchAttributes([{ key: PERIOD_ATTRIBUTE, value: period }]);

  const { closed, graceLeftMs } = await planClose(period);
  if (!closed) {
    if (closeNowFor === undefined && graceLeftMs > 0) {
      publishState('grace', `${period} has ended. Late spans still count until its grace time is over.`);
      await sleep(graceLeftMs, { summary: 'Grace time' });
    }
    if (closeNowFor === undefined && patched('await-sources')) await waitForSources(period, () => approved);
    await reconcileEverything('reconcile');
    if (!approved && (await planClose(period)).needsApproval) {
      publishState('awaiting-approval', `${period} is reconciled. Send the approve signal to issue its statements.`);
      await condition(() => approved);
      await reconcileEverything('reconcile-after-approval');
    }
    await closePeriod(period, closeNowFor ?? (approved ? 'schedule, with approval' : 'schedule'));
    await followUp({ scheduled: false });
  }
  publishState('closed', `${period} is closed, and its statements are issued.`);
  return { period };
}
