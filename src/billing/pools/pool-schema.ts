import { z } from 'zod';
import { toUsd, USD_PATTERN } from '../../common/money.js';
import { usdSchema } from '../statements/statement-schema.js';
import type { PoolMonth } from './pool-allocation.js';

const MAX_TERM_YEARS = 10;
const textSchema = z.string().trim().min(1).max(256);
const daySchema = z.iso
  .date('expected a day, as in 2026-11-03')
  .refine((day) => day >= '2000' && day < '2100', 'expected a year from 2000 to 2099');
const amountSchema = z
  .string()
  .regex(USD_PATTERN, 'expected an amount in dollars, such as 12.50')
  .refine((usd) => !usd.startsWith('-') && /[1-9]/.test(usd), 'must be > 0');

export const poolSchema = z.strictObject({
  name: z.string().regex(/^\w[\w.-]{0,63}$/, 'expected 1 to 64 letters, digits, dots, hyphens or underscores'),
  host: textSchema.optional().describe("The calls' `server.address`"),
  provider: textSchema.optional(),
  model: textSchema.optional().describe('A model or deployment name'),
  service: textSchema.optional(),
  from: daySchema,
  until: daySchema.optional().describe('The first day on which it no longer applies'),
  monthlyUsd: amountSchema.optional(),
  prepaidUsd: amountSchema.optional().describe('Paid in advance, and amortised from `from` to `until`'),
  billMatch: textSchema.optional().describe("Text in its bill lines' description, resource or project"),
  capacityTokens: z.int().min(1).optional().describe('Tokens per month'),
  divideBy: z.enum(['list-value', 'tokens']).default('list-value'),
  unusedPaidBy: z.enum(['users', 'operator']).default('users'),
});

/** Returns the first rule that relates several fields and that `pool` violates. */
export function findPoolViolation(pool: z.output<typeof poolSchema>): string | undefined {
  const { from, until, monthlyUsd, prepaidUsd } = pool;
  if (!(pool.host ?? pool.provider ?? pool.model ?? pool.service)) return 'Set host, provider, model or service.';
  if (!(monthlyUsd ?? prepaidUsd ?? pool.billMatch)) return 'Set monthlyUsd, prepaidUsd or billMatch.';
  if (monthlyUsd && prepaidUsd) return 'Set monthlyUsd or prepaidUsd, not both.';
  if (until && until <= from) return `until (${until}) must be after from (${from}).`;
  if (prepaidUsd && (!until || Number.parseInt(until, 10) - Number.parseInt(from, 10) > MAX_TERM_YEARS)) {
    return `prepaidUsd requires until, at most ${MAX_TERM_YEARS} years after from.`;
  }
  if (pool.unusedPaidBy === 'operator' && !pool.capacityTokens) return 'unusedPaidBy=operator requires capacityTokens.';
  return undefined;
}

export const poolMonthSchema = z.object({
  usd: usdSchema,
  billedBy: z.string().nullable().describe('The provider whose imported bill has its lines'),
  tokens: z.number(),
  listValueUsd: usdSchema.nullable().describe('What its calls would cost at list prices, if all have one'),
  utilisationPercent: z.number().nullable().describe('Tokens against capacity. Null if no capacity is stated'),
  shares: z.array(z.object({ principal: z.string(), usd: usdSchema })),
});

export const serializePoolMonth = ({
  amount,
  bill,
  tokens,
  listValue,
  capacityTokens,
  shares,
}: PoolMonth): z.output<typeof poolMonthSchema> => ({
  usd: toUsd(amount),
  billedBy: bill?.provider ?? null,
  tokens: Number(tokens),
  listValueUsd: listValue === undefined ? null : toUsd(listValue),
  utilisationPercent: capacityTokens ? Number((tokens * 1000n) / capacityTokens) / 10 : null,
  shares: shares.map((share) => ({ principal: share.party, usd: toUsd(share.amount) })),
});
