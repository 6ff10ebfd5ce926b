import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { assembleTrace } from '../../src/calls/assemble-trace.js';
import { addIterations } from '../../src/calls/corrections/iterations.js';
import { findUnrecognizedSpans } from '../../src/calls/corrections/missing-calls.js';
import { findCalls } from '../../src/calls/find-calls.js';
import { getObservedInput } from '../../src/calls/usage.js';
import { toUsd } from '../../src/common/money.js';
import type { Span } from '../../src/formats/span.js';
import { loadBundledCatalogue } from '../../src/pricing/catalogue.js';
import { createPriceBook, getCallCost, priceCall } from '../../src/pricing/price-book.js';
import { decodeNormalizedSpans, encodeNormalizedSpans } from '../../src/traces/span-codec.js';
import {
  buildAgentSpan,
  buildChatSpan,
  buildSpan,
  buildToolSpan,
  normalizeTestSpan,
  toTraceId,
} from '../support/spans.js';

const book = createPriceBook([{ catalogue: await loadBundledCatalogue(), adoptedUs: 0 }], []);
const NO_USAGE = { input: null, output: null };

/** Passes the spans through the codec, as a ledger does. */
const assembleStoredTrace = (spans: Span[]) =>
  assembleTrace(
    decodeNormalizedSpans(toTraceId(1), encodeNormalizedSpans(spans.map((span) => normalizeTestSpan(span)))),
  );
const findStoredCalls = (spans: Span[]) => findCalls(assembleStoredTrace(spans));
const formatCalls = (spans: Span[]) =>
  findStoredCalls(spans).map(({ usage }) => (usage ? `${getObservedInput(usage)}/${usage.output}` : 'unmetered'));
const calculateCosts = (spans: Span[]) =>
  findStoredCalls(spans).map((call) => toUsd(getCallCost(priceCall(book, call)) ?? -1n));

describe("Spring AI's running totals", () => {
  function buildLoop(counts: [number, number][], { version = '3.5.0', hasAdvisor = true } = {}) {
    const spans = counts.flatMap(([input, output], round) => [
      buildChatSpan({ id: 2 * round + 2, parent: 1, input, output }),
      buildSpan({ id: 2 * round + 3, parent: 1, attributes: { 'spring.ai.kind': 'tool_call' } }),
    ]);
    spans.push(buildSpan({ id: 1, to: 99_000, attributes: hasAdvisor ? { 'spring.ai.kind': 'advisor' } : {} }));
    return spans.map((span) => ({ ...span, scope: { name: 'org.springframework.boot', version } }));
  }

  test('gives each round its own usage', () => {
    const count = fc.integer({ min: 1, max: 50_000 });
    fc.assert(
      fc.property(fc.array(fc.tuple(count, count), { minLength: 1, maxLength: 8 }), (rounds) => {
        const sumRounds = (last: number, side: 0 | 1) =>
          rounds.slice(0, last + 1).reduce((sum, round) => sum + round[side], 0);
        const loop = buildLoop(rounds.map((_, index) => [sumRounds(index, 0), sumRounds(index, 1)]));
        expect(formatCalls(loop)).toEqual(rounds.map((round) => round.join('/')));
      }),
      { seed: 14 },
    );
  });

  test('leaves Spring AI 2 alone', () => {
    expect(
      formatCalls(
        buildLoop(
          [
            [400, 40],
            [900, 75],
          ],
          { version: '4.0.1' },
        ),
      ),
    ).toEqual(['400/40', '900/75']);
  });

  test('without an advisor, subtracts only what can be a total, and says so', () => {
    expect(
      formatCalls(
        buildLoop(
          [
            [400, 40],
            [600, 75],
          ],
          { hasAdvisor: false },
        ),
      ),
    ).toEqual(['400/40', '600/75']);
    expect(
      findStoredCalls(
        buildLoop(
          [
            [400, 40],
            [900, 75],
          ],
          { hasAdvisor: false },
        ),
      )[1],
    ).toMatchObject({
      usage: { input: 500, output: 35 },
      notes: ['running-total-subtracted'],
    });
  });
});

test.each([
  [1, '1.8225'],
  [3, '0.915'],
])("prices Mastra's sum of %i steps by their average prompt", (stepCount, usd) => {
  const steps = Array.from({ length: stepCount }, (_, index) =>
    buildSpan({ id: index + 2, parent: 1, attributes: { 'mastra.span.type': 'model_step' } }),
  );
  const loop = buildChatSpan({ provider: 'anthropic', model: 'claude-sonnet-4-5', input: 300_000, output: 1000 });
  expect(calculateCosts([loop, ...steps])).toEqual([usd]);
});

describe("Anthropic's iterations", () => {
  const MESSAGE = { type: 'message', input_tokens: 30_000, output_tokens: 1000 };
  const COMPACTION = {
    type: 'compaction',
    input_tokens: 80_000,
    cache_read_input_tokens: 100_000,
    output_tokens: 2000,
  };
  const CLAUDE = { provider: 'anthropic', model: 'claude-sonnet-4-5', input: 30_000, output: 1000, from: 0, to: 900 };
  const buildResponseSpan = (iterations: object[], options = {}) =>
    buildChatSpan({
      ...CLAUDE,
      ...options,
      attributes: {
        'openinference.span.kind': 'LLM',
        'output.value': JSON.stringify({ type: 'message', role: 'assistant', usage: { ...MESSAGE, iterations } }),
      },
    });

  test('bills a compaction once when two libraries record it, with no long-context surcharge', () => {
    const attributes = {
      'anthropic.usage.compaction.input_tokens': 180_000,
      'anthropic.usage.compaction.output_tokens': 2000,
    };
    const inner = buildChatSpan({ ...CLAUDE, id: 2, parent: 1, scope: 'com.anthropic.sdk.python', attributes });
    expect(calculateCosts([buildResponseSpan([COMPACTION, MESSAGE])])).toEqual(['0.405']);
    expect(calculateCosts([buildResponseSpan([COMPACTION, MESSAGE]), inner])).toEqual(['0.405']);
  });

  test('does not add a compaction that the emitter has counted', () => {
    expect(formatCalls([buildResponseSpan([COMPACTION, MESSAGE], { input: 110_000, output: 3000 })])).toEqual([
      '110000/3000',
    ]);
  });

  test('bills advisors at their own model, under an id of their own', () => {
    const advice = { type: 'advisor_message', model: 'claude-opus-4-8', input_tokens: 10_000, output_tokens: 500 };
    const spans = [buildResponseSpan([MESSAGE, advice, advice])];
    expect(calculateCosts(spans)).toEqual(['0.125', '0.105']);
    expect(new Set(findStoredCalls(spans).map((call) => call.span.spanId)).size).toBe(2);
  });

  test('an advisor is as uncertain as the request that consulted it', () => {
    const advice = { type: 'advisor_message', model: 'claude-opus-4-8', input_tokens: 10_000, output_tokens: 500 };
    const { spans } = assembleStoredTrace([buildResponseSpan([MESSAGE, advice])]);
    const [request] = findStoredCalls([buildResponseSpan([MESSAGE])]);
    const [advisor] = addIterations({ ...request, notes: ['no-cache-split', 'possible-copy'] }, spans);
    expect(advisor).toMatchObject({ requestModel: advice.model, notes: ['possible-copy'] });
  });

  test.each([
    [200, ['500/200', '30000/1000'], false],
    [0, ['30000/1000'], true],
  ])('reads an attempt that was declined after %i output tokens', (output, calls, isNoted) => {
    const declined = { type: 'message', model: 'claude-opus-5', input_tokens: 500, output_tokens: output };
    const spans = [buildResponseSpan([declined, { ...MESSAGE, type: 'fallback_message', model: CLAUDE.model }])];
    expect(formatCalls(spans)).toEqual(calls);
    expect(findStoredCalls(spans).at(-1)?.notes?.includes('declined-attempt')).toBe(isNoted);
  });
});

test.each([
  ['an agent', {}, 'gpt-5'],
  ["another principal's agent", { principal: 'globex' }, undefined],
  ['an agent above a tool', { parent: 2 }, undefined],
  ['an agent, for an embedding', { output: null }, undefined],
])('takes a missing model from %s only if it is the same work', (_, options, model) => {
  const spans = [
    buildAgentSpan({ id: 1, attributes: { 'gen_ai.request.model': 'gpt-5' } }),
    buildToolSpan({ id: 2, parent: 1 }),
    buildChatSpan({ id: 3, parent: 1, attributes: { 'gen_ai.request.model': undefined }, ...options }),
  ];
  expect(findStoredCalls(spans).map((call) => call.requestModel)).toEqual([model]);
});

test('spans that are only stamped with a model are not calls', () => {
  const stamp = { 'gen_ai.provider.name': 'openai', 'gen_ai.request.model': 'gpt-5' };
  expect(formatCalls([buildSpan({ attributes: { ...stamp, 'tool.name': 'grep' } })])).toEqual([]);
  const spans = [
    buildChatSpan({ id: 1, name: 'request', model: 'gpt-5' }),
    buildSpan({ id: 2, name: 'text_delta', attributes: stamp }),
    buildSpan({ id: 3, name: 'request', attributes: stamp }),
  ];
  expect(formatCalls(spans)).toEqual(['1000/100', 'unmetered']);
});

test.each([
  ['a response id', { responseId: 'chatcmpl-1' }, ['unmetered']],
  ['a first chunk', { attributes: { 'ai.response.msToFirstChunk': 620 } }, ['unmetered']],
  [
    'a chunk event',
    { events: [{ name: 'First Token Stream Event', timeUs: 0, attributes: new Map() }] },
    ['unmetered'],
  ],
  ['only a request id', { responseId: 'req_1' }, []],
  ['nothing', {}, []],
])('a failed request with %s', (_, options, calls) => {
  expect(formatCalls([buildChatSpan({ failed: true, ...NO_USAGE, ...options })])).toEqual(calls);
});

test('fetching a response is not a call', () => {
  const attributes = { 'gen_ai.operation.name': 'fetch_response', 'openinference.span.kind': 'LLM' };
  expect(formatCalls([buildChatSpan({ attributes })])).toEqual([]);
});

test.each([
  ['CohereRerank._postprocess_nodes', 'rerank-v3.5', ['unmetered']],
  ['rerank', 'rerank-2.5', ['unmetered']],
  ['JinaRerank._postprocess_nodes', 'jina-reranker-m0', ['unmetered']],
  ['SentenceTransformerRerank._postprocess_nodes', 'cross-encoder/ms-marco-MiniLM-L-6-v2', []],
  ['FlagEmbeddingReranker._postprocess_nodes', 'BAAI/bge-reranker-large', []],
])('%s with %s is a call only if hosted', (name, model, calls) => {
  const attributes = { 'openinference.span.kind': 'RERANKER', 'reranker.model_name': model };
  expect(formatCalls([buildSpan({ name, attributes })])).toEqual(calls);
});

test.each([
  ['far above its calls', 9000, 900, 'app', true],
  ['equal to its calls', 1000, 100, 'app', false],
  ['above only by cached input', 9000, 100, 'app', false],
  ['over earlier runs too', 9000, 900, 'strands-agents', false],
])("an agent's total that is %s", (_, input, output, scope, isNoted) => {
  const attributes = { 'gen_ai.usage.input_tokens': input, 'gen_ai.usage.output_tokens': output };
  const calls = findStoredCalls([
    buildAgentSpan({ id: 1, to: 9000, scope, attributes }),
    buildChatSpan({ id: 2, parent: 1 }),
  ]);
  expect(calls.map((call) => call.notes)).toEqual([isNoted ? ['calls-missing'] : undefined]);
});

test.each([
  ['token counts', [buildSpan({ attributes: { 'acme.promptTokens': 90 } })], 1],
  ['a request to a known model', [buildSpan({ name: 'llm.complete', attributes: { model: 'gpt-5' } })], 1],
  ['another kind of model', [buildSpan({ name: 'generate', attributes: { 'device.model': 'Pixel' } })], 0],
  ['a call beside them', [buildSpan({ attributes: { 'acme.promptTokens': 90 } }), buildChatSpan({ id: 2 })], 0],
])('reports unrecognized spans with %s', (_, spans, count) => {
  expect(findUnrecognizedSpans(assembleStoredTrace(spans))).toHaveLength(count);
});
