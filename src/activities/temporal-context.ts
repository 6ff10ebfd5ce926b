import type { Client } from '@temporalio/client';
import { WorkflowNotFoundError } from '@temporalio/common';
import { formatCaseTitle } from '../cases/case-description.js';
import type { CaseRecord } from '../cases/types.js';
import { type Period, requirePeriod } from '../common/time.js';
import type { Db } from '../database/connection.js';
import type { caseWorkflow, periodWorkflow } from '../workflows/index.js';
import {
  getCaseWorkflowId,
  getWorkflowId,
  KIND_ATTRIBUTE,
  PERIOD_ATTRIBUTE,
  PRINCIPAL_ATTRIBUTE,
  STATE_ATTRIBUTE,
} from '../workflows/names.js';
import type { PeriodInput } from '../workflows/period.js';

/** A ledger's database, and the Temporal client and task queue that run its workflows. */
export interface TemporalContext {
  db: Db;
  client: Client;
  taskQueue: string;
}

/** A visibility query for this ledger's running workflows of one type. */
export const buildRunningQuery = ({ taskQueue }: TemporalContext, type: string): string =>
  `TaskQueue = '${taskQueue}' and WorkflowType = '${type}' and ExecutionStatus = 'Running'`;

/** Signals a case's workflow to re-read the case from Postgres, starting the workflow if it is not running. */
export async function wakeCase({ client, taskQueue }: TemporalContext, caseRow: CaseRecord): Promise<void> {
  await client.workflow.signalWithStart<typeof caseWorkflow>('caseWorkflow', {
    workflowId: getCaseWorkflowId(taskQueue, caseRow.id),
    taskQueue,
    args: [{ caseId: caseRow.id }],
    signal: 'wake',
    staticSummary: formatCaseTitle(caseRow),
    typedSearchAttributes: [
      { key: KIND_ATTRIBUTE, value: caseRow.kind },
      { key: PERIOD_ATTRIBUTE, value: caseRow.period },
      { key: STATE_ATTRIBUTE, value: caseRow.state },
      { key: PRINCIPAL_ATTRIBUTE, value: [...new Set([caseRow.emitter, caseRow.respondent])] },
    ],
  });
}

export function startPeriodWorkflow({ client, taskQueue }: TemporalContext, input: PeriodInput & { period: Period }) {
  return client.workflow.start<typeof periodWorkflow>('periodWorkflow', {
    workflowId: getWorkflowId(taskQueue, `${input.closeNowFor ? 'close' : 'period'}-${input.period}`),
    workflowIdConflictPolicy: 'USE_EXISTING',
    taskQueue,
    args: [input],
    staticSummary: `Close ${input.period}`,
    typedSearchAttributes: [
      { key: KIND_ATTRIBUTE, value: 'period' },
      { key: PERIOD_ATTRIBUTE, value: input.period },
    ],
  });
}

/** Sends `approve` to the period's running workflows. Returns false if there is none. */
export async function signalPeriodApproval(temporalContext: TemporalContext, period: Period): Promise<boolean> {
  const query = `${buildRunningQuery(temporalContext, 'periodWorkflow')} and SpanledgerPeriod = '${requirePeriod(period)}'`;
  let signalled = false;
  for await (const { workflowId } of temporalContext.client.workflow.list({ query })) {
    try {
      await temporalContext.client.workflow.getHandle(workflowId).signal('approve');
      signalled = true;
    } catch (error) {
      // Visibility is eventually consistent, so the list can include workflows that have just ended.
      if (!(error instanceof WorkflowNotFoundError)) throw error;
    }
  }
  return signalled;
}

/** Ensures that a workflow closes an approved period, whether or not one was waiting. */
export async function resumeApprovedPeriod(temporalContext: TemporalContext, period: Period): Promise<void> {
  if (!(await signalPeriodApproval(temporalContext, period))) await startPeriodWorkflow(temporalContext, { period });
}
