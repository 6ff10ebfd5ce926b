import type { Call } from '../calls/types.js';
import { getObservedInput, INPUT_BUCKETS, type Usage } from '../calls/usage.js';
import { apportionMoney, type Money } from '../common/money.js';
import type { PriceBook, Rate, UnitPrices } from '../pricing/types.js';
import { calculateCost } from '../pricing/units.js';
import type { SupplierClaim } from './excess.js';
import type { HoldReason } from './reasons.js';
import { type AttributionRules, getStandingShare } from './rules.js';
import type { Charge, Evidence, Hold, InputSplit } from './types.js';

/** A priced call with the client's own usage, rate and cost (no gateway excess). */
export interface CallWithCost {
  call: Call;
  usage: Usage;
  rate: Rate;
  cost: Money;
}

const BASIS_POINTS_PER_UNIT = 10_000n;

function calculateInputCost(usage: Usage, prices: UnitPrices): Money {
  let cost = 0n;
  for (const bucket of INPUT_BUCKETS) if (usage[bucket] > 0) cost += BigInt(usage[bucket]) * (prices[bucket] ?? 0n);
  return cost;
}

/**
 * Returns the unit prices for the call with `tokens` fewer input tokens, which may be below a long-context threshold.
 */
function getPricesWithoutTokens(tokens: number, { call, usage, rate }: CallWithCost, book: PriceBook): UnitPrices {
  const bucketSizes = INPUT_BUCKETS.map((bucket) => BigInt(usage[bucket]));
  const remainingSizes = apportionMoney(BigInt(getObservedInput(usage) - tokens), bucketSizes);
  const reducedUsage = { ...usage };
  for (const [index, bucket] of INPUT_BUCKETS.entries()) reducedUsage[bucket] = Number(remainingSizes[index]);
  return { ...rate.contracted, ...book.price(call, reducedUsage, call.span.startUs).rate?.contracted };
}

/** Returns the call's cost minus its cost without `tokens`, which are removed from the input buckets proportionally. */
function calculateExcessCost(tokens: number, callWithCost: CallWithCost, book: PriceBook): Money {
  const { usage, cost } = callWithCost;
  const prices = getPricesWithoutTokens(tokens, callWithCost, book);
  const surcharge = cost - calculateCost(usage, prices);
  const excessCost = surcharge + (calculateInputCost(usage, prices) * BigInt(tokens)) / BigInt(getObservedInput(usage));
  // Clamp to 0: operator rates can make the longer prompt cheaper than the shorter one.
  return excessCost > 0n ? excessCost : 0n;
}

/**
 * Holds the full cost of the call. The hold and the claim are divided among suppliers in proportion to their tokens.
 */
export function createClaimHolds(
  kind: 'claim' | 'review',
  { claims, evidence }: { claims: SupplierClaim[]; evidence: Evidence },
  callWithCost: CallWithCost,
  book: PriceBook,
): Hold[] {
  const tokens = claims.reduce((sum, claim) => sum + claim.tokens, 0);
  const claimedCost = calculateExcessCost(tokens, callWithCost, book);
  const weights = claims.map((claim) => BigInt(claim.tokens));
  const held = apportionMoney(callWithCost.cost, weights);
  return claims
    .map((claim, index) => ({
      kind,
      respondent: claim.supplier,
      held: held[index] ?? 0n,
      claim: (claimedCost * BigInt(claim.tokens)) / BigInt(tokens),
      excessTokens: claim.tokens,
      evidence,
      causes: [...claim.causes.keys()],
      reason: claim.reason,
    }))
    .filter((hold) => hold.held > 0n);
}

export const createQuarantineHold = (
  call: Call,
  amount: Money,
  reason: HoldReason,
  causes: string[],
  excessTokens?: number,
): Hold => ({
  kind: 'quarantine',
  respondent: call.span.principal,
  held: amount,
  claim: amount,
  excessTokens,
  evidence: undefined,
  causes,
  reason,
});

/**
 * Splits the call's cost into charges: inherited context (pro rata of the input cost), standing shares of it, and the
 * remainder as `own`.
 */
export function createCharges(
  callWithCost: CallWithCost,
  split: InputSplit | undefined,
  rules: AttributionRules,
): Charge[] {
  const { call, usage, rate, cost } = callWithCost;
  const emitter = call.span.principal;
  const own: Charge = { payer: emitter, item: 'own', counterparty: undefined, amount: cost };
  const charges = [own];
  if (!split || split.inherited.length === 0) return charges;

  const inputCost = calculateInputCost(usage, rate.contracted);
  const observed = BigInt(getObservedInput(usage));
  let tokens = 0;
  for (const [index, { supplier, tokens: spanTokens }] of split.inherited.entries()) {
    // Entries of one supplier are adjacent and are summed into one charge.
    tokens += spanTokens;
    if (split.inherited[index + 1]?.supplier === supplier) continue;
    const amount = (inputCost * BigInt(tokens)) / observed;
    tokens = 0;
    own.amount -= amount;
    const basisPoints = getStandingShare(rules, supplier, call.span);
    const share = basisPoints === 0 ? 0n : (amount * BigInt(basisPoints)) / BASIS_POINTS_PER_UNIT;
    if (amount > share) {
      charges.push({ payer: emitter, item: 'inherited', counterparty: supplier, amount: amount - share });
    }
    if (share > 0n) charges.push({ payer: supplier, item: 'share', counterparty: emitter, amount: share });
  }
  return charges;
}
