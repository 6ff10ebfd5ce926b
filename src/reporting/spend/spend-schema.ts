import { z } from 'zod';
import { DRIVER_KINDS } from './drivers.js';

const usdSchema = z.string().describe('Dollars, as an exact decimal');

const measureFields = {
  calls: z.int().describe('Unpriced calls included'),
  unpricedCalls: z.int(),
  traces: z.int().nullable().describe('Distinct traces. Null if they were not counted'),
  conversations: z.int().nullable(),
  usdPerCall: usdSchema.nullable().describe('Per priced call'),
  usdPerTrace: usdSchema.nullable(),
  usdPerConversation: usdSchema.nullable().describe('Of the calls that have a conversation'),
};

export const breakdownSchema = z.object({
  totalUsd: usdSchema,
  ...measureFields,
  rows: z
    .array(
      z.object({
        group: z.record(z.string(), z.string().nullable()).describe('Null for the calls that have no value'),
        usd: usdSchema.describe('The cost of the calls, whoever pays it'),
        ...measureFields,
        otherGroups: z
          .int()
          .optional()
          .describe('On the last row, the number of groups past the limit that it combines'),
      }),
    )
    .describe('Costliest first. They sum exactly to the total'),
});

export const costliestFields = {
  usd: usdSchema.describe('The cost of its calls that match'),
  calls: z.int(),
  unpricedCalls: z.int(),
  costliestCall: z.object({ day: z.string(), principal: z.string(), service: z.string(), model: z.string() }),
};

export const comparisonSchema = z.object({
  totalUsd: usdSchema,
  againstUsd: usdSchema,
  changeUsd: usdSchema,
  unpricedCalls: z.int().describe('In both ranges. They are left out of the comparison'),
  drivers: z.array(z.object({ kind: z.enum(DRIVER_KINDS), usd: usdSchema })).describe('They sum exactly to the change'),
  movers: z
    .array(
      z.object({
        key: z.string(),
        value: z.string().nullable(),
        usd: usdSchema,
        againstUsd: usdSchema,
        changeUsd: usdSchema,
      }),
    )
    .describe('The five values of each key that changed most'),
  causes: z
    .array(
      z.object({
        principal: z.string(),
        service: z.string(),
        model: z.string(),
        causedBy: z.string(),
        since: z.string().describe('The first day in either range with such a call'),
        changeUsd: usdSchema.describe('The growth in the cost of the added input'),
        calls: z.int(),
        excessTokens: z.int(),
        traceId: z.string().describe('An affected call on that day'),
        spanId: z.string(),
        causeSpanId: z.string().nullable().describe("The other principal's span in that trace"),
        caseId: z.string(),
      }),
    )
    .describe('Calls that grew because another principal added to their input'),
});

export const forecastFields = {
  forecastUsd: usdSchema.nullable().describe("The month's expected total. Null with under 3 days of history"),
  lowUsd: usdSchema.nullable().describe('The lower end of the 80% range'),
  highUsd: usdSchema.nullable(),
};

export const forecastSchema = z.object({
  period: z.string(),
  asOf: z.string(),
  total: z.object({ spentUsd: usdSchema, ...forecastFields }),
  principals: z.array(z.object({ principal: z.string(), spentUsd: usdSchema, ...forecastFields })),
});

export const spikeSchema = z.object({
  day: z.string(),
  principal: z.string(),
  service: z.string().nullable().describe('Null for the principal as a whole'),
  usd: usdSchema,
  expectedUsd: usdSchema,
  ratio: z.number(),
});
