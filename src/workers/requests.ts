import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { signalPeriodApproval, startPeriodWorkflow, wakeCase } from '../activities/temporal-context.js';
import { findCase } from '../cases/case-repository.js';
import { type Contest, contestCharges } from '../cases/contest-service.js';
import { storeDecision } from '../cases/decision-service.js';
import type { Decision } from '../cases/decisions.js';
import { isAwaitingSettlement } from '../cases/state-machine.js';
import type { CaseRecord } from '../cases/types.js';
import { type Period, requirePeriod } from '../common/time.js';
import { requirePeriodEnded } from '../ledger/period-service.js';
import type { reconcileWorkflow } from '../workflows/index.js';
import { getWorkflowId, KIND_ATTRIBUTE } from '../workflows/names.js';
import type { TemporalContext } from './connection.js';

// User-initiated workflow requests. Each needs a running worker.

/** Starts a run that posts everything pending. Await the handle's `result()` for completion. */
export function startReconcile({ client, taskQueue }: TemporalContext) {
  const name = `reconcile-${new Date().toISOString().slice(0, 19)}Z-${randomUUID().slice(0, 4)}`;
  return client.workflow.start<typeof reconcileWorkflow>('reconcileWorkflow', {
    workflowId: getWorkflowId(taskQueue, name),
    taskQueue,
    args: [{ everything: true }],
    staticSummary: 'Post everything that is pending',
    typedSearchAttributes: [{ key: KIND_ATTRIBUTE, value: 'reconcile' }],
  });
}

export const runReconcile = async (temporalContext: TemporalContext) =>
  (await startReconcile(temporalContext)).result();

const SIGNAL_TIMEOUT_MS = 3000;

/** The change is already committed in Postgres. If the signal fails, the next reconcile run sends it. */
function tryWakeCase(temporalContext: TemporalContext, caseRow: CaseRecord): Promise<boolean> {
  const deadline = Date.now() + SIGNAL_TIMEOUT_MS;
  return temporalContext.client
    .withDeadline(deadline, () => wakeCase(temporalContext, caseRow))
    .then(
      () => true,
      () => false,
    );
}

/**
 * Stores a decision, signals its case, and waits up to `waitMs` for settlement. A case that is returned with an outcome
 * but not yet settled settles asynchronously.
 */
export async function submitDecision(
  temporalContext: TemporalContext,
  decision: Decision,
  waitMs = 10_000,
): Promise<CaseRecord> {
  let caseRow = await storeDecision(temporalContext.db, decision);
  if (!caseRow.stale && !isAwaitingSettlement(caseRow)) return caseRow;
  if (!(await tryWakeCase(temporalContext, caseRow))) return caseRow;
  const deadline = Date.now() + waitMs;
  for (
    let delayMs = 5;
    isAwaitingSettlement(caseRow) && Date.now() < deadline;
    delayMs = Math.min(delayMs * 1.2, 200)
  ) {
    await sleep(delayMs);
    caseRow = await findCase(temporalContext.db, caseRow.id);
  }
  return caseRow;
}

export async function submitContest(temporalContext: TemporalContext, contest: Contest): Promise<CaseRecord> {
  const opened = await contestCharges(temporalContext.db, contest);
  await tryWakeCase(temporalContext, opened);
  return opened;
}

/** Reconciles and closes a period that has ended, with no grace time, and waits until it is closed. */
export async function closePeriodNow(temporalContext: TemporalContext, period: Period, actor: string): Promise<void> {
  requirePeriodEnded(requirePeriod(period), new Date());
  await (await startPeriodWorkflow(temporalContext, { period, closeNowFor: actor })).result();
  await signalPeriodApproval(temporalContext, period);
}
