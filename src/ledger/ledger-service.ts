import { type Day, getPeriodAt, type Period, toPeriod } from '../common/time.js';
import type { Db, Trx } from '../database/connection.js';
import { type ChainHead, computeTransactionHash, type LedgerEntry } from './chain.js';
import { insertTransaction, lockLedgerRow } from './ledger-repository.js';
import { findClockAndClosedPeriods } from './period-repository.js';

/** The ledger while its lock is held. Every function that moves money or changes a case requires one. */
export interface LockedLedger {
  trx: Trx;
  now: Date;
  head: ChainHead;
  rulesVersion: number;
  closed: ReadonlySet<Period>;
}

export async function lockLedger(trx: Trx): Promise<LockedLedger> {
  const { headSeq, headHash, rulesVersion } = await lockLedgerRow(trx);
  // A separate statement, so that its snapshot includes a close that committed while this one waited for the lock.
  const { now, closedPeriods } = await findClockAndClosedPeriods(trx);
  return { trx, now, head: { seq: headSeq, hash: headHash }, rulesVersion, closed: new Set(closedPeriods) };
}

export const withLedgerLock = <T>(db: Db, callback: (ledger: LockedLedger) => Promise<T>): Promise<T> =>
  db.transaction().execute(async (trx) => callback(await lockLedger(trx)));

/** Returns the period of `day` while that is open, and otherwise the current period, which takes corrections. */
export const getBookingPeriod = ({ closed, now }: LockedLedger, day: Day): Period =>
  closed.has(toPeriod(day)) ? getPeriodAt(now) : toPeriod(day);

/** Appends one transaction. Postgres rejects it if `key` exists, or if it does not balance or follow the head. */
export async function appendTransaction(
  ledger: LockedLedger,
  key: string,
  inputHash: string,
  entries: readonly LedgerEntry[],
): Promise<void> {
  const seq = ledger.head.seq + 1;
  const header = { seq, key, postedAt: ledger.now, inputHash, previousHash: ledger.head.hash };
  const hash = computeTransactionHash(header, entries);
  await insertTransaction(ledger.trx, { ...header, hash }, entries);
  ledger.head = { seq, hash };
}
