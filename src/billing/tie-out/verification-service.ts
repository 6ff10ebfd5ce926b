import { computeSha256 } from '../../common/hash.js';
import { type Money, parseUsd, toUsd } from '../../common/money.js';
import { type Period, toPeriod } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import type { InvariantCheck } from '../../ledger/verification-service.js';
import type { GapPosting } from './gap-rules.js';
import { findGapPostingHashes, findNonCallChargeTotals } from './tie-out-repository.js';

async function* findGapViolations(db: Db): AsyncIterable<string> {
  const differences = new Map<string, Money>();
  const addDifference = (
    bookedIn: Period,
    period: Period,
    provider: string,
    principal: string,
    item: string,
    amount: Money,
  ) => {
    const description = `${principal}'s share of the ${provider} ${item} of ${period}, booked in ${bookedIn},`;
    differences.set(description, (differences.get(description) ?? 0n) + amount);
  };
  for (const { key, hash, document } of await findGapPostingHashes(db)) {
    if (document === null || computeSha256(document) !== hash) {
      yield `The record of ${key} has been ${document === null ? 'deleted' : hash === null ? 'added' : 'changed'}.`;
      continue;
    }
    const { bookedIn, period, shares } = JSON.parse(document) as GapPosting;
    for (const { provider, principal, item = 'gap', usd } of shares)
      addDifference(bookedIn, period, provider, principal, item, -parseUsd(usd));
  }
  for (const row of await findNonCallChargeTotals(db)) {
    addDifference(row.period, toPeriod(row.day), row.provider, row.party, row.item, row.amount);
  }
  for (const [description, amount] of differences) {
    if (amount !== 0n) yield `${description} differs by $${toUsd(amount)} from what was settled.`;
  }
}

export const GAP_CHECK: InvariantCheck = {
  name: "Every share of a gap to a provider's bill was settled",
  findViolations: findGapViolations,
};
