import { formatCaseDetails } from '../cases/case-description.js';
import { remindOrExpireCase, syncCase } from '../cases/case-service.js';
import type { CaseTimer } from '../cases/deadlines.js';
import { type BareSignal, recordSignal } from '../cases/signal-service.js';
import { summarizeCase } from '../cases/summary.js';
import type { CaseSummary } from '../cases/types.js';
import type { TemporalContext } from './temporal-context.js';

export interface CaseStatus extends CaseSummary {
  /** A Markdown summary for the Temporal UI. */
  story: string;
  /** The case's next timer. */
  alarm?: { kind: CaseTimer['kind']; at: string; inMs: number };
}

export function createCaseActivities({ db }: Pick<TemporalContext, 'db'>) {
  return {
    recordSignal: (caseId: string, signal: BareSignal): Promise<void> => recordSignal(db, caseId, signal),

    async settleIfDecided(caseId: string): Promise<CaseStatus> {
      const { caseRecord, timer, now, ignoredSignalReason } = await syncCase(db, caseId);
      return {
        ...summarizeCase(caseRecord),
        story: formatCaseDetails(caseRecord, ignoredSignalReason),
        ...(timer && {
          alarm: { kind: timer.kind, at: timer.at.toISOString(), inMs: timer.at.getTime() - now.getTime() },
        }),
      };
    },

    remindOrExpire: (caseId: string): Promise<void> => remindOrExpireCase(db, caseId),
  };
}
