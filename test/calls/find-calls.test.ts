import { describe, expect, test } from 'vitest';
import { findCalls } from '../../src/calls/find-calls.js';
import { getTokenTotals } from '../../src/calls/usage.js';
import {
  assembleTestTrace,
  buildAgentSpan,
  buildChatSpan,
  buildSpan,
  buildToolSpan,
  toSpanId,
} from '../support/spans.js';

const findCallsInSpans = (spans) => findCalls(assembleTestTrace(spans));
/** Each call as `principal input/output`, with `-` for no usage. */
const formatCalls = (spans) =>
  findCallsInSpans(spans).map(
    ({ span, usage }) => `${span.principal} ${usage ? `${getTokenTotals(usage).input}/${usage.output}` : '-'}`,
  );

const buildUsageAttributes = (input, output) => ({
  'gen_ai.usage.input_tokens': input,
  'gen_ai.usage.output_tokens': output,
});
const buildAgentRun = (input, output, overrides = {}) =>
  buildAgentSpan({ id: 1, from: 0, to: 9000, attributes: buildUsageAttributes(input, output), ...overrides });
/** A parent that states no operation. */
const buildModelParent = (input, output, overrides = {}) =>
  buildSpan({
    id: 1,
    from: 0,
    to: 9000,
    attributes: { 'gen_ai.request.model': 'gpt-4o', ...buildUsageAttributes(input, output), ...overrides },
  });
const CONCURRENT = { from: 1000, to: 2000 };
const NESTED = { from: 1010, to: 1990 };
const NO_USAGE = { input: null, output: null };
const ONE_CALL = ['acme 1000/100'];
const TWO_CALLS = ['acme 1000/100', 'acme 1000/100'];

describe('roll-ups', () => {
  const steps = [buildChatSpan({ id: 2, parent: 1 }), buildChatSpan({ id: 3, parent: 1, input: 2000, output: 50 })];

  test.each([
    ['their sum', buildAgentRun(3000, 150)],
    ['the last step', buildAgentRun(2000, 50)],
    ['a running total', buildAgentRun(90_000, 4000)],
    ['neither a step nor their sum', buildAgentRun(44, 180)],
    ['their sum, and calls itself a chat', buildChatSpan({ id: 1, from: 0, to: 9000, input: 3000, output: 150 })],
    ['their sum, and names a model', buildModelParent(3000, 150)],
    ['nothing, and calls itself a chat', buildChatSpan({ id: 1, from: 0, to: 9000, ...NO_USAGE })],
  ])('a parent is not billed when it holds %s', (_, parent) => {
    expect(formatCalls([parent, ...steps])).toEqual(['acme 1000/100', 'acme 2000/50']);
  });

  test.each([
    ['the span between them is missing', [buildAgentRun(5000, 700), buildChatSpan({ id: 3, parent: 2 })]],
    ['they are not linked, but the sum agrees', [buildAgentRun(1000, 100), buildChatSpan({ id: 3 })]],
    [
      'it repeats what a tool delegated',
      [buildAgentRun(1000, 100), buildToolSpan({ id: 2, parent: 1 }), buildChatSpan({ id: 3, parent: 2 })],
    ],
    [
      'an agent lies between',
      [
        buildAgentRun(7, 7),
        buildAgentSpan({ id: 2, parent: 1, attributes: buildUsageAttributes(9, 9) }),
        buildChatSpan({ id: 3, parent: 2 }),
      ],
    ],
  ])('an agent is not billed when %s', (_, spans) => {
    expect(formatCalls(spans)).toEqual(ONE_CALL);
  });

  const lastResponseId = { 'gen_ai.response.id': 'b' };
  const identified = ['a', 'b'].map((responseId, index) => buildChatSpan({ id: index + 2, parent: 1, responseId }));

  test.each([
    ['a running total over one call', [buildModelParent(50_000, 4000), buildChatSpan({ id: 2, parent: 1 })], ONE_CALL],
    ["a running total and its call's id", [buildModelParent(50_000, 4000, lastResponseId), identified[1]], ONE_CALL],
    ["a sum and its last call's id", [buildModelParent(2000, 200, lastResponseId), ...identified], TWO_CALLS],
    ["a running total and its last call's id", [buildModelParent(9000, 900, lastResponseId), ...identified], TWO_CALLS],
    [
      'a total over two models',
      [
        buildModelParent(9000, 900),
        buildChatSpan({ id: 2, parent: 1 }),
        buildChatSpan({ id: 3, parent: 1, model: 'gpt-4o-mini' }),
      ],
      TWO_CALLS,
    ],
    [
      "the sum of an agent's calls",
      [
        buildModelParent(2000, 200),
        buildAgentSpan({ id: 2, parent: 1 }),
        buildChatSpan({ id: 3, parent: 2 }),
        buildChatSpan({ id: 4, parent: 2 }),
      ],
      TWO_CALLS,
    ],
    [
      "an agent's own sum",
      [
        buildModelParent(1000, 100),
        buildAgentSpan({ id: 2, parent: 1, attributes: buildUsageAttributes(1000, 100) }),
        buildChatSpan({ id: 3, parent: 2 }),
      ],
      ONE_CALL,
    ],
  ])('a parent that names a model is not billed when it holds %s', (_, spans, expected) => {
    expect(formatCalls(spans)).toEqual(expected);
  });

  const buildVercelWrapper = (overrides = {}) =>
    buildSpan({
      to: 9000,
      ...overrides,
      attributes: {
        'ai.operationId': 'ai.generateText',
        'ai.model.id': 'gpt-4o',
        'ai.usage.promptTokens': 70,
        'ai.usage.completionTokens': 8,
      },
    });
  const buildStrandsRun = (overrides = {}) => buildAgentRun(70, 8, { scope: 'strands-agents', ...overrides });

  test.each([
    [
      'a Vercel wrapper below a request handler',
      [buildSpan({ id: 9 }), buildVercelWrapper({ parent: 9 })],
      ['acme 70/8'],
    ],
    ['a Vercel wrapper with only its tool', [buildVercelWrapper(), buildToolSpan({ id: 2, parent: 1 })], ['acme 70/8']],
    ['a Vercel wrapper with its request', [buildVercelWrapper(), buildChatSpan({ id: 2, parent: 1 })], ONE_CALL],
    ['a Vercel wrapper whose request has a trace of its own', [buildVercelWrapper()], []],
    ['a Strands agent', [buildStrandsRun()], ['acme 70/8']],
    ['a Strands agent with its request', [buildStrandsRun(), buildChatSpan({ id: 2, parent: 1 })], ONE_CALL],
    ['a Strands agent that failed', [buildStrandsRun({ failed: true })], []],
  ])('%s', (_, spans, expected) => {
    expect(formatCalls(spans)).toEqual(expected);
  });

  test('bills an agent that holds the only usage, with a note', () => {
    expect(findCallsInSpans([buildAgentRun(132, 850), buildToolSpan({ id: 2, parent: 1 })])).toMatchObject([
      { usage: { input: 132, output: 850 }, notes: ['aggregate-usage'] },
    ]);
  });

  test.each([
    ['its tool calls a model', [buildToolSpan({ id: 2, parent: 1 }), buildChatSpan({ id: 3, parent: 2 })]],
    ["another principal's call is below it", [buildChatSpan({ id: 3, parent: 1, principal: 'globex' })]],
    ['it embeds a query', [buildChatSpan({ id: 3, parent: 1, model: 'text-embedding-3-small', output: null })]],
  ])('an agent still holds its only usage when %s', (_, descendants) => {
    expect(formatCalls([buildAgentRun(132, 850), ...descendants])).toEqual([
      'acme 132/850',
      expect.stringContaining(' 1000/'),
    ]);
  });

  test("a sibling call under a missing root does not account for an agent's usage", () => {
    expect(formatCalls([buildAgentRun(132, 850, { parent: 9 }), buildChatSpan({ id: 2, parent: 9 })])).toEqual([
      'acme 132/850',
      ...ONE_CALL,
    ]);
  });

  test('an agent supplies the usage of the stream below it', () => {
    const [call, ...others] = findCallsInSpans([
      buildAgentRun(500, 20),
      buildChatSpan({ id: 2, parent: 1, ...NO_USAGE }),
    ]);
    expect(others).toEqual([]);
    expect(call).toMatchObject({
      span: { spanId: toSpanId(2) },
      provider: 'openai',
      usage: { input: 500, output: 20 },
    });
  });
});

describe('one call in several spans', () => {
  const buildOuterSpan = (overrides = {}) => buildChatSpan({ id: 1, scope: 'framework', ...CONCURRENT, ...overrides });
  const buildInnerSpan = (overrides = {}) => buildChatSpan({ id: 2, scope: 'client', ...NESTED, ...overrides });

  test.each([
    ['nested', [buildOuterSpan(), buildInnerSpan({ parent: 1 })]],
    ['nested through a plain span', [buildOuterSpan(), buildSpan({ id: 3, parent: 1 }), buildInnerSpan({ parent: 3 })]],
    [
      'nested three deep',
      [buildOuterSpan(), buildInnerSpan({ parent: 1 }), buildInnerSpan({ id: 3, parent: 2, scope: 'wire' })],
    ],
    ['nested, with an alias outside', [buildOuterSpan({ model: 'smart' }), buildInnerSpan({ parent: 1 })]],
    ['nested, with reasoning missing outside', [buildOuterSpan({ output: 40 }), buildInnerSpan({ parent: 1 })]],
    ['nested, with no usage outside', [buildOuterSpan(NO_USAGE), buildInnerSpan({ parent: 1 })]],
    ['nested, with no usage inside', [buildOuterSpan(), buildInnerSpan({ parent: 1, ...NO_USAGE })]],
    [
      'nested, after a failed attempt',
      [
        buildOuterSpan(),
        buildInnerSpan({ id: 3, parent: 1, failed: true, ...NO_USAGE }),
        buildInnerSpan({ parent: 1 }),
      ],
    ],
    ['around a failed HTTP request', [buildOuterSpan(), buildSpan({ id: 2, parent: 1, failed: true })]],
    ['side by side', [buildOuterSpan(), buildInnerSpan()]],
    [
      'side by side, in three libraries',
      [buildOuterSpan(), buildInnerSpan(), buildInnerSpan({ id: 3, scope: 'wire' })],
    ],
    ['side by side, under an alias and its dated name', [buildOuterSpan({ model: 'gpt-4o' }), buildInnerSpan()]],
    ['side by side, with a different input', [buildOuterSpan({ input: 1300 }), buildInnerSpan()]],
    ['side by side, one without usage', [buildOuterSpan(NO_USAGE), buildInnerSpan()]],
    [
      'side by side, one with a made-up id',
      [buildOuterSpan({ responseId: 'aitxt-1' }), buildInnerSpan({ responseId: 'chatcmpl-1' })],
    ],
    [
      'side by side inside a third',
      [buildOuterSpan(), buildInnerSpan({ parent: 1 }), buildInnerSpan({ id: 3, parent: 1, scope: 'wire' })],
    ],
    ['under a new span id', [buildChatSpan({ id: 1, responseId: 'a' }), buildChatSpan({ id: 2, responseId: 'a' })]],
    [
      'under a new span id, once cut short',
      [buildChatSpan({ id: 1, responseId: 'a', output: 3 }), buildChatSpan({ id: 2, responseId: 'a' })],
    ],
  ])('%s', (_, spans) => {
    expect(formatCalls(spans)).toEqual(ONE_CALL);
  });

  test('two spans of a stream without usage are one unpriced call', () => {
    expect(formatCalls([buildOuterSpan(NO_USAGE), buildInnerSpan(NO_USAGE)])).toEqual(['acme -']);
  });

  test('takes each field from the most reliable span', () => {
    const [call] = findCallsInSpans([
      buildOuterSpan({
        provider: 'langchain',
        input: 9000,
        cacheRead: 8000,
        declared: 700,
        attributes: { 'openai.request.service_tier': 'flex' },
      }),
      buildInnerSpan({
        parent: 1,
        input: 9000,
        attributes: { 'openai.response.service_tier': 'default', 'server.address': 'api.openai.com' },
      }),
    ]);
    expect(call).toMatchObject({
      span: { spanId: toSpanId(2) },
      spanIndexes: [1, 0],
      provider: 'openai',
      host: 'api.openai.com',
      tier: 'default',
      usage: { input: 1000, cacheRead: 8000 },
      context: { declaredTokens: 700 },
      notes: undefined,
    });
  });

  test('cache writes are kept when only one span has them', () => {
    const attributes = { 'gen_ai.usage.cache_write.input_tokens': 300 };
    const [call] = findCallsInSpans([
      buildOuterSpan({ cacheRead: 500, attributes }),
      buildInnerSpan({ cacheRead: 500 }),
    ]);
    expect(call.usage).toMatchObject({ input: 200, cacheRead: 500, cacheWrite5m: 300 });
  });

  test('counts that disagree are reported', () => {
    expect(findCallsInSpans([buildOuterSpan({ output: 40 }), buildInnerSpan({ parent: 1 })])[0].notes).toEqual([
      'copies-disagree',
    ]);
  });
});

describe('separate calls with equal counts', () => {
  test.each([
    ['a retry', [buildChatSpan({ id: 1 }), buildChatSpan({ id: 2 })]],
    ['parallel calls', [buildChatSpan({ id: 1, ...CONCURRENT }), buildChatSpan({ id: 2, ...CONCURRENT })]],
    [
      'a retry seen by another library',
      [buildChatSpan({ id: 1, from: 0, to: 501 }), buildChatSpan({ id: 2, from: 500, scope: 'other' })],
    ],
    [
      'different responses',
      [
        buildChatSpan({ id: 1, ...CONCURRENT, responseId: 'a' }),
        buildChatSpan({ id: 2, ...CONCURRENT, responseId: 'b', scope: 'other' }),
      ],
    ],
    [
      'different models',
      [
        buildChatSpan({ id: 1, ...CONCURRENT }),
        buildChatSpan({ id: 2, ...CONCURRENT, model: 'gpt-4o-mini', scope: 'other' }),
      ],
    ],
    ['a call that became the child of the last', [buildChatSpan({ id: 1 }), buildChatSpan({ id: 2, parent: 1 })]],
    [
      "a call in the other's tool",
      [
        buildChatSpan({ id: 1, ...CONCURRENT }),
        buildToolSpan({ id: 2, parent: 1 }),
        buildChatSpan({ id: 3, parent: 2, ...NESTED }),
      ],
    ],
    [
      'parallel calls, each in two libraries',
      ['a', 'a', 'b', 'b'].map((scope, id) => buildChatSpan({ id: id + 1, scope, ...CONCURRENT })),
    ],
  ])('%s', (_, spans) => {
    expect(formatCalls(spans)).toEqual(TWO_CALLS);
  });

  test('keeps different calls separate when a server reuses a response id', () => {
    expect(
      formatCalls([
        buildChatSpan({ id: 1, responseId: 'x' }),
        buildChatSpan({ id: 2, responseId: 'x', input: 5, output: 6 }),
      ]),
    ).toHaveLength(2);
  });
});

test.each([
  ['failed with no usage', { failed: true, ...NO_USAGE }, []],
  ['failed with zero usage', { failed: true, input: 0, output: 0 }, []],
  ['has an error type and no usage', { ...NO_USAGE, attributes: { 'error.type': '429' } }, []],
  ['failed after using tokens', { failed: true }, ONE_CALL],
  ['failed with unreadable usage', { failed: true, input: -1 }, ['acme -']],
  ['succeeded with no usage', NO_USAGE, ['acme -']],
])('a request that %s', (_, options, expected) => {
  expect(formatCalls([buildChatSpan(options)])).toEqual(expected);
});

describe("a client and another principal's gateway", () => {
  const buildClientSpan = (overrides = {}) =>
    buildChatSpan({ id: 2, parent: 1, responseId: 'r', ...CONCURRENT, ...overrides });
  const buildGatewaySpan = (overrides = {}) =>
    buildChatSpan({ id: 4, principal: 'proxy', responseId: 'r', input: 1500, ...NESTED, ...overrides });
  const root = buildAgentSpan({ id: 1, from: 0, to: 9000 });

  test.each([
    ['below the client', [buildClientSpan(), buildGatewaySpan({ parent: 2 })]],
    [
      'below a plain span',
      [buildClientSpan(), buildSpan({ id: 3, parent: 2, principal: 'mesh' }), buildGatewaySpan({ parent: 3 })],
    ],
    [
      'answering under its own id',
      [buildClientSpan(), buildGatewaySpan({ parent: 2, responseId: 'own', input: 1000 })],
      1000,
    ],
    [
      'with no ids',
      [buildClientSpan({ responseId: undefined }), buildGatewaySpan({ parent: 2, responseId: undefined })],
    ],
    ['beside the client', [buildClientSpan(), buildGatewaySpan({ parent: 1 })]],
    ['below a missing span', [buildClientSpan(), buildGatewaySpan({ parent: 3 })]],
    ['with a clock that is behind', [buildClientSpan(), buildGatewaySpan({ parent: 2, from: 100, to: 900 })]],
  ])('the client pays once on its own usage with the gateway %s', (_, spans, input = 1500) => {
    expect(findCallsInSpans([root, ...spans])).toMatchObject([
      {
        span: { principal: 'acme' },
        usage: { input: 1000 },
        gateways: [{ principal: 'proxy', usage: { input } }],
      },
    ]);
  });

  test('each gateway in a chain keeps its own usage', () => {
    const [call] = findCallsInSpans([
      buildClientSpan(),
      buildGatewaySpan({ parent: 2 }),
      buildGatewaySpan({ id: 5, parent: 4, principal: 'router', input: 1600 }),
    ]);
    expect(call.gateways.map((report) => report.usage.input)).toEqual([1500, 1600]);
  });

  test("a gateway's cost is not lost when the client has no usage", () => {
    expect(findCallsInSpans([buildClientSpan(NO_USAGE), buildGatewaySpan({ parent: 2 })])).toMatchObject([
      { usage: { input: 1500 }, gateways: [{ usage: { input: 1500 } }], notes: ['gateway-usage-only'] },
    ]);
  });

  test("keeps the gateway's call when the client's failed before any response", () => {
    expect(
      formatCalls([
        buildClientSpan({ failed: true, responseId: undefined, ...NO_USAGE }),
        buildGatewaySpan({ parent: 2 }),
      ]),
    ).toEqual(['proxy 1500/100']);
  });

  test('an agent that holds the only usage is the client of the calls that add up to it', () => {
    const relayed = [2, 3].map((id) => buildChatSpan({ id, parent: 1, principal: 'proxy' }));
    expect(findCallsInSpans([buildAgentRun(2000, 200), ...relayed])).toMatchObject([
      { gateways: [{ usage: { input: 2000, output: 200 } }] },
    ]);
  });

  test("a span that only copies a call's response id does not take it from its owner", () => {
    expect(formatCalls([root, buildClientSpan(), buildGatewaySpan({ from: 0, to: 9000, input: 1 })])).toEqual([
      'proxy 1/100',
      ...ONE_CALL,
    ]);
  });

  test("an agent's own call below another principal's call is its own", () => {
    const ownCall = buildGatewaySpan({ parent: 2, responseId: undefined, output: 7, declared: 1400 });
    expect(formatCalls([buildClientSpan(), ownCall])).toEqual([...ONE_CALL, 'proxy 1500/7']);
  });
});

describe('a trace of 50,000 spans', () => {
  const buildManySpans = (createSpan) => Array.from({ length: 50_000 }, (_, index) => createSpan(index + 1));

  test.each([
    ['one inside another', (id) => buildChatSpan({ id, parent: id - 1, responseId: `r${id}` }), 50_000],
    ['all one call', (id) => buildChatSpan({ id, parent: id - 1, scope: `s${id}`, ...CONCURRENT }), 1],
    [
      'all at once in two libraries',
      (id) => buildChatSpan({ id, scope: id > 25_000 ? 'a' : 'b', ...CONCURRENT }),
      25_000,
    ],
    [
      'agents inside agents',
      (id) => buildAgentSpan({ id, parent: id - 1, attributes: buildUsageAttributes(id, id) }),
      1,
    ],
    [
      'gateways behind gateways',
      (id) => buildChatSpan({ id, parent: id - 1, principal: `p${id}`, responseId: 'r' }),
      1,
    ],
    ['in one cycle', (id) => buildChatSpan({ id, parent: (id % 50_000) + 1 }), 50_000],
  ])('%s', { timeout: 60_000 }, (_, createSpan, calls) => {
    expect(findCallsInSpans(buildManySpans(createSpan))).toHaveLength(calls);
  });
});
