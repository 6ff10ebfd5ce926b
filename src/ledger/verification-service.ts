import { sumMoney } from '../common/money.js';
import { type Db, withSnapshot } from '../database/connection.js';
import { buildEntries, type ChainHead, computeTransactionHash } from './chain.js';
import { findChainHead, listEntries, listTransactions, sumEntries } from './ledger-repository.js';
import { compareClosesWithChain } from './period-repository.js';
import { findRowDifferences } from './row-differences.js';
import { sumChargesByMonth } from './totals-repository.js';

export interface InvariantCheck {
  name: string;
  /** Yields one message for each violation. */
  findViolations(db: Db): AsyncIterable<string>;
}

export interface Verification {
  ok: boolean;
  head: ChainHead;
  checks: { name: string; faults: string[] }[];
}

const MAX_VIOLATIONS_PER_CHECK = 20;
const TRANSACTIONS_PER_PAGE = 1000;

async function* findChainViolations(db: Db): AsyncIterable<string> {
  let previous: ChainHead = { seq: 0, hash: '' };
  for (;;) {
    const page = await listTransactions(db, previous.seq, TRANSACTIONS_PER_PAGE);
    // After the last page there is no upper bound, which finds entries beyond the end of the chain.
    const entriesBySeq = Map.groupBy(await listEntries(db, previous.seq, page.at(-1)?.seq), (entry) => entry.seq);
    for (const transaction of page) {
      const { seq, key } = transaction;
      const label = `Transaction ${seq} (${key})`;
      const entries = entriesBySeq.get(seq) ?? [];
      entriesBySeq.delete(seq);
      if (seq !== previous.seq + 1) yield `Transaction ${previous.seq + 1} has been deleted.`;
      else if (transaction.previousHash !== previous.hash) yield `${label} does not follow from the one before.`;
      if (entries.length !== transaction.entries) {
        const change = entries.length > transaction.entries ? 'added to' : 'deleted from';
        yield `An entry has been ${change} transaction ${seq} (${key}): it has ${entries.length}, and was posted with ${transaction.entries}.`;
      } else if (computeTransactionHash(transaction, entries) !== transaction.hash) {
        yield `${label} or one of its entries has been edited: it does not match its hash.`;
      }
      if (sumMoney(entries.map((entry) => entry.amount)) !== 0n) yield `${label} does not balance.`;
      previous = transaction;
    }
    for (const seq of entriesBySeq.keys()) yield `There are entries for transaction ${seq}, which does not exist.`;
    if (page.length === 0) break;
  }
  const head = await findChainHead(db);
  if (head.seq !== previous.seq || head.hash !== previous.hash) {
    yield `The chain ends at transaction ${previous.seq}, which is not its recorded head, transaction ${head.seq}.`;
  }
}

async function* findTotalsViolations(db: Db): AsyncIterable<string> {
  const entries = await sumEntries(db);
  const expectedEntries = buildEntries(await sumChargesByMonth(db));
  const keys = ['period', 'usagePeriod', 'account', 'party'] as const;
  yield* findRowDifferences(['the entries', entries], ['the daily totals', expectedEntries], keys, ['amount']);
}

async function* findPeriodViolations(db: Db): AsyncIterable<string> {
  for (const { period, isRecorded, isInChain, hasLateEntries } of await compareClosesWithChain(db)) {
    if (isRecorded !== isInChain) yield `The chain and the list of periods disagree on whether ${period} is closed.`;
    if (hasLateEntries) yield `Entries were posted to ${period} after it closed.`;
  }
}

export const CHAIN_CHECK: InvariantCheck = {
  name: 'Every transaction balances and matches its hash',
  findViolations: findChainViolations,
};

export const TOTALS_CHECK: InvariantCheck = {
  name: 'The entries equal the daily totals',
  findViolations: findTotalsViolations,
};

export const PERIOD_CHECK: InvariantCheck = {
  name: 'Nothing was posted to a closed period',
  findViolations: findPeriodViolations,
};

/** Runs `checks` on one snapshot, so that concurrent postings cannot cause false violations. */
export function runChecks(db: Db, checks: readonly InvariantCheck[]): Promise<Verification> {
  return withSnapshot(db, async (snapshot) => {
    const results: Verification['checks'] = [];
    for (const { name, findViolations } of checks) {
      const violations: string[] = [];
      for await (const violation of findViolations(snapshot)) {
        if (violations.push(violation) === MAX_VIOLATIONS_PER_CHECK) break;
      }
      results.push({ name, faults: violations });
    }
    const ok = results.every(({ faults }) => faults.length === 0);
    return { ok, head: await findChainHead(snapshot), checks: results };
  });
}
