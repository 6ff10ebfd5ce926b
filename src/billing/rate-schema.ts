import { z } from 'zod';
import type { Usage } from '../calls/usage.js';
import { toUsd } from '../common/money.js';
import { getQuoteQuantity } from '../common/price-units.js';
import type { Rate } from '../pricing/types.js';
import { toQuotedUsd, UNITS } from '../pricing/units.js';
import { usdSchema } from './statements/statement-schema.js';

const unitPriceSchema = z.object({
  unit: z.enum(UNITS),
  per: z.int().describe('The number of units that the prices are quoted for'),
  priceUsd: usdSchema.describe('The contracted price'),
  listPriceUsd: usdSchema.optional(),
});

export const rateSchema = z.object({
  id: z.string(),
  provider: z.string(),
  model: z.string(),
  tier: z.string(),
  aboveTokens: z.int().describe('The prompt size above which it applies'),
  source: z.string(),
  prices: z.array(unitPriceSchema),
});

export const costBreakdownSchema = z.array(unitPriceSchema.extend({ count: z.int(), usd: usdSchema }));

export function serializeRate({ list, contracted, ...rate }: Rate): z.output<typeof rateSchema> {
  const prices = UNITS.flatMap((unit) => {
    const [price, listPrice] = [contracted[unit], list[unit]];
    if (price === undefined) return [];
    const listPriceUsd = listPrice === undefined ? undefined : toQuotedUsd(unit, listPrice);
    return { unit, per: Number(getQuoteQuantity(unit)), priceUsd: toQuotedUsd(unit, price), listPriceUsd };
  });
  return { ...rate, prices };
}

/** Returns count times price for each unit that the call used. The lines sum to its cost. */
export function calculateCostBreakdown(usage: Usage, rate: Rate): z.output<typeof costBreakdownSchema> {
  return serializeRate(rate).prices.flatMap((price) => {
    const count = price.unit === 'request' ? 1 : usage[price.unit];
    return count === 0 ? [] : { ...price, count, usd: toUsd(BigInt(count) * (rate.contracted[price.unit] ?? 0n)) };
  });
}
