import { applyStandingAnswers } from '../cases/decision-service.js';
import { settleCasesInPeriod } from '../cases/settlement-service.js';
import type { Period } from '../common/time.js';
import type { Db } from '../database/connection.js';
import { type LockedLedger, withLedgerLock } from '../ledger/ledger-service.js';
import { recordPeriodClose, requirePeriodEnded } from '../ledger/period-service.js';
import { requireCompleteSources } from '../sources/period-service.js';
import { freezeExchangeRates } from './currencies/exchange-rate-repository.js';
import { settleAtClose } from './settlement/settlement-service.js';

/** Issues the period's statements, and returns a hash of them all for the chain. */
export type IssueStatements = (ledger: LockedLedger, period: Period) => Promise<string>;

/** Closes `period` in one transaction, even if it has undecided cases. Does nothing if it is already closed. */
export function closePeriod(db: Db, period: Period, actor: string, issueStatements: IssueStatements): Promise<void> {
  return withLedgerLock(db, async (ledger) => {
    if (ledger.closed.has(period)) return;
    requirePeriodEnded(period, ledger.now);
    await requireCompleteSources(ledger.trx, period);
    await applyStandingAnswers(ledger, period);
    await settleCasesInPeriod(ledger, period);
    await settleAtClose(ledger, period, actor);
    await freezeExchangeRates(ledger.trx, period);
    await recordPeriodClose(ledger, period, { actor, statementsHash: await issueStatements(ledger, period) });
  });
}
