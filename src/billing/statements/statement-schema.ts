import { z } from 'zod';
import { CASE_STATES } from '../../cases/types.js';
import { CASE_KINDS } from '../../ledger/holds.js';
import { STATEMENT_ITEMS } from './items.js';

/** An amount in a response. Unlike an input amount, it needs no validation. */
export const usdSchema = z.string().describe('US dollars, as an exact decimal');

export const tokensSchema = z.object({
  input: z.number(),
  cacheRead: z.number(),
  cacheWrite: z.number(),
  output: z.number(),
});

export const statementLineSchema = z.object({
  id: z.string().describe('Identifies the line when listing its calls'),
  day: z.string().describe('When the calls were made'),
  service: z
    .string()
    .nullable()
    .describe('Null for the calls of another principal, and for a charge that is not for calls'),
  provider: z.string(),
  model: z.string().nullable(),
  item: z.enum(STATEMENT_ITEMS),
  counterparty: z.string().nullable(),
  caseId: z.string().nullable(),
  corrects: z.string().nullable().describe('The closed period that this line corrects'),
  description: z.string(),
  usd: usdSchema,
});
export type StatementLine = z.infer<typeof statementLineSchema>;

const subtotalsSchema = z.array(z.object({ name: z.string(), usd: usdSchema }));
export type Subtotals = z.infer<typeof subtotalsSchema>;

const modelUsageSchema = z.object({
  service: z.string(),
  provider: z.string(),
  model: z.string(),
  calls: z.number(),
  tokens: tokensSchema,
});

export const statementSchema = z.object({
  principal: z.string(),
  period: z.string(),
  status: z.enum(['draft', 'issued']),
  number: z.string().nullable().describe('Null on a draft, and for a principal that was unknown at the close'),
  issuedAt: z.string().nullable(),
  chain: z.object({ seq: z.number(), hash: z.string() }).nullable().describe('The head of the ledger at the close'),
  costCentre: z.string().nullable(),
  totalUsd: usdSchema.describe('The exact sum of the lines'),
  roundingUsd: usdSchema.nullable(),
  dueUsd: usdSchema.nullable().describe('The total and the rounding: whole cents. Null on a draft'),
  converted: z
    .object({
      currency: z.string(),
      usdPerUnit: z.string(),
      ratePeriod: z.string().describe("A draft uses the latest previous month's rate until its own is stored"),
      total: z.string(),
      rounding: z.string().nullable(),
      due: z.string().nullable(),
      lines: z.record(z.string(), z.string()).describe('By line id. They sum to `total`'),
    })
    .optional()
    .describe('The amounts in the reporting or requested currency'),
  byItem: subtotalsSchema,
  byService: subtotalsSchema,
  byModel: subtotalsSchema,
  byDay: subtotalsSchema,
  lines: z.array(statementLineSchema),
  usage: z.array(modelUsageSchema).describe("The principal's own priced calls that were made in this period"),
  outside: z
    .object({
      heldUsd: usdSchema,
      quarantinedUsd: usdSchema,
      claimedUsd: usdSchema.describe('What others claim from this principal'),
      cases: z.array(
        z.object({
          id: z.string(),
          kind: z.enum(CASE_KINDS),
          state: z.enum(CASE_STATES),
          period: z.string(),
          emitter: z.string(),
          respondent: z.string(),
          usd: usdSchema.describe('What is held of your charges, or what is claimed from you'),
        }),
      ),
      unpricedCalls: z.number(),
      unpriced: z.array(modelUsageSchema),
    })
    .describe('Not included in the total. Cases of earlier periods are carried forward until they settle'),
});
export type Statement = z.infer<typeof statementSchema>;

export const statementSummarySchema = statementSchema
  .pick({ principal: true, period: true, status: true, number: true, costCentre: true, totalUsd: true, dueUsd: true })
  .extend({ acceptedAt: z.string().nullable(), acceptedBy: z.string().nullable() });
export type StatementSummary = z.infer<typeof statementSummarySchema>;
