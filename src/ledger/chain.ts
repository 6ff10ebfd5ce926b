import { computeSha256 } from '../common/hash.js';
import { type Money, sumMoney } from '../common/money.js';
import { type Period, toPeriod } from '../common/time.js';
import type { Account } from './shares.js';
import type { ChargeTotal } from './totals.js';

export interface LedgerEntry {
  /** The period in which the amount is booked. */
  period: Period;
  /** The period in which the calls started. */
  usagePeriod: Period;
  account: Account | 'provider';
  party: string;
  amount: Money;
}

export interface ChainHead {
  seq: number;
  hash: string;
}

export interface TransactionHeader {
  seq: number;
  key: string;
  postedAt: Date;
  inputHash: string;
  previousHash: string;
}

export type BookedCharge = Pick<ChargeTotal, 'day' | 'account' | 'party' | 'provider' | 'amount'> & { period: Period };

/** The hashed array is a stored format: changing it would invalidate every existing chain. */
export function computeTransactionHash(header: TransactionHeader, entries: readonly LedgerEntry[]): string {
  const { seq, key, postedAt, inputHash, previousHash } = header;
  const lines = entries.map(({ period, usagePeriod, account, party, amount }) => [
    period,
    usagePeriod,
    account,
    party,
    amount.toString(),
  ]);
  return computeSha256(JSON.stringify([previousHash, seq, key, postedAt.toISOString(), inputHash, lines]));
}

/** Debits each charge to its account and credits its provider, then sums the entries and drops those that are zero. */
export function buildEntries(charges: readonly BookedCharge[]): LedgerEntry[] {
  const entries = charges.flatMap(({ period, day, account, party, provider, amount }): LedgerEntry[] => [
    { period, usagePeriod: toPeriod(day), account, party, amount },
    { period, usagePeriod: toPeriod(day), account: 'provider', party: provider, amount: -amount },
  ]);
  return [...Map.groupBy(entries, (entry) => entry.period + entry.usagePeriod + entry.account + entry.party).values()]
    .map((group) => ({ ...group[0], amount: sumMoney(group.map((entry) => entry.amount)) }))
    .filter((entry) => entry.amount !== 0n);
}
