// Timeouts and retry policies, by class of activity. Every activity is idempotent, so it can be retried for as long as
// an outage lasts. `heartbeatTimeout` detects a dead worker or a hung attempt, and `startToCloseTimeout` bounds an
// attempt that keeps reporting progress.
import { proxyActivities } from '@temporalio/workflow';
import type { createAuditActivities } from '../activities/audit.js';
import type { createCaseActivities } from '../activities/cases.js';
import type { createPeriodActivities } from '../activities/periods.js';
import type { createPriceActivities } from '../activities/prices.js';
import type { createReconcileActivities } from '../activities/reconcile.js';
import type { createWindowActivities } from '../activities/windows.js';

/** Short transactions on one case, for which a user may be waiting. */
export const caseActivities = proxyActivities<ReturnType<typeof createCaseActivities>>({
  startToCloseTimeout: '15 minutes',
  heartbeatTimeout: '15 seconds',
  retry: { initialInterval: '200 milliseconds', maximumInterval: '5 seconds' },
});

/** Bounded by the size of one window. */
export const windowActivities = proxyActivities<ReturnType<typeof createWindowActivities>>({
  startToCloseTimeout: '1 hour',
  heartbeatTimeout: '15 seconds',
  retry: { initialInterval: '200 milliseconds', maximumInterval: '10 seconds' },
});

/** Proportional to the backlog, or to the number of open cases. */
export const reconcileActivities = proxyActivities<ReturnType<typeof createReconcileActivities>>({
  startToCloseTimeout: '2 hours',
  heartbeatTimeout: '15 seconds',
  retry: { initialInterval: '500 milliseconds', maximumInterval: '10 seconds' },
});

/** A close holds the ledger's lock and restarts from the beginning, so it is retried less eagerly. */
export const periodActivities = proxyActivities<ReturnType<typeof createPeriodActivities>>({
  startToCloseTimeout: '6 hours',
  heartbeatTimeout: '1 minute',
  retry: { initialInterval: '1 second', maximumInterval: '30 seconds' },
});

/** These scan the whole ledger. Attempts are limited, because the next day's audit repeats the work. */
export const auditActivities = proxyActivities<ReturnType<typeof createAuditActivities>>({
  startToCloseTimeout: '12 hours',
  heartbeatTimeout: '2 minutes',
  retry: { initialInterval: '1 second', maximumInterval: '10 minutes', maximumAttempts: 20 },
});

/** One download. Attempts are limited, because the next scheduled run repeats it. */
export const priceActivities = proxyActivities<ReturnType<typeof createPriceActivities>>({
  startToCloseTimeout: '30 minutes',
  heartbeatTimeout: '2 minutes',
  retry: { initialInterval: '10 seconds', maximumAttempts: 4 },
});
