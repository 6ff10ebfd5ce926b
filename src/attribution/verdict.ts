import { findCallUncertainty, isPricedFromGateway } from '../calls/gateway-pricing.js';
import type { Trace } from '../calls/types.js';
import { getObservedInput } from '../calls/usage.js';
import type { Money } from '../common/money.js';
import type { PricedCall } from '../pricing/types.js';
import { type CallWithCost, createCharges, createClaimHolds, createQuarantineHold } from './amounts.js';
import { createBusySuspectLookup } from './call-sites/baseline-cause.js';
import { applyBaselines } from './call-sites/baseline-test.js';
import type { TraceObservations } from './call-sites/trace-observations.js';
import { EMITTER_CAUSE, type ExcessCause, type TraceContext, traceExcess } from './excess.js';
import { Exposure, findGatewaySpanIds } from './exposure.js';
import { getForwardedContributions } from './forwarded-counts.js';
import { analyzeCallInput, type InputAnalysis } from './input-analysis.js';
import { splitInput } from './input-split.js';
import { traceProvenance } from './provenance/index.js';
import type { HoldReason, VerdictNote } from './reasons.js';
import type { AttributionRules } from './rules.js';
import { findSecondSuspects } from './suspects.js';
import { createTemplateLookup } from './templates.js';
import { NO_CONTRIBUTIONS } from './token-contributions.js';
import type { CallClass, Hold, Verdict } from './types.js';

function findCause(analysis: InputAnalysis, traceContext: TraceContext, rules: AttributionRules): ExcessCause {
  const { call } = analysis.input;
  const uncertainty = findCallUncertainty(call);
  if (uncertainty) return { to: 'nobody', reason: uncertainty };
  if (isPricedFromGateway(call)) return { to: 'nobody', reason: 'gateway-only' };
  if (analysis.baselineExcess?.cause.to === 'suppliers') return analysis.baselineExcess.cause;
  if (analysis.expected && !analysis.exceedsRatio) return EMITTER_CAUSE;
  // A count or copies show exposure by themselves, under a larger clock skew than order alone does.
  const hasSupplier = analysis.reported.length > 0 || analysis.copies > 0;
  if (!hasSupplier && !traceContext.exposure.findExposingSpan(call)) return EMITTER_CAUSE;
  if (analysis.expected) return analysis.baselineExcess?.cause ?? traceExcess(analysis, traceContext, rules.settings);
  return { to: 'nobody', reason: call.context?.template === undefined ? 'no-expected-input' : 'template-unregistered' };
}

/** Returns the ids of the other principals' spans because of which the call is quarantined. */
function listExposingSpanIds(
  { input: { call }, reported }: InputAnalysis,
  reason: HoldReason,
  { exposure, findSecondSuspect }: TraceContext,
): string[] {
  if (reason === 'gateway-only' || reason === 'gateway-excess') return findGatewaySpanIds(exposure.trace, call);
  const spans = [
    exposure.findExposingSpan(call) ?? reported[0]?.spans[0],
    reason === 'several-suspects' ? findSecondSuspect(call) : undefined,
  ];
  return [...new Set(spans.flatMap((span) => span?.spanId ?? []))];
}

function classifyCall(cause: ExcessCause, exceedsRatio: boolean, outlier: boolean): CallClass {
  if (cause.to === 'nobody') return 'unattributable';
  if (outlier) return 'trace_outlier';
  if (cause.to === 'suppliers') return 'cross_principal_anomaly';
  return exceedsRatio ? 'span_anomaly_local' : 'normal';
}

function getVerdictNotes(
  { input, expected }: InputAnalysis,
  { settings }: AttributionRules,
): VerdictNote[] | undefined {
  let notes: VerdictNote[] | undefined;
  if (input.call.context?.manifest && !input.manifest) notes = ['manifest-invalid'];
  if (expected?.from === 'messages' && input.provenance) {
    const inherited = input.provenance.inherited.reduce((sum, span) => sum + span.tokens + span.repeats, 0);
    if (inherited / input.observed > settings.mostlyInheritedShare) notes = [...(notes ?? []), 'mostly-inherited'];
  }
  return notes;
}

function createVerdict(
  analysis: InputAnalysis,
  traceContext: TraceContext,
  callWithCost: CallWithCost,
  gatewayExcess: Money,
  rules: AttributionRules,
  outlier: boolean,
): Verdict {
  const { call, cost } = callWithCost;
  const cause = findCause(analysis, traceContext, rules);
  const listCauses = (reason: HoldReason) => listExposingSpanIds(analysis, reason, traceContext);
  const split = splitInput(analysis, cause.to === 'suppliers' ? cause.claims : undefined, rules);
  const holds: Hold[] =
    cause.to === 'suppliers' ? createClaimHolds(outlier ? 'review' : 'claim', cause, callWithCost, rules.book) : [];
  if (cause.to === 'nobody' && cost > 0n) {
    const excessTokens = analysis.exceedsRatio ? analysis.excess + analysis.shared : undefined;
    holds.push(createQuarantineHold(call, cost + gatewayExcess, cause.reason, listCauses(cause.reason), excessTokens));
  } else if (gatewayExcess > 0n) {
    holds.push(createQuarantineHold(call, gatewayExcess, 'gateway-excess', listCauses('gateway-excess')));
  }
  return {
    class: classifyCall(cause, analysis.exceedsRatio, outlier),
    expected: analysis.expected,
    ratio: analysis.ratio,
    originSpanId: analysis.baselineExcess?.originSpanId,
    split,
    charges: cause.to === 'emitter' ? createCharges(callWithCost, split, rules) : [],
    holds,
    notes: getVerdictNotes(analysis, rules),
  };
}

/**
 * Returns the verdict for each priced call of a trace. `outlier` is the trace detector's result: it changes classes and
 * turns claims into reviews, but never changes the billed, held or quarantined amounts. Without `observations`, no
 * baseline applies.
 */
export function attributeTrace(
  trace: Trace,
  pricedCalls: PricedCall[],
  rules: AttributionRules,
  outlier: boolean,
  observations?: TraceObservations,
): (Verdict | undefined)[] {
  const calls = pricedCalls.map((priced) => priced.call);
  const provenances = calls.some((call) => call.content) ? traceProvenance(trace, calls) : undefined;
  const exposure = new Exposure(trace, calls);
  const counts = getForwardedContributions(exposure, calls);
  const findTemplateLimit = createTemplateLookup(trace, rules);
  let secondSuspects: ReturnType<typeof findSecondSuspects> | undefined;
  const traceContext: TraceContext = {
    exposure,
    findBusySuspect: createBusySuspectLookup(trace.spans, observations),
    findSecondSuspect(call) {
      secondSuspects ??= findSecondSuspects(exposure, calls);
      return secondSuspects.get(call);
    },
  };

  const analyses = calls.map((call, index) => {
    const { usage, context } = call;
    if (!usage) return undefined;
    const manifest = context?.manifest && rules.verified.get(context.manifest);
    const input = {
      call,
      observed: getObservedInput(usage),
      manifest,
      provenance: provenances?.[index],
      templateLimit: findTemplateLimit(call),
    };
    return analyzeCallInput(trace, input, counts[index] ?? NO_CONTRIBUTIONS, rules);
  });
  if (observations) applyBaselines(analyses, observations, traceContext);

  return pricedCalls.map(({ call, price, gatewayExcess }, index) => {
    const { usage } = call;
    const analysis = analyses[index];
    if (!price.rate || !usage || !analysis) return undefined;
    const callWithCost = { call, usage, rate: price.rate, cost: price.cost };
    return createVerdict(analysis, traceContext, callWithCost, gatewayExcess, rules, outlier);
  });
}
