import { verifyAllInvariants } from '../billing/verification-service.js';
import { addDays, toDay } from '../common/time.js';
import type { Db } from '../database/connection.js';
import { emitEvents } from '../notifications/event-repository.js';
import { findSettings } from '../settings/settings-repository.js';
import { pruneTraces } from '../traces/retention-service.js';

export function createAuditActivities(db: Db) {
  return {
    async pruneSpanDetail(): Promise<number> {
      const { days } = (await findSettings(db)).settings.retention;
      return days > 0 ? pruneTraces(db, addDays(toDay(Date.now() * 1000), -days)) : 0;
    },

    async verifyLedger(): Promise<{ faults: number; transactions: number }> {
      const { checks, head } = await verifyAllInvariants(db);
      const faults = checks.flatMap((check) => check.faults);
      if (faults.length > 0) await emitEvents(db, [{ type: 'VerificationFailed', data: { faults } }]);
      return { faults: faults.length, transactions: head.seq };
    },
  };
}
