import { z } from 'zod';
import { VERDICT_NOTES } from '../../attribution/reasons.js';
import { CALL_CLASSES, type InputSplit } from '../../attribution/types.js';
import { calculateCostBreakdown, costBreakdownSchema, rateSchema, serializeRate } from '../../billing/rate-schema.js';
import { BUCKETS, getObservedInput } from '../../calls/usage.js';
import { getHoldAdvice } from '../../cases/summary.js';
import type { StoredHold } from '../../cases/types.js';
import { canSeeHeldCall } from '../../cases/visibility.js';
import { NON_CALL_ITEMS } from '../../common/charge-items.js';
import { toUsd } from '../../common/money.js';
import { describeNote } from '../../dialects/notes.js';
import { CASE_KINDS } from '../../ledger/holds.js';
import { type CostShare, getCallShares } from '../../ledger/shares.js';
import { UNPRICED_REASONS } from '../../pricing/reasons.js';
import type { Rate } from '../../pricing/types.js';
import { type CallRecord, getTotalCost } from '../../traces/records.js';
import { usdSchema } from '../schemas.js';
import { callBaselineSchema } from './baseline.js';
import { evidenceSchema } from './report.js';

/** A principal, or undefined for the operator. */
export type Viewer = string | undefined;

export const isOwnedBy = (viewer: Viewer, { principal }: { principal: string }): boolean =>
  viewer === undefined || viewer === principal;

const splitSchema = z.object({
  own: z.int(),
  inherited: z
    .array(z.object({ supplier: z.string(), spanId: z.string(), tokens: z.int(), excess: z.int() }))
    .describe('`tokens` was expected, and `excess` is claimed. An empty name or id stands for several, or for others'),
  excess: z.int().describe("Excess that is the emitter's own, or untraceable"),
  shared: z.int(),
  unexplained: z.int(),
});

/** The result of attribution for a call's input. */
export const callAttributionSchema = z.object({
  class: z.enum(CALL_CLASSES).optional().describe('Absent for an unpriced call'),
  observedTokens: z.int().optional(),
  expected: z
    .object({ tokens: z.int(), from: z.enum(['manifest', 'declared', 'template', 'baseline', 'messages']) })
    .optional(),
  ratio: z.number().optional(),
  baseline: callBaselineSchema.optional().describe('What was normal, if the expected input is from a baseline'),
  split: splitSchema.optional().describe('Where the observed input came from. The counts add up to it'),
});

export const shareSchema = z.object({
  account: z.enum(['billed', 'held', 'quarantined', 'prepaid']),
  party: z.string(),
  item: z.enum(['own', 'inherited', 'share', 'hold', 'case', 'recovered', 'claim', ...NON_CALL_ITEMS]),
  counterparty: z.string().optional(),
  caseId: z.string().optional(),
  usd: usdSchema,
});

const holdSchema = z.object({
  caseId: z.string(),
  kind: z.enum(CASE_KINDS),
  emitter: z.string(),
  respondent: z.string(),
  settled: z.boolean(),
  heldUsd: usdSchema,
  claimUsd: usdSchema,
  excessTokens: z.int().optional(),
  evidence: evidenceSchema.optional(),
  causes: z.array(z.string()),
  reason: z.string(),
  why: z.string(),
});

const noteSchema = z.object({ code: z.string(), problem: z.string(), fix: z.string() });

export const callSchema = callAttributionSchema.extend({
  spanId: z.string(),
  mergedSpanIds: z.array(z.string()).describe('Other spans that describe the same call'),
  principal: z.string(),
  service: z.string(),
  dimensions: z.record(z.string(), z.string()).optional().describe('For its emitter and the operator'),
  provider: z.string(),
  model: z.string(),
  day: z.string(),
  startUs: z.number(),
  usage: z.record(z.enum(BUCKETS), z.int()).optional(),
  rate: rateSchema.optional(),
  arithmetic: costBreakdownSchema,
  gatewayExcessUsd: usdSchema.optional().describe("What a gateway's figures cost beyond the arithmetic"),
  costUsd: usdSchema.optional().describe('Absent for an unpriced call'),
  unpriced: noteSchema.optional(),
  notes: z.array(noteSchema),
  holds: z.array(holdSchema),
  shares: z.array(shareSchema).describe('Where the cost sits now'),
});

/** A supplier sees its own part of another principal's input. The other suppliers are merged into one unnamed entry. */
function redactInputSplit(split: InputSplit, supplier: string): InputSplit {
  const others = { supplier: '', spanId: '', tokens: 0, excess: 0 };
  for (const part of split.inherited.filter((candidate) => candidate.supplier !== supplier)) {
    others.tokens += part.tokens;
    others.excess += part.excess;
  }
  const supplierParts = split.inherited.filter((part) => part.supplier === supplier);
  return {
    ...split,
    inherited: supplierParts.length === split.inherited.length ? supplierParts : [...supplierParts, others],
  };
}

export function serializeCallAttribution(call: CallRecord, viewer: Viewer): z.output<typeof callAttributionSchema> {
  const { class: callClass, expected, ratio, split } = call.verdict ?? {};
  return {
    class: callClass,
    observedTokens: call.usage && getObservedInput(call.usage),
    expected,
    ratio,
    split: split && viewer !== undefined && viewer !== call.principal ? redactInputSplit(split, viewer) : split,
  };
}

export const isPartyTo = (viewer: Viewer, hold: StoredHold): boolean =>
  viewer !== undefined && canSeeHeldCall(viewer, hold, hold.principal);

/** The holds on a call that `viewer` may see: all of them on its own call, and otherwise those of its cases. */
export const filterVisibleHolds = (viewer: Viewer, call: CallRecord, holds: readonly StoredHold[]) =>
  holds.filter((hold) => isOwnedBy(viewer, call) || isPartyTo(viewer, hold));

export const serializeShare = ({ account, party, item, counterparty, caseId, amount }: CostShare) => ({
  account,
  party,
  item,
  counterparty: counterparty || undefined,
  caseId: caseId || undefined,
  usd: toUsd(amount),
});

function serializeHold(hold: StoredHold): z.output<typeof holdSchema> {
  const { caseId, kind, emitter, respondent, excessTokens, evidence, causes, reason } = hold;
  const amounts = { settled: hold.payers !== undefined, heldUsd: toUsd(hold.held), claimUsd: toUsd(hold.claim) };
  return {
    caseId,
    kind,
    emitter,
    respondent,
    ...amounts,
    excessTokens,
    evidence,
    causes,
    reason,
    why: getHoldAdvice(reason).why,
  };
}

function serializeNotes({ notes = [], verdict }: CallRecord): z.output<typeof noteSchema>[] {
  return [...notes, ...(verdict?.notes ?? [])].map((code) => ({
    code,
    ...(VERDICT_NOTES[code] ?? describeNote(code)),
  }));
}

export function serializeCall(call: CallRecord, holds: readonly StoredHold[], rate: Rate | undefined, viewer: Viewer) {
  const { spanId, principal, service, provider, model, day, startUs, usage, unpriced, gatewayExcess } = call;
  const isOwner = isOwnedBy(viewer, call);
  const isViewerShare = (share: CostShare) =>
    share.party === viewer || (share.item === 'hold' && share.counterparty === viewer);
  return {
    spanId,
    dimensions: isOwner ? call.dimensions : undefined,
    mergedSpanIds: (isOwner && call.mergedSpanIds) || [],
    principal,
    service,
    provider,
    model,
    day,
    startUs,
    usage,
    rate: rate && serializeRate(rate),
    arithmetic: rate && usage ? calculateCostBreakdown(usage, rate) : [],
    gatewayExcessUsd: gatewayExcess === 0n ? undefined : toUsd(gatewayExcess),
    costUsd: unpriced ? undefined : toUsd(getTotalCost(call)),
    unpriced: unpriced && { code: unpriced, ...UNPRICED_REASONS[unpriced] },
    notes: serializeNotes(call),
    ...serializeCallAttribution(call, viewer),
    holds: filterVisibleHolds(viewer, call, holds).map(serializeHold),
    shares: getCallShares(call, holds)
      .filter((share) => isOwner || isViewerShare(share))
      .map(serializeShare),
  } satisfies z.output<typeof callSchema>;
}
