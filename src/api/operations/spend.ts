import { z } from 'zod';
import { compareText } from '../../common/compare.js';
import { type Money, toUsd } from '../../common/money.js';
import { REPORT_LIMIT } from '../../common/report-limit.js';
import { compareAmountsDescending } from '../../reporting/report.js';
import { type SpendRow, sumFlows, sumSpend } from '../../reporting/spend-repository.js';
import { defineOperation, resolvePrincipalScope } from '../operation.js';
import { scopeFields, usdSchema } from '../schemas.js';

const spendAmountsSchema = z.object({
  billedUsd: usdSchema,
  heldUsd: usdSchema,
  quarantinedUsd: usdSchema,
  calls: z.int().describe('Calls made, unpriced ones included'),
  unpricedCalls: z.int(),
});

const serializeSpendAmounts = ({ billed, held, quarantined, calls, unpricedCalls }: SpendRow) => ({
  billedUsd: toUsd(billed),
  heldUsd: toUsd(held),
  quarantinedUsd: toUsd(quarantined),
  calls,
  unpricedCalls,
});

const calculateTotalSpend = (row: SpendRow): Money => row.billed + row.held + row.quarantined;

export const getSpend = defineOperation({
  method: 'GET',
  path: '/spend',
  summary: 'What is billed, held, quarantined and unpriced, by day, model, service and principal',
  access: 'principal',
  input: z.strictObject(scopeFields),
  output: z.object({
    total: spendAmountsSchema,
    byDay: z.array(spendAmountsSchema.extend({ day: z.string() })),
    byModel: z
      .array(spendAmountsSchema.extend({ provider: z.string(), model: z.string() }))
      .describe('The 1,000 largest'),
    byService: z
      .array(spendAmountsSchema.extend({ principal: z.string().describe('Whose service it is'), service: z.string() }))
      .describe('The 1,000 largest'),
    byPrincipal: z.array(spendAmountsSchema.extend({ principal: z.string() })).describe('The 1,000 largest'),
  }),
  async run({ db, caller }, { period, principal }) {
    const rows = await sumSpend(db, { period, principal: resolvePrincipalScope(caller, principal) });
    rows.sort((a, b) => compareAmountsDescending(calculateTotalSpend(a), calculateTotalSpend(b)) || b.calls - a.calls);
    const getLargestRows = (by: SpendRow['by']) => rows.filter((row) => row.by === by).slice(0, REPORT_LIMIT);
    return {
      total: serializeSpendAmounts(getLargestRows('total')[0] as SpendRow),
      byDay: rows
        .filter((row) => row.by === 'day')
        .sort((a, b) => compareText(a.day, b.day))
        .map((row) => ({ day: row.day, ...serializeSpendAmounts(row) })),
      byModel: getLargestRows('model').map((row) => ({
        provider: row.provider,
        model: row.model,
        ...serializeSpendAmounts(row),
      })),
      byService: getLargestRows('service').map((row) => ({
        principal: row.principal,
        service: row.service,
        ...serializeSpendAmounts(row),
      })),
      byPrincipal: getLargestRows('principal').map((row) => ({ principal: row.party, ...serializeSpendAmounts(row) })),
    };
  },
});

const flowSchema = z.object({
  supplier: z.string(),
  emitter: z.string(),
  inheritedUsd: usdSchema.describe('Expected context from the supplier, billed to the emitter'),
  sharedUsd: usdSchema.describe('Expected context that the supplier pays for under a standing share'),
  claimedUsd: usdSchema.describe('Claimed from the supplier in cases that are not settled'),
  recoveredUsd: usdSchema.describe('Paid by the supplier in settled cases'),
});

export const getFlows = defineOperation({
  method: 'GET',
  path: '/flows',
  summary: 'Who causes whose cost: the 1,000 largest pairs of supplier and emitter',
  access: 'principal',
  input: z.strictObject(scopeFields),
  output: z.object({ flows: z.array(flowSchema) }),
  async run({ db, caller }, { period, principal }) {
    const rows = await sumFlows(db, { period, principal: resolvePrincipalScope(caller, principal) });
    return {
      flows: rows.map(({ supplier, emitter, inherited, shared, claimed, recovered }) => ({
        supplier,
        emitter,
        inheritedUsd: toUsd(inherited),
        sharedUsd: toUsd(shared),
        claimedUsd: toUsd(claimed),
        recoveredUsd: toUsd(recovered),
      })),
    };
  },
});
