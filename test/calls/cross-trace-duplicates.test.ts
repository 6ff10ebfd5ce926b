import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_SPANS_PER_RESPONSE } from '../../src/calls/merging/replays.js';
import { findRequestsAcrossTraces } from '../support/cross-trace.js';
import { buildAgentSpan, buildChatSpan, normalizeTestSpan } from '../support/spans.js';

const responseId = 'chatcmpl-Cj4xzvxxhTcFqIdven62KgHXNPUCI';
const NO_USAGE = { input: null, output: null };
const buildClientSpan = (overrides = {}) => buildChatSpan({ trace: 1, responseId, from: 1000, to: 5000, ...overrides });
const buildGatewaySpan = (overrides = {}) =>
  buildChatSpan({ trace: 2, principal: 'proxy', responseId, from: 1020, to: 4990, ...overrides });

const findCallsAcrossTraces = (spans) => findRequestsAcrossTraces(spans.map((span) => normalizeTestSpan(span))).calls;
const getPayers = (spans) => findCallsAcrossTraces(spans).map((call) => call.span.principal);

test.each([
  ['in a trace of its own', [buildClientSpan(), buildGatewaySpan()]],
  ['with a clock that is ahead', [buildClientSpan(), buildGatewaySpan({ from: 2900, to: 6800 })]],
  ['with a clock that is minutes ahead', [buildClientSpan(), buildGatewaySpan({ from: 420_000, to: 423_900 })]],
  [
    'with a clock that is an hour behind',
    [
      buildClientSpan(),
      buildGatewaySpan({ from: -3_600_000, to: -3_596_100, resource: { 'service.name': 'litellm' } }),
    ],
  ],
  ['with a clock that is behind', [buildClientSpan(), buildGatewaySpan({ from: 100, to: 4000 })]],
  ['that recorded no usage', [buildClientSpan(), buildGatewaySpan(NO_USAGE)]],
  ['that counts the output itself', [buildClientSpan(), buildGatewaySpan({ output: 97 })]],
  [
    'behind another',
    [buildClientSpan(), buildGatewaySpan(), buildGatewaySpan({ trace: 3, principal: 'router', from: 1040, to: 4980 })],
  ],
  [
    'with two libraries',
    [
      buildClientSpan(),
      buildGatewaySpan(),
      buildGatewaySpan({ id: 2, parent: 1, scope: 'wire', from: 1030, to: 4980 }),
    ],
  ],
  [
    'that both continues the trace and does not',
    [buildClientSpan(), buildGatewaySpan({ trace: 1, id: 2, parent: 1 }), buildGatewaySpan()],
  ],
  [
    'across the edge of a key',
    [buildClientSpan({ from: 590_000, to: 600_010 }), buildGatewaySpan({ from: 590_020, to: 599_990 })],
  ],
  [
    'that saw the last try of a long call',
    [buildClientSpan({ to: 9e6 }), buildGatewaySpan({ from: 8_990_000, to: 8_999_990 })],
  ],
  ["with the trace's id and no parent", [buildClientSpan(), buildGatewaySpan({ trace: 1, id: 2 })]],
  [
    'that the client runs itself',
    [buildClientSpan(), buildGatewaySpan({ principal: 'acme', resource: { 'service.name': 'gw' } })],
  ],
  ['that is the client, exported again under new ids', [buildClientSpan(), buildClientSpan({ trace: 2, id: 2 })]],
])('the client pays once, on its own usage, with a gateway %s', (_, spans) => {
  const calls = findCallsAcrossTraces(spans);
  expect(calls).toMatchObject([{ span: { principal: 'acme' }, usage: { input: 1000, output: 100 } }]);
  for (const { usage } of calls[0].gateways ?? []) expect(usage.input).toBe(1000);
});

test.each([
  [
    'the id is short',
    [buildClientSpan({ responseId: 'chatcmpl-417' }), buildGatewaySpan({ responseId: 'chatcmpl-417' })],
  ],
  ['the ids differ', [buildClientSpan(), buildGatewaySpan({ responseId: `${responseId}2` })]],
  [
    'they ran hours apart with other output',
    [buildClientSpan(), buildGatewaySpan({ from: 8e6, to: 8_001_000, output: 7 })],
  ],
  ['one only copied the id', [buildClientSpan(), buildGatewaySpan({ from: 0, to: 9000, input: 1 })]],
  [
    'one library recorded both, with other counts',
    [buildClientSpan(), buildClientSpan({ trace: 2, from: 1100, input: 7, output: 7 })],
  ],
])('keeps two calls when %s', (_, spans) => {
  expect(findCallsAcrossTraces(spans).map((call) => call.notes)).toEqual([undefined, undefined]);
});

test('bills a client whose request failed after the response had begun', () => {
  expect(getPayers([buildClientSpan({ failed: true, ...NO_USAGE }), buildGatewaySpan()])).toEqual(['acme']);
});

test("keeps the gateway's call when the client's failed before any response", () => {
  expect(
    getPayers([buildClientSpan({ failed: true, responseId: undefined, ...NO_USAGE }), buildGatewaySpan()]),
  ).toEqual(['proxy']);
});

test("a gateway's cost is not lost when the client has no usage", () => {
  expect(findCallsAcrossTraces([buildClientSpan(NO_USAGE), buildGatewaySpan()])).toMatchObject([
    { span: { principal: 'acme' }, usage: { input: 1000 }, notes: ['gateway-usage-only', 'in-two-traces'] },
  ]);
});

test("merges fields from the same principal's duplicate, and keeps the call on the client's span", () => {
  const ownDuplicate = buildGatewaySpan({ principal: 'acme', scope: 'wire', cacheRead: 600 });
  expect(findCallsAcrossTraces([buildClientSpan({ model: 'gpt-4o', declared: 900 }), ownDuplicate])).toMatchObject([
    {
      span: normalizeTestSpan(buildClientSpan({ model: 'gpt-4o', declared: 900 })),
      spanIndexes: [0],
      requestModel: 'gpt-4o-2024-08-06',
      usage: { input: 400, cacheRead: 600 },
      context: { declaredTokens: 900 },
      gateways: undefined,
    },
  ]);
});

test('a descendant span never becomes the client, whatever its duration', () => {
  const descendant = buildGatewaySpan({ trace: 1, id: 3, parent: 2, from: 0, to: 9000 });
  expect(getPayers([buildAgentSpan({ id: 2, from: 0, to: 9000 }), buildClientSpan({ parent: 2 }), descendant])).toEqual(
    ['acme'],
  );
});

test('ignores a response id that a server reuses for every response', () => {
  const spans = Array.from({ length: MAX_SPANS_PER_RESPONSE + 8 }, (_, responseIndex) =>
    buildGatewaySpan({ trace: responseIndex + 1, principal: `p${responseIndex}` }),
  );
  expect(findCallsAcrossTraces(spans)).toHaveLength(spans.length);
});

test('however its spans are spread over traces, a response is billed once', async () => {
  const report = fc.record({
    principal: fc.constantFrom('acme', 'globex', 'proxy'),
    from: fc.integer({ min: 599_000, max: 599_003 }),
    to: fc.integer({ min: 599_998, max: 600_001 }),
  });
  await fc.assert(
    fc.property(fc.array(fc.array(report, { minLength: 1, maxLength: 5 }), { maxLength: 4 }), (responses) => {
      const spans = responses.flatMap((reports, responseIndex) =>
        reports.map((options, index) =>
          buildChatSpan({
            ...options,
            trace: index + 1,
            id: responseIndex + 1,
            scope: `s${index}`,
            responseId: responseId + responseIndex,
            output: responseIndex + 1,
          }),
        ),
      );
      const getOutputs = (subset) => findCallsAcrossTraces(subset).map((call) => call.usage.output);
      expect(getOutputs(spans).sort()).toEqual(responses.map((_, responseIndex) => responseIndex + 1));
      expect(getPayers(spans.toReversed()).sort()).toEqual(getPayers(spans).sort());
    }),
    { seed: 11, numRuns: 500 },
  );
});
