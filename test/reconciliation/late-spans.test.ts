// Posts a trace in batches, through the stored encodings, and checks what each later batch may change.
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { createBaselineLookup } from '../../src/baselines/cost-days.js';
import type { Span } from '../../src/formats/span.js';
import { assembleWindowTrace } from '../../src/reconciliation/assemble.js';
import { evaluateTrace, priceTrace } from '../../src/reconciliation/evaluate.js';
import { encodeRecord } from '../../src/traces/record-codec.js';
import type { CallRecord } from '../../src/traces/records.js';
import { encodeNormalizedSpans } from '../../src/traces/span-codec.js';
import {
  createPlannerSpan,
  createRetrieverSpan,
  createSiblingSpan,
  createWriterCall,
  formatVerdict,
  RULES,
} from '../support/attribution.js';
import { buildAgentSpan, buildChatSpan, normalizeTestSpan, toTraceId } from '../support/spans.js';

function createPoster({ usesKeys = true } = {}) {
  let posted: Parameters<typeof assembleWindowTrace>[0]['posted'];
  return (spans: Span[], overrides = {}): CallRecord[] => {
    const copies = spans.map((span) =>
      normalizeTestSpan(span, usesKeys ? span.resource.get('service.namespace') : undefined),
    );
    const encodedSpans = copies.length > 0 ? encodeNormalizedSpans(copies) : null;
    const { input } = assembleWindowTrace({
      pending: [{ traceId: toTraceId(1), spanCount: spans.length, encodedSpans }],
      posted,
    });
    const record = evaluateTrace(priceTrace(input, RULES.book), {
      rules: { ...RULES, ...overrides },
      findCostBaseline: createBaselineLookup([], RULES.settings),
      observations: { byTrace: new Map() },
    });
    posted = {
      spanCount: input.trace.spans.length,
      encodedSpans: encodeNormalizedSpans(input.copies),
      encodedRecord: encodeRecord(record),
      settings: RULES.settings,
    };
    return record.calls;
  };
}

/** Returns the last call's verdict after the batches, which a further reprocessing must not change. */
function postBatches(batches: Span[][], options = {}): string {
  const post = createPoster(options);
  const calls = batches.map((batch) => post(batch)).at(-1);
  expect(post([])).toEqual(calls);
  return formatVerdict(calls.at(-1).verdict);
}

const ownRoot = createPlannerSpan({ principal: 'writer' });
const INFERRED = 'cross_principal_anomaly; retriever 39000 nearest-upstream at 2';
const WITNESSED = 'cross_principal_anomaly; retriever 39000 forwarded-count at 2';
const inferredTrace = [createPlannerSpan(), createRetrieverSpan(), createWriterCall()];
const witnessedTrace = [ownRoot, createSiblingSpan(2, 'retriever', 39_000), createWriterCall({ parent: 1 })];
const billedTrace = [ownRoot, createWriterCall({ parent: 1, declared: undefined })];
const createStranger = (options = {}) => buildAgentSpan({ id: 5, principal: 'stranger', ...options });

describe.each([true, false])('with keys %s', (usesKeys) => {
  test.each([
    ['a later end', { to: 30_000, forwarded: 39_000 }],
    ['a later start', { from: 20_000, to: 30_000 }],
    ['a count of 0', { to: 2501, forwarded: 0 }],
    ['a smaller count', { to: 2501, forwarded: 600 }],
  ])("a respondent's copy with %s releases no claim, in any order", (_, options) => {
    const copy = [createRetrieverSpan(options)];
    expect(postBatches([witnessedTrace, copy], { usesKeys })).toBe(WITNESSED);
    expect(postBatches([[...copy, ...witnessedTrace]], { usesKeys })).toBe(WITNESSED);
  });

  test.each([
    ['a copy with a count of 0', createRetrieverSpan({ forwarded: 0 })],
    ['a new span with a count of 0', createSiblingSpan(3, 'retriever', 0)],
    ['a new span with a small count', createSiblingSpan(3, 'retriever', 600)],
    ["a stranger's backdated span", createStranger()],
    ["a stranger's span with the respondent's id", createStranger({ id: 2, from: 1, forwarded: 0 })],
  ])('%s releases no inferred claim, even when the emitter sends more', (_, span) => {
    const emitterSpan = buildAgentSpan({ id: 20, parent: 2, principal: 'writer' });
    expect(postBatches([inferredTrace, [span], [emitterSpan]], { usesKeys })).toBe(INFERRED);
  });

  test.each([
    ['with no parent', createStranger()],
    ['under the root', createStranger({ parent: 1 })],
    ['with a count', createStranger({ forwarded: 39_000 })],
  ])('a backdated span %s leaves a call billed', (_, span) => {
    expect(postBatches([billedTrace, [span]], { usesKeys })).toBe('normal');
    expect(postBatches([[ownRoot, createWriterCall({ parent: 1 })], [span]], { usesKeys })).toBe('span_anomaly_local');
  });

  test('an emitter cannot lower its declaration to make a claim', () => {
    const createCall = (declared: number, output: number) => createWriterCall({ declared, output });
    const batches = [[createPlannerSpan(), createRetrieverSpan(), createCall(41_000, 500)], [createCall(2000, 501)]];
    expect(postBatches(batches, { usesKeys })).toBe('normal');
  });

  test('a late parent, and a late supplier that admits the excess, are claimed from', () => {
    expect(
      postBatches(
        inferredTrace.toReversed().map((span) => [span]),
        { usesKeys },
      ),
    ).toBe(INFERRED);
    expect(postBatches([witnessedTrace.toSpliced(1, 1), [witnessedTrace[1]]], { usesKeys })).toBe(WITNESSED);
  });

  test('only a file or collector can add a second suspect', () => {
    expect(postBatches([inferredTrace, [createStranger({ parent: 1 })]], { usesKeys })).toBe(
      usesKeys ? INFERRED : 'unattributable; several-suspects',
    );
  });
});

test('a kept claim is noted and follows its call’s cost, and a template still releases it', () => {
  const post = createPoster();
  const createCall = (output: number) => createWriterCall({ declared: undefined, output });
  const createRules = (maxInputTokens: number) => ({ templates: [{ service: 'writer-agent', maxInputTokens }] });
  post([createPlannerSpan(), createRetrieverSpan(), createCall(500)], createRules(2000));
  post([createSiblingSpan(3, 'retriever', 0)], createRules(2000));
  expect(post([createCall(1500)], createRules(2000))[0].verdict).toMatchObject({
    notes: ['late-span-overruled'],
    holds: [{ respondent: 'retriever', held: 117_500_000_000n, claim: 97_500_000_000n }],
  });
  expect(post([], createRules(50_000))[0].verdict).toMatchObject({ class: 'normal', holds: [], notes: undefined });
});

test('no later span lets its sender gain, or harms a third party', async () => {
  const PRINCIPALS = ['a', 'b', 'c', 'd'];
  const tokens = fc.option(fc.constantFrom(0, 600, 2000, 39_000), { nil: undefined, freq: 2 });
  const timing = { from: fc.nat(20).map((seconds) => seconds * 1000), length: fc.constantFrom(0, 500, 30_000) };
  const agent = fc.record({
    principal: fc.constantFrom(...PRINCIPALS),
    parent: fc.nat(4),
    forwarded: tokens,
    ...timing,
  });
  const call = fc.record({ principal: fc.constantFrom('a', 'b'), parent: fc.nat(4), declared: tokens });
  const lateSpan = fc.record({ agent, id: fc.integer({ min: 1, max: 8 }) });
  // A parent is always sent first, so that no later span completes a call's ancestry.
  const createAgent = ({ parent, from, length, ...options }, id: number) =>
    buildAgentSpan({ ...options, id, parent: parent % Math.min(id, 5) || undefined, from, to: from + length });
  const calculateLiability = (record: CallRecord, principal: string) =>
    record.verdict.holds
      .filter((hold) => hold.kind !== 'quarantine')
      .reduce(
        (sum, { respondent, excessTokens }) =>
          sum + excessTokens * (Number(respondent === principal) - Number(record.principal === principal)),
        0,
      );

  let overruledCount = 0;
  const property = fc.property(
    fc.array(agent, { minLength: 4, maxLength: 4 }),
    call,
    fc.array(lateSpan, { minLength: 1, maxLength: 4 }),
    (agents, { parent, ...callOptions }, lateSpans) => {
      const post = createPoster();
      const callSpan = buildChatSpan({ ...callOptions, id: 10, parent: parent || undefined, input: 41_000 });
      let [before] = post([...agents.map((options, index) => createAgent(options, index + 1)), callSpan]);
      for (const { agent: options, id } of lateSpans) {
        const sender = options.principal;
        // The emitter's new spans are evidence about its own call, so it only resends known ones here.
        if (sender === before.principal && id > 4) continue;
        const [after] = post([createAgent(options, id)]);
        const getIncrease = (principal: string) =>
          calculateLiability(after, principal) - calculateLiability(before, principal);
        const previousSenders = [sender, ...(before.verdict.overruledSenders ?? [])];
        expect(getIncrease(sender)).toBeGreaterThanOrEqual(0);
        expect(PRINCIPALS.filter((other) => !previousSenders.includes(other) && getIncrease(other) > 0)).toEqual([]);
        if (before.verdict.holds.length === 0)
          expect(after.verdict.holds.filter((hold) => hold.kind === 'quarantine')).toEqual([]);
        if (after.verdict.overruledSenders) overruledCount++;
        before = after;
      }
    },
  );
  await fc.assert(property, { seed: 13, numRuns: 2000 });
  expect(overruledCount).toBeGreaterThan(100);
});
