// Brings Temporal in line with Postgres, which is the source of truth: signals and workflows can be lost.

import { setTimeout as sleep } from 'node:timers/promises';
import { hasStaleCase, listCasesNeedingWorkflow } from '../cases/case-repository.js';
import { isAwaitingSettlement } from '../cases/state-machine.js';
import type { CaseRecord } from '../cases/types.js';
import { addPeriods, getPeriodAt, HOUR_MS } from '../common/time.js';
import type { Db } from '../database/connection.js';
import { loadPeriodCalendar } from '../ledger/period-calendar-repository.js';
import { getCaseWorkflowId } from '../workflows/names.js';
import { getActivityMonitor } from './monitor.js';
import {
  buildRunningQuery,
  signalPeriodApproval,
  startPeriodWorkflow,
  type TemporalContext,
  wakeCase,
} from './temporal-context.js';

const WAKE_CONCURRENCY = 40;
const WAKE_TIMEOUT_MS = 5000;
const POLL_INTERVAL_MS = 25;

/** Waits until the workflows of these cases have read them, or for WAKE_TIMEOUT_MS. */
async function waitUntilCasesRead(db: Db, cases: readonly CaseRecord[]): Promise<void> {
  const ids = cases.map(({ id }) => id);
  const deadline = Date.now() + WAKE_TIMEOUT_MS;
  while (Date.now() < deadline && (await hasStaleCase(db, ids))) await sleep(POLL_INTERVAL_MS);
}

async function listRunningCaseWorkflows(temporalContext: TemporalContext): Promise<Set<string>> {
  const monitor = getActivityMonitor();
  const query = buildRunningQuery(temporalContext, 'caseWorkflow');
  const workflowIds = new Set<string>();
  for await (const { workflowId } of temporalContext.client.workflow.list({ query })) {
    workflowIds.add(workflowId);
    monitor?.throwIfCancelled();
    monitor?.reportProgress();
  }
  return workflowIds;
}

/** Wakes each case that has changed or has an unapplied decision, and restarts each that has no workflow. */
export async function wakeCases(temporalContext: TemporalContext): Promise<void> {
  const { db, taskQueue } = temporalContext;
  const cases = await listCasesNeedingWorkflow(db);
  const isIdle = (caseRow: CaseRecord) => !caseRow.stale && !isAwaitingSettlement(caseRow);
  const runningIds = cases.some(isIdle) ? await listRunningCaseWorkflows(temporalContext) : new Set();
  const due = cases.filter((caseRow) => !isIdle(caseRow) || !runningIds.has(getCaseWorkflowId(taskQueue, caseRow.id)));
  const wakeAndReport = async (caseRow: CaseRecord) => {
    await wakeCase(temporalContext, caseRow);
    getActivityMonitor()?.reportProgress();
  };
  while (due.length > 0) {
    const group = due.splice(0, WAKE_CONCURRENCY);
    await Promise.all(group.map(wakeAndReport));
    // Waking every workflow at once would thrash the workflow cache and delay decisions.
    if (due.length > 0) await waitUntilCasesRead(db, group);
  }
}

/** Restarts the close of each scheduled, backfilled or approved period whose workflow or approval signal was lost. */
export async function resumePeriodCloses(temporalContext: TemporalContext): Promise<void> {
  const { scheduledSince, closes, backfilledPeriods, approvals } = await loadPeriodCalendar(temporalContext.db);
  // The hour's lag gives the Schedule time to start the period that has just ended.
  const currentPeriod = getPeriodAt(new Date(Date.now() - HOUR_MS));
  const periods = new Set([...backfilledPeriods.filter((period) => period < currentPeriod), ...approvals.keys()]);
  for (
    let period = scheduledSince ? getPeriodAt(scheduledSince) : currentPeriod;
    period < currentPeriod;
    period = addPeriods(period, 1)
  )
    periods.add(period);
  for (const period of [...periods].sort()) {
    if (closes.has(period)) continue;
    const query = `${buildRunningQuery(temporalContext, 'periodWorkflow')} and SpanledgerPeriod = '${period}'`;
    const { count } = await temporalContext.client.workflow.count(query);
    if (count === 0) await startPeriodWorkflow(temporalContext, { period });
    else if (approvals.has(period)) await signalPeriodApproval(temporalContext, period);
  }
}
