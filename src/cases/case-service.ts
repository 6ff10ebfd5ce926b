import type { Db } from '../database/connection.js';
import { withLedgerLock } from '../ledger/ledger-service.js';
import { findSettings } from '../settings/settings-repository.js';
import { findCase, findLastCaseStep, markCaseSeen } from './case-repository.js';
import { type CaseTimer, getNextTimer } from './deadlines.js';
import { settleCase } from './settlement-service.js';
import { isAwaitingSettlement } from './state-machine.js';
import { transitionCase } from './transition-service.js';
import type { CaseRecord } from './types.js';

// The operations that a case's workflow runs.

export interface CaseSyncResult {
  caseRecord: CaseRecord;
  timer: CaseTimer | undefined;
  /** The time on the database's clock. That clock decides when `timer` is due, so the wait must be measured on it. */
  now: Date;
  /** Why the last step was ignored, if it was a bare signal that was not valid. */
  ignoredSignalReason: string | undefined;
}

/** Settles the case if it is decided, clears its `stale` flag, and returns its current status. */
export async function syncCase(db: Db, caseId: string): Promise<CaseSyncResult> {
  let { caseRecord, now } = await markCaseSeen(db, caseId);
  if (isAwaitingSettlement(caseRecord)) {
    await withLedgerLock(db, (ledger) => settleCase(ledger, caseId));
    ({ caseRecord, now } = await markCaseSeen(db, caseId));
  }
  const timer = getNextTimer(caseRecord, (await findSettings(db)).settings.cases);
  const lastStep = await findLastCaseStep(db, caseId);
  const ignoredSignalReason = lastStep?.step === 'signal_ignored' ? (lastStep.reason ?? undefined) : undefined;
  return { caseRecord, timer, now, ignoredSignalReason };
}

/** Records a reminder or the expiry of the case, if one is due. Expiry escalates the case; it never accepts it. */
export function remindOrExpireCase(db: Db, caseId: string): Promise<void> {
  return withLedgerLock(db, async ({ trx, now }) => {
    const caseRecord = await findCase(trx, caseId);
    const timer = getNextTimer(caseRecord, (await findSettings(trx)).settings.cases);
    if (!timer || timer.at > now) return;
    await transitionCase(trx, caseRecord, { step: caseRecord.deadline <= now ? 'expired' : 'reminded', at: now });
  });
}
