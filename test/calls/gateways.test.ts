import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { addDateNote } from '../../src/calls/call-date.js';
import { findCallUncertainty } from '../../src/calls/gateway-pricing.js';
import { toUsd } from '../../src/common/money.js';
import { priceCall } from '../../src/pricing/price-book.js';
import { findRequestsAcrossTraces } from '../support/cross-trace.js';
import { createTestPriceBook } from '../support/prices.js';
import { buildAgentSpan, buildChatSpan, normalizeTestSpan, START_US } from '../support/spans.js';

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;
const responseId = 'chatcmpl-Cj4xzvxxhTcFqIdven62KgHXNPUCI';
const CACHED = { attributes: { 'gen_ai.response.cached': true } };

const buildClient = (options = {}) => buildChatSpan({ from: 1000, to: 5000, ...options });
const buildGateway = (options = {}) => ({
  ...buildChatSpan({ trace: 2, id: 2, principal: 'edge', from: 1020, to: 4990, ...options }),
  kind: 2,
});
const buildInterval = (from: number, durationMs = 5) => ({ from, to: from + durationMs });

/** With `isKeyed`, each span arrives under its own principal's key. */
const findRequests = (spans, isKeyed = false) =>
  findRequestsAcrossTraces(
    spans.map((span) => normalizeTestSpan(span, isKeyed ? span.resource.get('service.namespace') : undefined)),
  );

/** Each call as its principal, with the reason if it is quarantined, followed by the number of cache hits. */
function summarizeRequests(spans, isKeyed = false) {
  const { calls, cacheHits } = findRequests(spans, isKeyed);
  const labels = calls.map((call) => [call.span.principal, findCallUncertainty(call)].filter(Boolean).join(' '));
  return [...labels.sort(), cacheHits.length];
}

describe('response caches', () => {
  test.each([
    [{ 'gen_ai.response.cached': true }],
    [{ 'gen_ai.response.cached': 'True' }],
    [{ 'llm.cache_hit': 1 }],
    [{ 'http.response.header.cf-aig-cache-status': ['HIT'] }],
    [{ 'metadata.usage_object': '{}', hidden_params: '{"cache_key": "05e0a607"}' }],
  ])('%j marks a cache hit', (attributes) => {
    expect(summarizeRequests([buildClient({ attributes })])).toEqual([1]);
  });

  test.each([
    [{ 'gen_ai.response.cached': false }],
    [{ 'http.response.header.cf-aig-cache-status': ['MISS'] }],
    [{ 'gen_ai.cache.hit': true, 'gen_ai.usage.cache_read.input_tokens': 800 }],
    [{ 'metadata.usage_object': '{}', hidden_params: '{"cache_key": null}' }],
  ])('%j does not', (attributes) => {
    expect(summarizeRequests([buildClient({ attributes })])).toEqual(['acme', 0]);
  });

  test('an id that is repeated for weeks, by any principal, is billed to the first request', () => {
    const replays = Array.from({ length: 200 }, (_, index) =>
      buildClient({
        trace: index + 2,
        responseId,
        principal: `p${index % 50}`,
        ...buildInterval(9000 + (index * DAY) / 8),
      }),
    );
    expect(summarizeRequests([...replays, buildClient({ responseId })])).toEqual(['acme', 200]);
  });

  test('equal counts are separate calls once the id is seen with other counts', () => {
    const spans = [1000, 1000, 70].map((input, index) =>
      buildClient({ trace: index + 1, responseId, input, output: input, ...buildInterval(index * MINUTE) }),
    );
    expect(summarizeRequests(spans)).toEqual(['acme', 'acme', 'acme', 0]);
  });

  test("a hit in the original's trace removes neither the original nor the wrapper's roll-up", () => {
    const wrapper = { 'gen_ai.usage.input_tokens': 2000, 'gen_ai.usage.output_tokens': 200 };
    const spans = [
      buildAgentSpan({ id: 9, from: 0, to: 9000, attributes: wrapper }),
      buildClient({ parent: 9, responseId }),
      buildGateway({ trace: 1, parent: 1, responseId }),
      buildClient({ id: 3, parent: 9, responseId, ...buildInterval(6000) }),
      buildGateway({ trace: 1, id: 4, parent: 3, responseId, ...buildInterval(6001, 2), ...CACHED }),
    ];
    expect(findRequests(spans)).toMatchObject({
      calls: [{ usage: { input: 1000 }, gateways: [{ usage: { input: 1000 } }] }],
      cacheHits: [{}],
    });
  });

  test.each([
    ['below the client', [buildClient(), buildGateway({ trace: 1, parent: 1, ...CACHED })]],
    ['in another trace', [buildClient(), buildGateway(CACHED)]],
  ])("a gateway's mark %s cancels the call, unless it comes under the gateway's own key", (_, spans) => {
    expect(summarizeRequests(spans)).toEqual([1]);
    expect(summarizeRequests(spans, true)).toEqual(['acme cache-disputed', 0]);
  });

  test('a mark on a skewed clock puts the client in doubt, but not the original request', () => {
    const spans = [
      buildClient(),
      buildGateway(buildInterval(MINUTE, 3900)),
      buildClient({ trace: 3, ...buildInterval(9000) }),
      buildGateway({ trace: 4, ...buildInterval(MINUTE + 8000, 2), ...CACHED }),
    ];
    expect(summarizeRequests(spans)).toEqual(['acme', 'acme cache-disputed', 'edge possible-copy', 0]);
  });

  test("a client cannot cancel a gateway's usage by a mark or by repeating an id", () => {
    const gateway = buildGateway({ trace: 1, parent: 1, responseId: `${responseId}2` });
    expect(summarizeRequests([buildClient(CACHED), gateway])).toEqual(['acme cache-disputed', 0]);
    const previous = buildClient({ trace: 3, responseId, ...buildInterval(-MINUTE) });
    expect(summarizeRequests([previous, buildClient({ responseId }), gateway])).toEqual([
      'acme',
      'acme cache-disputed',
      0,
    ]);
  });
});

describe('a client and its gateway', () => {
  const skewed = buildInterval(7 * MINUTE, 3900);

  test.each([
    ['no ids', [buildClient(), buildGateway()]],
    ["only the client's id", [buildClient({ responseId }), buildGateway()]],
    ["only the gateway's id", [buildClient(), buildGateway({ responseId })]],
    ['no ids, side by side in one trace', [buildClient(), buildGateway({ trace: 1 })]],
    ['one id, on a skewed clock', [buildClient({ responseId }), buildGateway({ responseId, ...skewed })]],
    [
      'one id and one trace, a missing parent and a skewed clock',
      [
        buildClient({ responseId }),
        buildGateway({ trace: 1, parent: 99, responseId, ...buildInterval(-MINUTE, 3900) }),
      ],
    ],
  ])('are one call with %s', (_, spans) => {
    expect(summarizeRequests(spans)).toEqual(['acme', 0]);
  });

  test.each([
    ['no id and a skewed clock', [buildClient(), buildGateway(skewed)]],
    ['two ids', [buildClient({ responseId }), buildGateway({ responseId: `${responseId}2` })]],
  ])('leave a quarantined copy with %s', (_, spans) => {
    expect(summarizeRequests(spans)).toEqual(['acme', 'edge possible-copy', 0]);
  });

  test.each([
    ['neither is a gateway', [buildClient(), { ...buildGateway(), kind: 3 }]],
    ['the models differ', [buildClient(), buildGateway({ model: 'gpt-4o-mini' })]],
    ['the counts differ', [buildClient(), buildGateway({ output: 101 })]],
    ['the gateway took longer', [buildClient(), buildGateway(buildInterval(MINUTE, 9000))]],
    ['they are half an hour apart', [buildClient(), buildGateway(buildInterval(30 * MINUTE, 3900))]],
    ['ids and times differ', [buildClient({ responseId }), buildGateway({ responseId: `${responseId}2`, ...skewed })]],
  ])('are two calls when %s', (_, spans) => {
    expect(summarizeRequests(spans)).toEqual(['acme', 'edge', 0]);
  });

  test('however equal calls overlap, every client pays, no copy is billed, and no real call disappears', async () => {
    const request = fc.record({
      from: fc.integer({ min: 0, max: 20_000 }),
      durationMs: fc.integer({ min: 200, max: 4000 }),
      recordedBy: fc.constantFrom('client', 'gateway', 'both'),
    });
    await fc.assert(
      fc.property(fc.array(request, { maxLength: 8 }), fc.constantFrom(0, 3 * MINUTE), (requests, skewMs) => {
        const spans = requests.flatMap(({ from, durationMs, recordedBy }, index) => [
          ...(recordedBy === 'gateway' ? [] : [buildClient({ trace: 1 + index, ...buildInterval(from, durationMs) })]),
          ...(recordedBy === 'client'
            ? []
            : [buildGateway({ trace: 50 + index, ...buildInterval(from + skewMs + 9, durationMs - 20) })]),
        ]);
        const summary = summarizeRequests(spans);
        const countLabel = (label: string) => summary.filter((other) => other === label).length;
        const countRecordedBy = (side: string) => requests.filter(({ recordedBy }) => recordedBy === side).length;
        expect(countLabel('acme')).toBe(requests.length - countRecordedBy('gateway'));
        expect(countLabel('edge')).toBeLessThanOrEqual(countRecordedBy('gateway'));
        // A gateway's own call inside another's direct call with equal counts cannot be told from a copy.
        if (countRecordedBy('client') === 0) expect(summary.length - 1).toBeGreaterThanOrEqual(requests.length);
        expect(summarizeRequests(spans.toReversed())).toEqual(summary);
      }),
      { seed: 14, numRuns: 400 },
    );
  });
});

test('a span sent under two keys is billed once, to the principal that owns its parent', () => {
  const span = buildClient({ parent: 2, resource: { 'service.name': 'shared' } });
  const { calls } = findRequestsAcrossTraces([
    normalizeTestSpan(buildAgentSpan({ id: 2, from: 0, to: 9000 }), 'zeta'),
    normalizeTestSpan(span, 'alpha'),
    normalizeTestSpan(span, 'zeta'),
  ]);
  expect(calls.map((call) => [call.span.principal, findCallUncertainty(call)])).toEqual([
    ['alpha', 'sent-by-two-keys'],
    ['zeta', undefined],
  ]);
});

describe('the biller and the model', () => {
  const book = createTestPriceBook('discounts: [{provider: azure, percent: 50}]');
  const atHost = (host: string) => ({ attributes: { 'server.address': host } });

  function summarizePrice(client, gateway, isKeyed = false) {
    const spans = [buildClient(client), buildGateway({ trace: 1, parent: 1, ...gateway })];
    const { call, price, gatewayExcess } = priceCall(book, findRequests(spans, isKeyed).calls[0]);
    return [price.provider, price.model, toUsd(price.cost), toUsd(gatewayExcess), ...(call.notes ?? [])].join(' ');
  }

  test.each([
    ['another biller', {}, { provider: 'azure' }, 'azure gpt-4o 0.00175 0', undefined],
    ['an alias', { model: 'smart' }, {}, 'openai gpt-4o 0.0035 0', 'openai gpt-4o 0.0035 0 gateway-model-only'],
    ['a cheaper model', {}, { model: 'gpt-4o-mini' }, 'openai gpt-4o-mini 0.00021 0', 'openai gpt-4o 0.0035 0'],
    ['a dearer model', { model: 'gpt-4o-mini' }, {}, 'openai gpt-4o-mini 0.00021 0.00329', undefined],
    ['less than the client knows', { provider: 'azure' }, {}, 'azure gpt-4o 0.00175 0.00175', undefined],
    [
      'a regional host',
      { model: 'gpt-5.5' },
      { model: 'gpt-5.5', ...atHost('eu.api.openai.com') },
      'openai gpt-5.5 0.0088 0',
      'openai gpt-5.5 0.008 0.0008',
    ],
  ])('a gateway that names %s', (_, client, gateway, expected, expectedWithKeys) => {
    expect(summarizePrice(client, gateway)).toBe(expected);
    expect(summarizePrice(client, gateway, true)).toBe(expectedWithKeys ?? expected);
  });

  test.each([
    ['openrouter', { model: 'openai/gpt-4o', responseId: 'gen-1793966400-Lk3Vb8Qn2Xd5Rt7Wm1Zc' }],
    ['openrouter', { model: 'openai/gpt-4o', ...atHost('openrouter.ai') }],
    ['github-copilot', { model: 'gpt-5.5', provider: 'github' }],
    ['github-copilot', { model: 'gpt-5.5', ...atHost('api.business.githubcopilot.com') }],
  ])('%s takes no openai discount: %j', (provider, options) => {
    const discounted = createTestPriceBook('discounts: [{provider: openai, percent: 50}]');
    const { price } = priceCall(discounted, findRequests([buildClient(options)]).calls[0]);
    expect(price).toMatchObject({ provider, rate: { contracted: price.rate.list } });
  });

  test('an unknown host gets a note until a rule names it', () => {
    const [call] = findRequests([buildClient(atHost('llm.internal:4000'))]).calls;
    expect(priceCall(book, call).call.notes).toEqual(['unknown-host:llm.internal']);
    const aliased = createTestPriceBook("aliases: [{name: '*', host: llm.internal, provider: azure}]");
    expect(priceCall(aliased, call)).toMatchObject({ call: { notes: undefined }, price: { provider: 'azure' } });
  });
});

test.each([
  [{ 'gen_ai.request.speed': 'fast' }, ['fast-mode-requested']],
  [{ 'llm.invocation_parameters': '{"speed": "fast"}' }, ['fast-mode-requested']],
  [{ 'http.request.header.anthropic-beta': ['fast-mode-2026-02-01'] }, ['fast-mode-requested']],
  [{ 'gen_ai.request.speed': 1.5 }, undefined],
])('%j gives the notes %j', (attributes, notes) => {
  expect(normalizeTestSpan(buildClient({ attributes })).call.notes).toEqual(notes);
});

test.each([
  [2, ['dated-in-future']],
  [0.5, undefined],
  [-300, undefined],
  [-400, ['dated-long-ago']],
])('a call dated %d days after its arrival has the notes %j', (days, notes) => {
  const span = normalizeTestSpan(buildClient());
  addDateNote(span, START_US - days * DAY * 1000);
  expect(span.call.notes).toEqual(notes);
});
