import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { assembleTrace } from '../../src/calls/assemble-trace.js';
import { findCalls } from '../../src/calls/find-calls.js';
import { isPricedFromGateway } from '../../src/calls/gateway-pricing.js';
import { getObservedInput, getOutputTokens } from '../../src/calls/usage.js';
import { buildAgentSpan, buildChatSpan, buildSpan, buildToolSpan, normalizeTestSpan } from '../support/spans.js';

const PROPERTY_OPTIONS = { seed: 20261103, numRuns: 500 };
const optionalArbitrary = (...values) => fc.constantFrom(undefined, ...values);

/** Few distinct ids, times and counts, so that copies, cycles and near-duplicates are common. */
const spanArbitrary = (principals) =>
  fc
    .record({
      make: fc.constantFrom(buildChatSpan, buildChatSpan, buildChatSpan, buildAgentSpan, buildToolSpan, buildSpan),
      id: fc.integer({ min: 1, max: 8 }),
      parent: fc.option(fc.integer({ min: 1, max: 9 }), { nil: undefined }),
      principal: fc.constantFrom(...principals),
      from: fc.constantFrom(0, 10, 400),
      to: fc.constantFrom(400, 900),
      scope: fc.constantFrom('a', 'b'),
      failed: fc.constantFrom(false, false, true),
      responseId: optionalArbitrary('x', 'y'),
      attributes: fc.record({
        'gen_ai.usage.input_tokens': optionalArbitrary(1000, 2000),
        'gen_ai.usage.output_tokens': optionalArbitrary(100, 200),
        'gen_ai.usage.cache_read.input_tokens': optionalArbitrary(1000),
      }),
    })
    .map(({ make, ...options }) => ({ source: make(options), principal: options.principal }));

const keyedSpansArbitrary = (principals) =>
  fc.array(
    spanArbitrary(principals).map(({ source, principal }) => normalizeTestSpan(source, principal)),
    { minLength: 1, maxLength: 12 },
  );
const copiesArbitrary = fc.array(
  fc
    .tuple(spanArbitrary(['acme', 'globex']), optionalArbitrary('acme', 'globex'))
    .map(([{ source }, key]) => normalizeTestSpan(source, key)),
  { minLength: 1, maxLength: 14 },
);
const findCallsInCopies = (copies) => findCalls(assembleTrace(copies));

test('shuffling and repeating the spans never changes the calls', async () => {
  const arrivals = copiesArbitrary.chain((copies) =>
    fc.tuple(
      fc.constant(copies),
      fc
        .subarray(copies)
        .chain((repeats) =>
          fc.shuffledSubarray([...copies, ...repeats], { minLength: copies.length + repeats.length }),
        ),
    ),
  );
  await fc.assert(
    fc.property(arrivals, ([copies, arrived]) => {
      expect(findCallsInCopies(structuredClone(arrived))).toEqual(findCallsInCopies(copies));
    }),
    PROPERTY_OPTIONS,
  );
});

test('processing a subset of the spans first has no side effects', async () => {
  await fc.assert(
    fc.property(copiesArbitrary, fc.nat(), (copies, splitIndex) => {
      const before = structuredClone(copies);
      findCallsInCopies(copies.slice(0, 1 + (splitIndex % copies.length)));
      expect(findCallsInCopies(copies)).toEqual(findCallsInCopies(before));
      expect(copies).toEqual(before);
    }),
    PROPERTY_OPTIONS,
  );
});

test('no span describes two calls, and every parent chain ends', async () => {
  await fc.assert(
    fc.property(copiesArbitrary, (copies) => {
      const trace = assembleTrace(copies);
      const indexes = findCalls(trace).flatMap((call) => call.spanIndexes);
      expect(new Set(indexes).size).toBe(indexes.length);
      const ancestors = trace.spans.reduce(
        (current) => current.map((index) => trace.parents[index] ?? -1),
        trace.parents,
      );
      expect(ancestors.every((index) => index === -1)).toBe(true);
    }),
    PROPERTY_OPTIONS,
  );
});

test("a second principal's spans never change the first's calls", async () => {
  const countTokens = (usage) => (usage ? getObservedInput(usage) + getOutputTokens(usage) : 0);
  // Usage taken from a gateway is not the call's own, and is only ever quarantined.
  const getOwnCalls = (calls) =>
    calls
      .filter((call) => call.span.principal === 'acme')
      .map((call) => ({ span: call.span, tokens: isPricedFromGateway(call) ? 0 : countTokens(call.usage) }));
  await fc.assert(
    fc.property(keyedSpansArbitrary(['acme']), keyedSpansArbitrary(['globex']), (first, second) => {
      const baselineCalls = getOwnCalls(findCallsInCopies(first));
      const trace = assembleTrace([...first, ...second]);
      const calls = findCalls(trace);
      // The one exception: a call for which the second principal is the client is billed to it, and the first
      // principal's usage becomes a gateway report.
      const relayed = new Set(
        calls
          .filter((call) => call.span.principal === 'globex')
          .flatMap((call) => call.spanIndexes.map((index) => trace.spans[index])),
      );
      const isRelayed = ({ span }) =>
        [...relayed].some((relayedSpan) => relayedSpan.principal === 'acme' && relayedSpan.spanId === span.spanId);
      expect(getOwnCalls(calls)).toEqual(baselineCalls.filter((call) => !isRelayed(call)));
      const relayedTokens = baselineCalls.filter(isRelayed).reduce((sum, call) => sum + call.tokens, 0);
      const gatewayReports = calls
        .flatMap((call) => call.gateways ?? [])
        .filter((gateway) => gateway.principal === 'acme');
      expect(gatewayReports.reduce((sum, gateway) => sum + countTokens(gateway.usage), 0)).toBe(relayedTokens);
    }),
    PROPERTY_OPTIONS,
  );
});

test('real calls are each found once, however they are recorded', async () => {
  const recording = fc.record({
    start: fc.constantFrom(0, 1000, 2000),
    output: fc.constantFrom(100, 200),
    second: fc.constantFrom('none', 'nested', 'beside', 'new id'),
    identified: fc.boolean(),
  });
  await fc.assert(
    fc.property(fc.array(recording, { minLength: 1, maxLength: 8 }), fc.nat(5000), (actualCalls, agentTokens) => {
      const spans = actualCalls.flatMap(({ start, output, second, identified }, index) => {
        const id = 10 + index * 2;
        const responseId = identified || second === 'new id' ? `r${id}` : undefined;
        const first = {
          id,
          parent: 1,
          from: start + index,
          to: start + 900 + index,
          output,
          responseId,
          scope: 'client',
        };
        const copy = {
          nested: { parent: id, scope: 'wire' },
          beside: { scope: 'store', responseId: undefined },
          'new id': {},
        }[second];
        return copy ? [buildChatSpan(first), buildChatSpan({ ...first, id: id + 1, ...copy })] : [buildChatSpan(first)];
      });
      const root = buildAgentSpan({
        id: 1,
        from: 0,
        to: 9000,
        attributes: { 'gen_ai.usage.output_tokens': agentTokens },
      });
      const calls = findCallsInCopies([root, ...spans].map((source) => normalizeTestSpan(source)));
      expect(calls.map((call) => call.usage.output).sort()).toEqual(actualCalls.map((call) => call.output).sort());
    }),
    PROPERTY_OPTIONS,
  );
});
