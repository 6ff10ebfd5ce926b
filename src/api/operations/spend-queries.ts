import { z } from 'zod';
import { formatBreakdownCsv } from '../../billing/exports/spend-rows.js';
import { MAX_SPEND_ROWS } from '../../common/report-limit.js';
import { getPeriodAt, toPeriod } from '../../common/time.js';
import { compareRanges } from '../../reporting/spend/comparison-service.js';
import { resolveRange } from '../../reporting/spend/day-range.js';
import { forecastPrincipals } from '../../reporting/spend/forecast-service.js';
import { CONVERSATION_KEY, parseFilter, TRACE_KEY } from '../../reporting/spend/spend-keys.js';
import {
  breakdownSchema,
  comparisonSchema,
  costliestFields,
  forecastSchema,
  spikeSchema,
} from '../../reporting/spend/spend-schema.js';
import { loadSpendKeys, queryBreakdown, queryCostliest } from '../../reporting/spend/spend-service.js';
import { listSpikes } from '../../reporting/spend/spike-service.js';
import { defineDownload, defineOperation, type OperationContext, resolvePrincipalScope } from '../operation.js';
import { daySchema, emptyInputSchema, periodSchema, principalFilterSchema, whereSchema } from '../schemas.js';

const MAX_GROUP_KEYS = 6;

const rangeSchema = z.strictObject({
  period: periodSchema.optional().describe('The month in which the calls were made. Give this, or from and to'),
  from: daySchema.optional().describe('The first day, UTC'),
  to: daySchema.optional().describe('The day after the last'),
  principal: principalFilterSchema,
});
const selectionSchema = rangeSchema.extend({ where: whereSchema });
const keysSchema = z.array(z.string().min(1).max(256));
const createLimitSchema = (defaultLimit: number) => z.int().min(1).max(MAX_SPEND_ROWS).default(defaultLimit);

const breakdownInputSchema = selectionSchema.extend({
  by: keysSchema.max(MAX_GROUP_KEYS).default([]).describe('The keys to group by, from listSpendKeys'),
  limit: createLimitSchema(1000).describe('The groups past this many are combined in one last row'),
  distinct: z.boolean().default(true).describe('Count distinct traces and conversations. A query is faster without'),
});

/** Dimension values can come from other principals' spans, so a principal selects only the calls that it emitted. */
async function resolveSelection({ db, caller }: OperationContext, input: z.output<typeof selectionSchema>) {
  const range = resolveRange(input.period, input.from, input.to);
  const principal = resolvePrincipalScope(caller, input.principal);
  return { range, filter: parseFilter(await loadSpendKeys(db), input.where, principal) };
}

async function runBreakdown(context: OperationContext, input: z.output<typeof breakdownInputSchema>) {
  const { range, filter } = await resolveSelection(context, input);
  return queryBreakdown(context.db, range, {
    filter,
    by: input.by,
    limit: input.limit,
    countsDistinct: input.distinct,
  });
}

export const listSpendKeys = defineOperation({
  method: 'GET',
  path: '/spend/keys',
  summary: 'The keys that spend can be grouped and filtered by',
  access: 'principal',
  input: emptyInputSchema,
  output: z.object({
    keys: z.array(z.string()),
    dimensions: z.array(z.string()).describe('The keys that are dimensions'),
  }),
  async run({ db }) {
    const { lineKeys, dimensions } = await loadSpendKeys(db);
    return { keys: [...lineKeys.keys(), TRACE_KEY, ...dimensions], dimensions: [...dimensions] };
  },
});

export const querySpend = defineOperation({
  method: 'GET',
  path: '/spend/groups',
  summary: 'The cost of calls, grouped and filtered by principal, service, model, provider, day or any dimension',
  access: 'principal',
  input: breakdownInputSchema,
  output: breakdownSchema,
  run: runBreakdown,
});

export const downloadSpend = defineDownload({
  method: 'GET',
  path: '/spend/groups/file',
  summary: 'Grouped spend as CSV',
  access: 'principal',
  input: breakdownInputSchema.extend({ limit: createLimitSchema(MAX_SPEND_ROWS) }),
  output: ['text/csv'],
  run: async (context, input) => ({
    body: formatBreakdownCsv(input.by, await runBreakdown(context, input)),
    filename: `${['spend', input.period ?? `${input.from}-to-${input.to}`, ...input.by].join('-')}.csv`,
    contentType: 'text/csv',
  }),
});

export const compareSpend = defineOperation({
  method: 'GET',
  path: '/spend/comparison',
  summary: 'Why the cost of two ranges differs: its drivers, what moved most, and growth that other principals caused',
  access: 'principal',
  input: selectionSchema.extend({
    against: periodSchema.optional().describe('The month to compare with. Give this, or againstFrom and againstTo'),
    againstFrom: daySchema.optional(),
    againstTo: daySchema.optional(),
    by: keysSchema
      .max(32)
      .optional()
      .describe('The keys to list movers for. By default principal, service, model and dimensions'),
  }),
  output: comparisonSchema,
  async run(context, input) {
    const against = resolveRange(input.against, input.againstFrom, input.againstTo, [
      'against',
      'againstFrom',
      'againstTo',
    ]);
    return compareRanges(context.db, { ...(await resolveSelection(context, input)), against, by: input.by });
  },
});

const costliestInputSchema = selectionSchema.extend({ limit: createLimitSchema(100) });

async function runCostliest(context: OperationContext, input: z.output<typeof costliestInputSchema>, key: string) {
  const { range, filter } = await resolveSelection(context, input);
  return queryCostliest(context.db, range, filter, key, input.limit);
}

export const listTraces = defineOperation({
  method: 'GET',
  path: '/traces',
  summary: 'The costliest traces under a filter',
  access: 'principal',
  input: costliestInputSchema,
  output: z.object({ items: z.array(z.object({ traceId: z.string(), ...costliestFields })) }),
  run: async (context, input) => ({
    items: (await runCostliest(context, input, TRACE_KEY)).map(({ id, ...item }) => ({ traceId: id, ...item })),
  }),
});

export const listConversations = defineOperation({
  method: 'GET',
  path: '/conversations',
  summary: 'The costliest conversations under a filter',
  access: 'principal',
  input: costliestInputSchema,
  output: z.object({ items: z.array(z.object({ conversation: z.string(), ...costliestFields })) }),
  run: async (context, input) => ({
    items: (await runCostliest(context, input, CONVERSATION_KEY)).map(({ id, ...item }) => ({
      conversation: id,
      ...item,
    })),
  }),
});

export const forecastSpend = defineOperation({
  method: 'GET',
  path: '/spend/forecast',
  summary: "Each principal's expected total at the end of the month, with a range",
  access: 'principal',
  input: z.strictObject({
    period: periodSchema.optional().describe('By default the month of asOf'),
    asOf: daySchema.optional().describe('Use only the calls made before this day. By default all calls until now'),
    principal: principalFilterSchema,
  }),
  output: forecastSchema,
  run: ({ db, caller }, { period, asOf, principal }) =>
    forecastPrincipals(
      db,
      period ?? (asOf ? toPeriod(asOf) : getPeriodAt(new Date())),
      asOf,
      resolvePrincipalScope(caller, principal),
    ),
});

export const listSpendSpikes = defineOperation({
  method: 'GET',
  path: '/spend/spikes',
  summary: 'The days on which a principal or service spent far more than usual, newest first',
  access: 'principal',
  input: rangeSchema,
  output: z.object({ items: z.array(spikeSchema) }),
  run: async ({ db, caller }, { period, from, to, principal }) => ({
    items: await listSpikes(db, resolveRange(period, from, to), resolvePrincipalScope(caller, principal)),
  }),
});
