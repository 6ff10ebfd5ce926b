import { UserError } from '../common/errors.js';
import { getPeriodEnd, type Period } from '../common/time.js';
import { appendTransaction, type LockedLedger } from './ledger-service.js';
import { insertPeriodClose } from './period-repository.js';

export function requirePeriodEnded(period: Period, now: Date): void {
  if (getPeriodEnd(period) > now) throw new UserError('conflict', `${period} has not ended, so it cannot be closed.`);
}

/** Appends the close to the chain, with the hash of the period's statements. Postgres then rejects entries in `period`. */
export async function recordPeriodClose(
  ledger: LockedLedger,
  period: Period,
  { actor, statementsHash }: { actor: string; statementsHash: string },
): Promise<void> {
  await appendTransaction(ledger, `close:${period}`, statementsHash, []);
  await insertPeriodClose(ledger.trx, { period, closedAt: ledger.now, closedBy: actor });
}
