import type { AttributionRules } from '../attribution/rules.js';
import type { Verdict } from '../attribution/types.js';
import { attributeTrace } from '../attribution/verdict.js';
import { getRootAgent, scoreTrace } from '../baselines/cost-baseline.js';
import { type BaselineLookup, type CostDay, calculateCostChanges, type TraceCost } from '../baselines/cost-days.js';
import type { Observation } from '../baselines/sites/observation.js';
import type { SiteBaselines } from '../baselines/sites/site-baselines.js';
import { getOtherCacheConvention } from '../calls/cache-conventions.js';
import { createDimensionResolver } from '../calls/dimensions.js';
import { findRequests } from '../calls/find-calls.js';
import { findCallUncertainty } from '../calls/gateway-pricing.js';
import type { Call, Dimensions, NormalizedSpan, Trace } from '../calls/types.js';
import { getCallKey } from '../common/call-key.js';
import { apportionMoney, type Money, sumMoney } from '../common/money.js';
import { toDay } from '../common/time.js';
import { getCallCost, priceCall } from '../pricing/price-book.js';
import type { PriceBook, PricedCall } from '../pricing/types.js';
import { type CacheHit, type CallRecord, getTotalCost, type TraceRecord } from '../traces/records.js';
import { overruleLateSpans } from './late-span-rules.js';
import { assignBaselines, type WindowObservations } from './site-observations.js';
import type { WindowTrace } from './types.js';

export interface PricedTrace {
  input: WindowTrace;
  agent: string;
  calls: PricedCall[];
  /** Undefined when no call is priced. */
  cost: Money | undefined;
  cacheHits?: CacheHit[] | undefined;
}

/** The inputs that all traces of a window share. */
export interface EvaluationContext {
  rules: AttributionRules;
  findCostBaseline: BaselineLookup;
  observations: WindowObservations;
  siteBaselines: SiteBaselines;
}

export function priceTrace(input: WindowTrace, book: PriceBook): PricedTrace {
  let cost: Money | undefined;
  const requests = findRequests(input.trace);
  const calls = requests.calls.map((call) => {
    const priced = priceCall(book, call);
    const amount = getCallCost(priced);
    if (amount !== undefined) cost = (cost ?? 0n) + amount;
    return priced;
  });
  const cacheHits =
    requests.cacheHits.length > 0 ? requests.cacheHits.map((hit) => priceCacheHit(book, hit)) : undefined;
  return { input, agent: getRootAgent(input.trace), calls, cost, cacheHits };
}

function priceCacheHit(book: PriceBook, call: Call): CacheHit {
  const { price } = priceCall(book, call);
  const { startUs, principal, service } = call.span;
  return { day: toDay(startUs), principal, service, saved: price.rate ? price.cost : 0n };
}

/** The changes that posting these traces makes to the cost baselines. A previous cost is retracted. */
export function collectCostChanges(traces: readonly PricedTrace[]): CostDay[] {
  const added: TraceCost[] = [];
  const retracted: TraceCost[] = [];
  for (const { input, agent, cost } of traces) {
    if (cost !== undefined) added.push({ day: input.trace.day, agent, cost });
    const previous = input.previous?.record;
    if (previous?.calls.some((call) => call.verdict)) {
      retracted.push({ day: previous.day, agent: previous.agent, cost: sumMoney(previous.calls.map(getTotalCost)) });
    }
  }
  return calculateCostChanges(added, retracted);
}

/** Scores and attributes one trace. A trace that was evaluated before keeps its settings and its cost baseline. */
export function evaluateTrace(pricedTrace: PricedTrace, context: EvaluationContext): TraceRecord {
  const { input, agent, calls, cost } = pricedTrace;
  const { trace, previous } = input;
  const rules = previous ? { ...context.rules, settings: previous.settings } : context.rules;
  // Otherwise a new call-site baseline would relabel the traces that preceded the first cost baseline.
  const keepsScore = !input.hasNewSpans && previous?.record.calls.some((call) => call.verdict);
  const baseline =
    previous?.record.score?.baseline ?? (keepsScore ? undefined : context.findCostBaseline(trace.day, agent));
  const score = cost !== undefined && baseline ? scoreTrace(cost, baseline, rules.settings) : undefined;
  const observations = context.observations.byTrace.get(pricedTrace);
  if (observations) assignBaselines(observations, trace.day, context.siteBaselines, rules.settings);
  const verdicts = attributeTrace(trace, calls, rules, score?.outlier ?? false, observations);
  const resolveDimensions = createDimensionResolver(trace);
  const records = calls.map((priced, index) =>
    createCallRecord(
      trace,
      priced,
      verdicts[index],
      observations?.calls[index],
      rules.book,
      resolveDimensions(priced.call),
    ),
  );
  if (previous?.isPruned) keepVerdicts(records, previous.record);
  else if (previous) overruleLateSpans(input, calls, records, rules);
  records.forEach(assertReconciled);
  const activity = observations?.activity.length ? observations.activity : undefined;
  return {
    traceId: trace.traceId,
    day: trace.day,
    agent,
    score,
    calls: records,
    activity,
    cacheHits: pricedTrace.cacheHits,
  };
}

function createCallRecord(
  trace: Trace,
  { call, price, gatewayExcess }: PricedCall,
  verdict: Verdict | undefined,
  observation: Observation | undefined,
  book: PriceBook,
  dimensions: Dimensions | undefined,
): CallRecord {
  const { span, spanIndexes } = call;
  return {
    day: toDay(span.startUs),
    principal: span.principal,
    service: span.service,
    provider: price.provider,
    model: price.model,
    rateId: price.rate?.id ?? '',
    spanId: span.spanId,
    mergedSpanIds:
      spanIndexes.length > 1
        ? spanIndexes.slice(1).map((index) => (trace.spans[index] as NormalizedSpan).spanId)
        : undefined,
    startUs: span.startUs,
    usage: call.usage,
    unpriced: price.rate ? undefined : price.unpriced,
    cost: price.rate ? price.cost : 0n,
    gatewayExcess: price.rate ? gatewayExcess : 0n,
    notes: call.notes,
    verdict,
    observation,
    dimensions,
    alternativeCost: price.rate && priceOtherCacheConvention(book, call),
  };
}

function priceOtherCacheConvention(book: PriceBook, call: Call): Money | undefined {
  const usage = getOtherCacheConvention(call);
  const price = usage && book.price(call, usage, call.span.startUs);
  return price?.rate && price.cost;
}

/** Pruning removes the evidence, so the calls of a pruned trace keep their verdicts, scaled to any new cost. */
function keepVerdicts(calls: CallRecord[], previous: TraceRecord): void {
  const previousCalls = new Map(previous.calls.map((call) => [getCallKey(call), call]));
  for (const call of calls) {
    const before = previousCalls.get(getCallKey(call));
    if (!call.verdict || !before?.verdict || before.cost === 0n) continue;
    if (findCallUncertainty(call) !== findCallUncertainty(before)) continue;
    if (call.gatewayExcess > 0n && before.gatewayExcess !== call.gatewayExcess) continue;
    const { charges, holds } = before.verdict;
    const weights = [...charges.map((charge) => charge.amount), ...holds.map((hold) => hold.held)];
    const amounts = apportionMoney(getTotalCost(call), weights);
    call.verdict = {
      ...before.verdict,
      charges: charges.map((charge, index) => ({ ...charge, amount: amounts[index] as Money })),
      holds: holds.map((hold, index) => {
        const held = amounts[charges.length + index] as Money;
        return { ...hold, held, claim: hold.held === 0n ? 0n : (hold.claim * held) / hold.held };
      }),
    };
  }
}

function assertReconciled(call: CallRecord): void {
  let allocated = 0n;
  for (const charge of call.verdict?.charges ?? []) allocated += charge.amount;
  for (const hold of call.verdict?.holds ?? []) allocated += hold.held;
  if (allocated !== getTotalCost(call))
    throw new Error(`charges and holds of call ${call.spanId} sum to ${allocated}, expected ${getTotalCost(call)}`);
}
