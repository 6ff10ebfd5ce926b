import { getShareableUrl } from '../database/connection.js';
import { withStatementObservers } from '../database/progress.js';
import { createAuditActivities } from './audit.js';
import { createCaseActivities } from './cases.js';
import { createPeriodActivities } from './periods.js';
import { createPriceActivities } from './prices.js';
import { createReconcileActivities } from './reconcile.js';
import type { TemporalContext } from './temporal-context.js';
import { createWindowActivities } from './windows.js';

export function createActivities(temporalContext: TemporalContext) {
  // Each statement on this database heartbeats and checks for cancellation.
  const db = withStatementObservers(temporalContext.db);
  return {
    ...createReconcileActivities({ ...temporalContext, db }),
    ...createWindowActivities(db, getShareableUrl(temporalContext.db)),
    ...createCaseActivities({ db }),
    ...createPeriodActivities(db),
    ...createAuditActivities(db),
    ...createPriceActivities(db),
  };
}
