import { z } from 'zod';
import { CALL_CLASSES } from '../../attribution/types.js';
import { getTokenTotals } from '../../calls/usage.js';
import { isCallItem } from '../../common/charge-items.js';
import { compareText } from '../../common/compare.js';
import { type Money, toUsd } from '../../common/money.js';
import { OPERATOR } from '../../common/operator.js';
import { type Day, type Period, toPeriod } from '../../common/time.js';
import { getTotalCost } from '../../traces/records.js';
import { rateSchema } from '../rate-schema.js';
import { sumByKey } from '../settlement/charges.js';
import { GAP_RULES, type GapPosting } from '../tie-out/gap-rules.js';
import type { BilledCall } from './billed-calls.js';
import { type BilledRow, getStatementLineId, getVisibleService, toStatementLine } from './statement-builder.js';
import { statementLineSchema, tokensSchema, usdSchema } from './statement-schema.js';

const billedCallSchema = statementLineSchema.omit({ id: true }).extend({
  lineId: z.string(),
  traceId: z.string(),
  spanId: z.string(),
  startedAt: z.string(),
  emitter: z.string(),
  rateId: z.string(),
  tokens: tokensSchema.nullable().describe("Null, like the cost and class, for another principal's call"),
  callUsd: usdSchema.nullable().describe('The total cost of the call'),
  class: z.enum(CALL_CLASSES).nullable(),
  dimensions: z.record(z.string(), z.string()).nullable(),
  suppliedTokens: z.number().nullable().describe("Input tokens from this line's supplier"),
  postings: z.array(z.object({ transaction: z.string(), usd: usdSchema })).describe('They sum to `usd`'),
});

const decisionSchema = z.object({
  caseId: z.string(),
  at: z.string(),
  step: z.string(),
  actor: z.string(),
  onBehalfOf: z.string().nullable(),
  usd: usdSchema.nullable(),
  reason: z.string().nullable(),
});
type VisibleDecision = z.infer<typeof decisionSchema>;

const gapShareSchema = z.object({
  transaction: z.string(),
  provider: z.string(),
  period: z.string(),
  rule: z.enum(GAP_RULES),
  actor: z.string(),
  usd: usdSchema,
});

export const lineExplanationSchema = z.object({
  totalUsd: usdSchema.describe(
    'The total of the selected lines. The calls of all pages, the gap shares and the other charges sum to it',
  ),
  items: z.array(billedCallSchema),
  rates: z.array(rateSchema).describe('The rates of the calls on this page'),
  decisions: z.array(decisionSchema).describe('The history of the cases on this page'),
  gapShares: z.array(gapShareSchema).describe('On the first page only'),
  otherCharges: z
    .array(statementLineSchema)
    .describe('On the first page only: pools, credits, transfers, and gap shares that the close will book'),
  next: z.string().optional().describe('The cursor of the next page, if any'),
});
export type LineExplanation = z.infer<typeof lineExplanationSchema>;

/** Selects lines of one statement. A line must match every field that is set. */
export interface LineFilter {
  line?: string | undefined;
  day?: Day | undefined;
  service?: string | undefined;
  model?: string | undefined;
  item?: string | undefined;
  caseId?: string | undefined;
}

/** The day being searched, a trace, and the number of its calls already returned. */
export type CallCursor = [day: string, traceId: string, returnedCount: number, amount?: string | undefined];

/** Orders cursors that have an amount: the largest first, then as without sorting. */
export const compareByCost = (a: CallCursor, b: CallCursor): number =>
  Number(BigInt(b[3] ?? 0) - BigInt(a[3] ?? 0)) || compareText(a[0], b[0]) || compareText(a[1], b[1]) || a[2] - b[2];

export interface LineQuery extends LineFilter {
  period: Period;
  principal: string;
  limit: number;
  sort?: 'day' | 'cost' | undefined;
  after?: CallCursor | undefined;
}

export interface CaseDecisionStep extends Omit<VisibleDecision, 'at' | 'usd'> {
  at: Date;
  amount: Money | null;
  emitter: string;
  respondent: string;
}

export const matchesLineFilter = (row: BilledRow, { line, day, service, model, item, caseId }: LineFilter): boolean =>
  (day ?? row.day) === row.day &&
  (service === undefined || service === getVisibleService(row)) &&
  (model ?? row.model) === row.model &&
  (item ?? row.item) === row.item &&
  (caseId ?? row.caseId) === row.caseId &&
  (line === undefined || line === getStatementLineId(row));

/** Serializes a call with only the fields that its payer may see. */
export function serializeBilledCall(billed: BilledCall, period: Period): z.infer<typeof billedCallSchema> {
  const { call, traceId, rateId, party, counterparty, postings } = billed;
  const isOwnCall = call.principal === party;
  const lineSupplier = isOwnCall ? counterparty : party;
  const contributions = call.verdict?.split?.inherited.filter(({ supplier }) => supplier === lineSupplier);
  const { id, ...line } = toStatementLine(billed, period);
  return Object.assign(line, {
    lineId: id,
    traceId,
    spanId: call.spanId,
    startedAt: new Date(call.startUs / 1000).toISOString(),
    emitter: call.principal,
    rateId,
    tokens: isOwnCall && call.usage ? getTokenTotals(call.usage) : null,
    callUsd: isOwnCall ? toUsd(getTotalCost(call)) : null,
    class: (isOwnCall && call.verdict?.class) || null,
    dimensions: isOwnCall ? (call.dimensions ?? {}) : null,
    suppliedTokens: contributions?.length
      ? contributions.reduce((total, part) => total + (billed.caseId ? part.excess : part.tokens), 0)
      : null,
    postings: postings.map(({ transaction, amount }) => ({ transaction, usd: toUsd(amount) })),
  });
}

/** A principal that pays by a ruling, but is not a party to the case, sees only the ruling. */
export function serializeVisibleDecisions(steps: readonly CaseDecisionStep[], principal: string): VisibleDecision[] {
  return steps.flatMap(({ at, amount, emitter, respondent, ...step }) => {
    const isParty = [emitter, respondent, OPERATOR].includes(principal);
    if (!isParty && step.step !== 'ruled') return [];
    return [{ ...step, at: at.toISOString(), usd: isParty && amount !== null ? toUsd(amount) : null }];
  });
}

/** Returns the shares in `postings` that sum to `gapRows`, which were booked in `period`. */
export function serializeGapShares(
  postings: readonly GapPosting[],
  period: Period,
  gapRows: readonly BilledRow[],
): LineExplanation['gapShares'] {
  return postings
    .filter((posting) => posting.bookedIn === period)
    .flatMap(({ transaction, period: usagePeriod, rule, actor, bills, shares }) =>
      shares
        .filter(
          ({ provider, principal, item = 'gap' }) =>
            item === 'gap' &&
            gapRows.some(
              (row) => row.provider === provider && row.party === principal && toPeriod(row.day) === usagePeriod,
            ),
        )
        .map(({ provider, usd }) => ({
          transaction,
          provider,
          period: usagePeriod,
          rule: bills.find((bill) => bill.provider === provider)?.rule ?? rule ?? 'operator',
          actor,
          usd,
        })),
    );
}

/** Returns the lines of `rows` that neither a call nor a booked gap share explains. */
export function serializeOtherCharges(
  rows: readonly BilledRow[],
  period: Period,
  unbooked: readonly BilledRow[],
): LineExplanation['otherCharges'] {
  const otherRows = rows.filter((row) => !isCallItem(row.item) && (row.item !== 'gap' || unbooked.includes(row)));
  return sumByKey(otherRows, getStatementLineId).map((row) => toStatementLine(row, period));
}
