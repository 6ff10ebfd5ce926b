// Property tests of verdict invariants on random traces with a few principals.
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { HOLD_REASONS } from '../../src/attribution/reasons.js';
import type { Verdict } from '../../src/attribution/types.js';
import { getObservedInput } from '../../src/calls/usage.js';
import { sumMoney } from '../../src/common/money.js';
import type { Span } from '../../src/formats/span.js';
import { getCallCost } from '../../src/pricing/price-book.js';
import {
  type AttributionOptions,
  createLinks,
  createWriterCall,
  formatVerdict,
  runAttribution,
} from '../support/attribution.js';
import { assembleTestTrace, buildAgentSpan, buildChatSpan, buildSpan } from '../support/spans.js';

const PRINCIPALS = ['a', 'b', 'c', '__proto__'];
const RUNS = { seed: 7, numRuns: 400 };
const toOptional = <T>(value: fc.Arbitrary<T>, freq = 2) => fc.option(value, { nil: undefined, freq });
const tokens = fc.oneof(fc.nat(600), fc.nat(6000), fc.nat(300_000));

const spanSpecArbitrary = fc.record({
  principal: fc.constantFrom(...PRINCIPALS),
  parent: fc.nat(20),
  link: fc.nat(40),
  from: fc.nat(20),
  length: fc.integer({ min: 1, max: 20 }),
  forwarded: fc.oneof(fc.constant(undefined), toOptional(tokens)),
  call: toOptional(
    fc.record({
      input: tokens,
      cached: fc.nat(100),
      declared: toOptional(tokens, 8),
      shared: toOptional(fc.nat(9000)),
    }),
  ),
});
const tracePlans = fc.array(spanSpecArbitrary, { minLength: 2, maxLength: 12, size: 'max' }).map((specs) => {
  const agentIds: number[] = [];
  return specs.map((planned, index) => {
    const parent = agentIds[planned.parent % (agentIds.length + 1)];
    if (!planned.call) agentIds.push(index + 1);
    return { ...planned, id: index + 1, parent, to: planned.from + planned.length };
  });
});
type SpanPlan = typeof tracePlans extends fc.Arbitrary<(infer Step)[]> ? Step : never;

function createSpanFromPlan({ call, link, ...rest }: SpanPlan): Span {
  if (!call) return buildAgentSpan(rest);
  return buildChatSpan({
    ...rest,
    links: createLinks(link),
    provider: 'anthropic',
    model: 'claude-sonnet-4-5-20250929',
    input: call.input,
    cacheRead: Math.floor((call.input * call.cached) / 100),
    declared: call.declared,
    attributes: { 'spanledger.context.shared_tokens': call.shared },
  });
}

const traces = tracePlans.map((plan) => plan.map(createSpanFromPlan));
const shares = ['a', 'b'].map((supplier, i) => ({
  supplier,
  emitter: undefined,
  basisPoints: 3333 * (i + 1),
  fromDay: '2026-01-01',
  untilDay: undefined,
}));
const getVerdicts = (spans: Span[], options?: AttributionOptions) =>
  runAttribution(assembleTestTrace(spans), { shares, ...options }).map((call) => call.verdict as Verdict);

test('charges and holds add up to the cost, and the split to the input, with nothing negative', async () => {
  const property = fc.property(traces, (spans) => {
    for (const priced of runAttribution(assembleTestTrace(spans), { shares })) {
      const { charges, holds, split } = priced.verdict as Verdict;
      expect(sumMoney([...charges.map((c) => c.amount), ...holds.map((h) => h.held)])).toBe(getCallCost(priced));
      expect(charges.every((charge) => charge.amount >= 0n)).toBe(true);
      expect(holds.every((hold) => hold.claim >= 0n && hold.claim <= hold.held && HOLD_REASONS[hold.reason])).toBe(
        true,
      );
      expect(new Set(holds.map((hold) => hold.kind + hold.respondent)).size).toBe(holds.length);
      if (!split) continue;
      const inherited = split.inherited.flatMap((entry) => [entry.tokens, entry.excess]);
      const parts = [split.own, split.excess, split.shared, split.unexplained, ...inherited];
      expect(parts.every((part) => Number.isInteger(part) && part >= 0)).toBe(true);
      expect(parts.reduce((a, b) => a + b)).toBe(getObservedInput(priced.call.usage));
    }
  });
  await fc.assert(property, RUNS);
});

test('verdicts do not depend on span order or duplicates', async () => {
  const shuffled = traces.chain((spans) =>
    fc.tuple(fc.constant(spans), fc.shuffledSubarray([...spans, ...spans], { minLength: spans.length * 2 })),
  );
  await fc.assert(
    fc.property(
      shuffled,
      ([spans, shuffledSpans]) => void expect(getVerdicts(shuffledSpans)).toEqual(getVerdicts(spans)),
    ),
    RUNS,
  );
});

test('the outlier flag changes no amount', async () => {
  const getAmounts = ({ charges, holds }: Verdict) => [
    charges,
    holds.map((h) => ({ ...h, kind: h.kind === 'quarantine' })),
  ];
  const property = fc.property(traces, (spans) => {
    expect(getVerdicts(spans, { outlier: true }).map(getAmounts)).toEqual(getVerdicts(spans).map(getAmounts));
  });
  await fc.assert(property, RUNS);
});

test('unrelated spans do not change verdicts', async () => {
  const property = fc.property(traces, fc.nat(12), fc.nat(20), (spans, parent, from) => {
    const database = buildSpan({ id: 50, parent, from, to: from + 1, resource: { 'service.namespace': undefined } });
    const later = buildAgentSpan({ id: 51, parent, principal: 'stranger', from: 100, forwarded: 50_000 });
    expect(getVerdicts([...spans, database, later])).toEqual(getVerdicts(spans));
  });
  await fc.assert(property, RUNS);
});

test("a third party's span moves money only into a case", async () => {
  const sumChargesByPayer = ({ charges }: Verdict) =>
    PRINCIPALS.map((payer) => sumMoney(charges.filter((c) => c.payer === payer).map((c) => c.amount)));
  const property = fc.property(traces, fc.nat(20), toOptional(tokens), (spans, from, forwarded) => {
    const before = getVerdicts(spans);
    const after = getVerdicts([
      ...spans,
      buildAgentSpan({ id: 50, principal: 'stranger', from, to: from + 1, forwarded }),
    ]);
    for (const [index, verdict] of after.entries()) {
      if (verdict.holds.length === 0) expect(sumChargesByPayer(verdict)).toEqual(sumChargesByPayer(before[index]));
    }
  });
  await fc.assert(property, RUNS);
});

/** A naive reference implementation of the tracing rules, used to check the indexed one. */
function predictOutcome(plan: SpanPlan[], { id, principal, from, to, parent, link, call }: SpanPlan): string {
  // These calls are so short that the tolerance for clock skew reaches their midpoint.
  const cutoff = (from + to) / 2;
  const ancestors: SpanPlan[] = [];
  for (let ancestorId = parent; ancestorId; ancestorId = plan[ancestorId - 1].parent)
    ancestors.push(plan[ancestorId - 1]);
  const upstream = [...ancestors, ...plan.filter((spanPlan) => spanPlan.id === link && spanPlan.id !== id)];
  const isForeign = (spanPlan: SpanPlan) => spanPlan.principal !== principal;
  const exposing = plan.filter(
    (spanPlan) => isForeign(spanPlan) && (upstream.includes(spanPlan) || spanPlan.to <= cutoff),
  );
  const exceedsRatio = (input: number) => input - call.declared >= 500 && input / Math.max(call.declared, 1) > 3;
  if (exposing.length === 0) return 'billed';
  if (call.declared === undefined) return 'no-expected-input';
  if (!exceedsRatio(call.input)) return 'billed';
  if (!exceedsRatio(call.input - (call.shared ?? 0))) return 'shared-context';

  const excess = call.input - (call.shared ?? 0) - call.declared;
  const counted = exposing.filter((spanPlan) => !spanPlan.call && spanPlan.forwarded !== undefined);
  const sumForwarded = (spans: SpanPlan[]) => spans.reduce((n, spanPlan) => n + spanPlan.forwarded, 0);
  const claims = PRINCIPALS.map((p) => {
    const own = sumForwarded(counted.filter((spanPlan) => spanPlan.principal === p));
    return [p, sumForwarded(counted) > excess ? Math.floor((own * excess) / sumForwarded(counted)) : own] as const;
  }).filter(([, claimed]) => claimed > 0);
  if (claims.some(([, claimed]) => claimed >= 500)) return `witnessed ${claims.map(String).sort()}`;

  const ancestor = ancestors.find(isForeign);
  const nearest = [ancestors[0], plan[link - 1], ancestor].find((spanPlan) => spanPlan && isForeign(spanPlan));
  const hasReportedCount = (spanPlan?: SpanPlan) => counted.some((other) => other.principal === spanPlan?.principal);
  if (counted.length > 0 && (!nearest || hasReportedCount(nearest) || hasReportedCount(ancestor)))
    return 'counts-too-small';
  if (!nearest) return 'billed';
  const second = exposing.some(
    (spanPlan) => spanPlan.to <= cutoff && !upstream.some((u) => u.principal === spanPlan.principal),
  );
  return second ? 'several-suspects' : `inferred ${nearest.principal},${excess}`;
}

test('tracing matches the reference implementation', async () => {
  const seen = new Set<string>();
  const property = fc.property(tracePlans, (plan) => {
    for (const { call, verdict } of runAttribution(assembleTestTrace(plan.map(createSpanFromPlan)))) {
      const { holds } = verdict as Verdict;
      const claims = holds.map((hold) => `${hold.respondent},${hold.excessTokens}`).sort();
      const actual = holds[0]?.evidence ? `${holds[0].evidence} ${claims}` : (holds[0]?.reason ?? 'billed');
      expect(actual).toBe(predictOutcome(plan, plan[Number(`0x${call.span.spanId}`) - 1]));
      seen.add(actual.split(' ')[0]);
    }
  });
  await fc.assert(property, { ...RUNS, numRuns: 2000 });
  expect(seen.size).toBe(7);
});

const PAIRS = 25_000;
const createSpanPairs = (createPair: (id: number) => Span[]) =>
  Array.from({ length: PAIRS }, (_, i) => createPair(2 * i + 1)).flat();

test('in a chain of 25,000 principals, each call is claimed from its parent', () => {
  const spans = createSpanPairs((id) => [
    buildAgentSpan({ id, parent: id - 2 > 0 ? id - 2 : undefined, principal: `p${id}`, from: id, to: id + 1 }),
    createWriterCall({ id: id + 1, parent: id, from: id + 1, to: id + 2 }),
  ]);
  const mismatches = getVerdicts(spans).filter((verdict, i) => verdict.holds[0]?.respondent !== `p${2 * i + 1}`);
  expect(mismatches).toEqual([]);
});

test('among 25,000 suppliers, a verdict names only the largest', () => {
  const spans = createSpanPairs((id) => [
    buildAgentSpan({ id, principal: `p${id}`, from: id, to: id + 1, forwarded: id === 1001 ? 39_000 : 0 }),
    createWriterCall({ id: id + 1, parent: undefined, from: id + 1, to: id + 2 }),
  ]);
  expect(formatVerdict(getVerdicts(spans).at(-1))).toBe('cross_principal_anomaly; p1001 39000 forwarded-count at 1001');
});
