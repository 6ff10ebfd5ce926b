import { emitBudgetAlerts } from '../billing/budgets/budget-service.js';
import { toDay } from '../common/time.js';
import { reportInactivePrincipals } from '../notifications/inactivity-service.js';
import { advanceDriftSums } from '../reconciliation/gate-service.js';
import { planWindows, type WindowRequest } from '../reconciliation/window-planning-service.js';
import { emitSpikeEvents } from '../reporting/spend/spike-service.js';
import { shrinkPending } from '../traces/pending-repository.js';
import { getWorkflowId } from '../workflows/names.js';
import type { TemporalContext } from './temporal-context.js';
import { resumePeriodCloses, wakeCases } from './workflow-recovery.js';

export interface WindowSummary {
  id: number;
  workflowId: string;
  from: string;
  to: string;
  traces: number;
  spans: number;
}

const formatTimestamp = (timeUs: number): string => `${new Date(timeUs / 1000).toISOString().slice(0, 19)}Z`;

export function createReconcileActivities(temporalContext: TemporalContext) {
  const { db } = temporalContext;
  return {
    async cutWindows(request: WindowRequest) {
      const { pendingBy, windows, concurrency } = await planWindows(db, request);
      const summaries = windows.map(
        ({ id, fromUs, toUs, traces, spans }): WindowSummary => ({
          id,
          workflowId: getWorkflowId(temporalContext.taskQueue, `window-${id}-from-${toDay(fromUs)}`),
          from: formatTimestamp(fromUs),
          to: formatTimestamp(toUs),
          traces,
          spans,
        }),
      );
      return { pendingBy, windows: summaries, atOnce: concurrency };
    },

    advanceDrift: (): Promise<void> => advanceDriftSums(db),

    /** Runs the steps that depend on a run's postings. */
    async followUp({ scheduled }: { scheduled: boolean }): Promise<void> {
      await wakeCases(temporalContext);
      await emitBudgetAlerts(db);
      await emitSpikeEvents(db);
      if (scheduled) await resumePeriodCloses(temporalContext);
      if (scheduled) await reportInactivePrincipals(db);
      await shrinkPending(db);
    },
  };
}
