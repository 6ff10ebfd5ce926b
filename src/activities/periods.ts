import { closePeriod } from '../billing/period-close-service.js';
import { issueStatements } from '../billing/statements/issue-service.js';
import { getPeriodEnd, HOUR_MS, type Period, requirePeriod } from '../common/time.js';
import type { Db } from '../database/connection.js';
import { findPeriodApproval, insertPeriodApproval } from '../ledger/period-calendar-repository.js';
import { findPeriodClose } from '../ledger/period-repository.js';
import { findSettings } from '../settings/settings-repository.js';
import { findSourceBlocker } from '../sources/period-service.js';

/** The actors that the period workflow passes for a scheduled close. */
const SCHEDULE_ACTOR = 'schedule';
const APPROVED_SCHEDULE_ACTOR = 'schedule, with approval';

export function createPeriodActivities(db: Db) {
  return {
    async planClose(period: Period) {
      requirePeriod(period);
      const { graceHours, requireApproval } = (await findSettings(db)).settings.periods;
      const closed = (await findPeriodClose(db, period)) !== undefined;
      const graceLeftMs = getPeriodEnd(period).getTime() + graceHours * HOUR_MS - Date.now();
      return {
        closed,
        graceLeftMs,
        sourceBlocker: closed ? undefined : await findSourceBlocker(db, period),
        needsApproval: requireApproval && !closed && !(await findPeriodApproval(db, period)),
      };
    },

    async closePeriod(period: Period, actor: string): Promise<void> {
      // A bare signal is the only approval that is not stored before it reaches the workflow.
      if (actor === APPROVED_SCHEDULE_ACTOR && !(await findPeriodClose(db, period)))
        await insertPeriodApproval(db, period, 'operator, by signal');
      const isApproved = actor === SCHEDULE_ACTOR && (await findPeriodApproval(db, period));
      await closePeriod(db, period, isApproved ? APPROVED_SCHEDULE_ACTOR : actor, issueStatements);
    },
  };
}
