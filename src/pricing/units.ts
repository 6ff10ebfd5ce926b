import { BUCKETS, type Usage } from '../calls/usage.js';
import { type Money, toUsd, type Usd } from '../common/money.js';
import { getQuoteQuantity } from '../common/price-units.js';
import type { Unit, UnitPrices } from './types.js';

export const UNITS = [...BUCKETS, 'request'] as const satisfies Unit[];

/** Converts a unit price to dollars per quoted quantity. */
export const toQuotedUsd = (unit: Unit, price: Money): Usd => toUsd(price * getQuoteQuantity(unit));

/** The cost of one call, or undefined if it used a bucket that has no price. */
export function tryCalculateCost(usage: Usage, prices: UnitPrices): Money | undefined {
  let cost = prices.request ?? 0n;
  for (const bucket of BUCKETS) {
    const count = usage[bucket];
    if (count === 0) continue;
    const price = prices[bucket];
    if (price === undefined) return undefined;
    cost += BigInt(count) * price;
  }
  return cost;
}

/** The cost of one call, its price per request included. Every bucket that it used must have a price. */
export function calculateCost(usage: Usage, prices: UnitPrices): Money {
  const cost = tryCalculateCost(usage, prices);
  if (cost === undefined)
    throw new Error(
      `No price for a used bucket: usage is ${JSON.stringify(usage)}, priced units are ${Object.keys(prices).join(', ')}`,
    );
  return cost;
}
