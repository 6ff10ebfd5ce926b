import { apportionMoney, type Money, sumMoney } from '../common/money.js';
import type { HoldRecord, Payer } from '../ledger/holds.js';

/**
 * Returns a function that allocates each payer's amount over the holds of a case, one page of holds per call. Each
 * payer's parts sum exactly to its amount, and the emitter pays the remainder of each hold.
 */
export function createAllocator(
  { emitter, held, claim }: { emitter: string; held: Money; claim: Money },
  casePayers: readonly Payer[],
): (holds: readonly HoldRecord[]) => Payer[][] {
  let unassigned = held;
  const otherPayers = casePayers
    .filter(({ principal }) => principal !== emitter)
    .map(({ principal, amount: owed }) => {
      unassigned -= owed;
      return { principal, owed, remainingWeight: unassigned + owed };
    });
  // A single payer whose amount is <= `claim` pays for the claimed tokens, so it is weighted by each hold's claim.
  const isWeightedByClaim = otherPayers.length === 1 && otherPayers.every(({ owed }) => owed <= claim);
  if (isWeightedByClaim) for (const payer of otherPayers) payer.remainingWeight = claim;

  return (holds) => {
    const remainders = holds.map((hold) => hold.held);
    const payers = holds.map((): Payer[] => []);
    for (const payer of otherPayers) {
      const weights = isWeightedByClaim ? holds.map((hold) => hold.claim) : [...remainders];
      const weight = sumMoney(weights);
      if (weight === 0n) continue;
      const share = (payer.owed * weight) / payer.remainingWeight;
      payer.owed -= share;
      payer.remainingWeight -= weight;
      apportionMoney(share, weights).forEach((amount, index) => {
        remainders[index] = (remainders[index] as Money) - amount;
        payers[index]?.push({ principal: payer.principal, amount });
      });
    }
    return payers.map((holdPayers, index) =>
      [...holdPayers, { principal: emitter, amount: remainders[index] as Money }].filter(({ amount }) => amount > 0n),
    );
  };
}
