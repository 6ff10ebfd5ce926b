import { z } from 'zod';
import { BUCKETS } from '../../calls/usage.js';
import { usdSchema } from '../statements/statement-schema.js';
import { GAP_RULES } from './gap-rules.js';
import { type DifferenceKind, GAP_PART_BY_KIND } from './gap-split.js';

const gapSchema = z.object({
  providerUsd: usdSchema,
  ledgerUsd: usdSchema.describe('The cost of the calls, and what has been settled'),
  gapUsd: usdSchema.describe('Provider minus ledger: rate + quantity + untraced + unsplit - settled'),
  rateUsd: usdSchema,
  quantityUsd: usdSchema,
  untracedUsd: usdSchema,
  unsplitUsd: usdSchema.describe('The part that the bills have too little detail to classify'),
  settledUsd: usdSchema.describe('Booked by previous settlements'),
});
export type Gap = z.infer<typeof gapSchema>;

const causeSchema = z.object({
  kind: z.enum(Object.keys(GAP_PART_BY_KIND) as DifferenceKind[]),
  part: z.enum(['rate', 'quantity', 'untraced', 'unsplit']),
  provider: z.string(),
  models: z.array(z.string()),
  key: z.string().nullable().describe('An untraced key or project'),
  percent: z.number().nullable().describe("How far the provider's rates are above the ledger's"),
  services: z.array(z.object({ principal: z.string(), service: z.string(), note: z.string() })),
  usd: usdSchema,
  problem: z.string(),
  fix: z.string(),
});
export type GapCause = z.infer<typeof causeSchema>;

const gapBeforeSettlementSchema = gapSchema.omit({ settledUsd: true });
const breakdownSchema = z
  .array(gapBeforeSettlementSchema.extend({ name: z.string().nullable() }))
  .describe('Before settling');

const sharesSchema = z.array(z.object({ provider: z.string(), principal: z.string(), usd: usdSchema }));

export const comparisonSchema = gapSchema.extend({
  period: z.string(),
  providers: z.array(
    gapSchema.extend({
      provider: z.string(),
      uncoveredDays: z.array(z.string()),
      rule: z.enum(GAP_RULES).nullable().describe('Null until its bill is settled'),
      prepaidUsd: usdSchema.describe(
        'Invoiced in advance, less what is amortised. With `providerUsd` it sums to the invoice',
      ),
    }),
  ),
  settledShares: sharesSchema.describe('Who bears what has been settled'),
  withoutBill: z
    .array(z.object({ provider: z.string(), ledgerUsd: usdSchema }))
    .describe('Providers with calls and no cost report. They are excluded from the other amounts'),
  causes: z.array(causeSchema).describe('They add up to the gap before settling'),
  byDay: breakdownSchema,
  byModel: breakdownSchema,
  byTokenType: breakdownSchema,
  rows: z
    .array(
      gapBeforeSettlementSchema.extend({
        provider: z.string(),
        day: z.string().nullable(),
        model: z.string().nullable(),
        tokenType: z.enum(BUCKETS).nullable(),
        providerTokens: z.number().nullable(),
        ledgerTokens: z.number(),
      }),
    )
    .describe('Before settling. A day, model or token type is null where the bill is not split by it'),
});
export type BillComparison = z.infer<typeof comparisonSchema>;

export const settlementSchema = z.object({
  period: z.string(),
  bookedIn: z.string().describe('A later period, if this one is closed'),
  rule: z.enum(GAP_RULES).describe('The rule of `provider`, or else the default of the period'),
  providerRules: z.record(z.string(), z.enum(GAP_RULES)).describe('The rule of each provider that was settled'),
  prepaidUsd: usdSchema.describe("What this run books to the providers' prepaid accounts"),
  transaction: z.string().nullable().describe('Null for a preview, or if nothing had changed'),
  bookedUsd: usdSchema,
  shares: sharesSchema.describe('What this run books'),
  withoutBill: comparisonSchema.shape.withoutBill,
});
export type GapSettlement = z.infer<typeof settlementSchema>;
