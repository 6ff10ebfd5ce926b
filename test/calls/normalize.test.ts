import { describe, expect, test } from 'vitest';
import { normalizeSpan } from '../../src/calls/normalize.js';
import { createEmptyUsage } from '../../src/calls/usage.js';
import { describeNote } from '../../src/dialects/notes.js';
import { buildChatSpan, buildSpan, NO_SETTINGS, normalizeTestSpan, toAttributes } from '../support/spans.js';

const toUsageAttributes = (values) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [`gen_ai.usage.${name}`, value]));
const normalizeCallWithCounts = (values, options = {}) =>
  normalizeTestSpan(buildChatSpan({ ...options, attributes: toUsageAttributes(values) })).call;

describe('principals', () => {
  const settings = { attribute: 'team', services: { billing: 'finance' }, evaluations: [] };
  const buildResource = (namespace, service, team = undefined) => ({
    'service.namespace': namespace,
    'service.name': service,
    team,
  });

  test.each([
    ['the key', 'k', { resource: buildResource('n', 'billing', 't') }, 'k key'],
    [
      "the span's attribute",
      undefined,
      { resource: buildResource('n', 'billing', 't'), attributes: { team: 42 } },
      '42 named',
    ],
    ["the resource's attribute", undefined, { resource: buildResource('n', 'billing', 't') }, 't named'],
    ['the mapping', undefined, { resource: buildResource('n', 'billing') }, 'finance named'],
    ['the namespace', undefined, { resource: buildResource('n', 'constructor') }, 'n named'],
    ['the service', undefined, { resource: buildResource(' ', '__proto__') }, '__proto__ guessed'],
    ['nothing', undefined, { resource: buildResource(undefined, undefined) }, 'unassigned guessed'],
  ])('resolves the principal from %s', (_, key, options, expected) => {
    const { principal, principalFrom } = normalizeSpan(buildSpan(options), key, settings);
    expect(`${principal} ${principalFrom}`).toBe(expected);
  });
});

describe('buckets', () => {
  test.each([
    [
      'cache inside the input',
      { 'cache_read.input_tokens': 600 },
      { input: 400, cacheRead: 600, output: 100 },
      undefined,
    ],
    [
      'more cache than input',
      { 'cache_read.input_tokens': 5000 },
      { input: 1000, cacheRead: 5000, output: 100 },
      ['cache-outside-input'],
    ],
    [
      'a total that adds the cache',
      { 'cache_read.input_tokens': 600, total_tokens: 1700 },
      { input: 1000, cacheRead: 600, output: 100 },
      ['cache-outside-input'],
    ],
    [
      'a write with no lifetime',
      { 'cache_write.input_tokens': 600 },
      { input: 400, cacheWrite5m: 600, output: 100 },
      ['no-cache-lifetime'],
    ],
    ['reasoning inside the output', { 'reasoning.output_tokens': 60 }, { input: 1000, output: 100 }, undefined],
    [
      'more reasoning than output',
      { 'reasoning.output_tokens': 160 },
      { input: 1000, output: 260 },
      ['reasoning-outside-output'],
    ],
    [
      'a total that adds the reasoning',
      { 'reasoning.output_tokens': 60, total_tokens: 1160 },
      { input: 1000, output: 160 },
      ['reasoning-outside-output'],
    ],
    ['a total that nothing explains', { total_tokens: 1160 }, { input: 1000, output: 100 }, ['total-exceeds-parts']],
    ['a large prompt with no cache count', { input_tokens: 5000 }, { input: 5000, output: 100 }, ['no-cache-split']],
    ['no output count', { output_tokens: undefined }, { input: 1000 }, ['no-output-count']],
    [
      'output left to the total',
      { output_tokens: undefined, total_tokens: 1070 },
      { input: 1000, output: 70 },
      undefined,
    ],
    ['counts as strings', { input_tokens: '1000', output_tokens: '100.0' }, { input: 1000, output: 100 }, undefined],
    [
      'an unknown count',
      { video_tokens: 5, other_tokens: 0, input_cost: 0.1 },
      { input: 1000, output: 100 },
      ['unknown-usage:gen_ai.usage.video_tokens'],
    ],
    [
      'audio and images',
      {
        'cache_read.input_tokens': 300,
        'audio.input_tokens': 500,
        'audio.cache_read.input_tokens': 200,
        'image.input_tokens': 50,
        'audio.output_tokens': 30,
        'image.output_tokens': 20,
      },
      {
        input: 350,
        cacheRead: 100,
        audioInput: 300,
        audioCacheRead: 200,
        imageInput: 50,
        output: 50,
        audioOutput: 30,
        imageOutput: 20,
      },
      undefined,
    ],
  ])('%s', (_, values, usage, notes) => {
    const call = normalizeCallWithCounts(values);
    expect(call.usage).toEqual({ ...createEmptyUsage(), ...usage });
    expect(call.notes).toEqual(notes);
  });

  test("derives Gemini's thinking tokens from the total", () => {
    expect(normalizeCallWithCounts({ total_tokens: 1160 }, { model: 'gemini-2.5-flash' }).usage.output).toBe(160);
  });

  test('an embedding needs no output count', () => {
    const call = normalizeCallWithCounts({}, { model: 'text-embedding-3-small', input: 5000, output: null });
    expect(call).toMatchObject({ usage: { input: 5000, output: 0 }, notes: undefined });
  });

  test.each([-1, 1.5, 2 ** 53, Number.NaN, Number.POSITIVE_INFINITY, 'many', '0x10', '1,000', true, [[1]], {}])(
    'a count of %s leaves the call unpriced',
    (value) => {
      for (const name of ['input_tokens', 'output_tokens', 'cache_read.input_tokens']) {
        expect(normalizeCallWithCounts({ [name]: value })).toMatchObject({ usage: undefined, notes: ['bad-count'] });
      }
    },
  );

  test('treats all-zero counts as missing usage', () => {
    expect(normalizeCallWithCounts({ input_tokens: 0, output_tokens: 0 }).usage).toBeUndefined();
  });

  test('notes name the problem and the fix', () => {
    expect(describeNote('no-cache-split')).toEqual({
      problem: expect.stringContaining('upper bound'),
      fix: expect.any(String),
    });
    expect(describeNote('unknown-usage:llm.usage.x').problem).toContain('attribute llm.usage.x is');
  });
});

test.each(['openai', 'gen_ai.openai', 'gen_ai'])('%s.response.service_tier is the tier served', (prefix) => {
  expect(
    normalizeTestSpan(buildChatSpan({ attributes: { [`${prefix}.response.service_tier`]: 'flex' } })).call?.tier,
  ).toBe('flex');
});

test.each(['gen_ai.usage.server_tool_use.web_search_requests', 'gen_ai.usage.web_search_requests'])(
  '%s counts searches',
  (name) => {
    expect(normalizeTestSpan(buildChatSpan({ attributes: { [name]: 3 } })).call).toMatchObject({
      usage: { webSearch: 3 },
      notes: undefined,
    });
  },
);

test('scores come from attributes and listed evaluations, and are finite', () => {
  const buildEvaluationEvent = (name, score) => ({
    name: 'gen_ai.evaluation.result',
    timeUs: 0,
    attributes: toAttributes({ 'gen_ai.evaluation.name': name, 'gen_ai.evaluation.score.value': score }),
  });
  const source = buildSpan({
    attributes: { 'spanledger.score.drift': 0.4, 'spanledger.score.broken': Number.NaN },
    events: [
      buildEvaluationEvent('toxicity', 0.2),
      buildEvaluationEvent('toxicity', 0.7),
      buildEvaluationEvent('relevance', 1),
    ],
  });
  expect(normalizeSpan(source, undefined, { ...NO_SETTINGS, evaluations: ['toxicity'] }).scores).toEqual([
    ['drift', 0.4],
    ['toxicity', 0.7],
  ]);
});

test.each([
  [{ traceState: 'vendor=1,ot=rv:1;th:c' }, true],
  [{ traceState: 'ot=th:0' }, false],
  [{ attributes: { SampleRate: 10 } }, true],
  [{ attributes: { 'sampler.param': 0.1 } }, true],
  [{ attributes: { 'sampler.param': 1 } }, false],
])('detects sampling from %j', (options, sampled) => {
  expect(normalizeTestSpan(buildSpan(options)).sampled).toBe(sampled);
});

test('keeps context attributes and reports an invalid count', () => {
  const attributes = {
    'spanledger.context.shared_tokens': 40,
    'gen_ai.prompt.name': 'brief',
    'gen_ai.prompt.version': 3,
    'spanledger.ancestor.id': 'doc-1',
  };
  expect(normalizeTestSpan(buildChatSpan({ declared: -5, attributes }))).toMatchObject({
    context: { declaredTokens: undefined, sharedTokens: 40, template: 'brief@3' },
    ancestor: 'doc-1',
    call: { notes: ['bad-context-count'] },
  });
});

test('a span is plain only with no GenAI or spanledger attribute', () => {
  expect(normalizeTestSpan(buildSpan({ attributes: { model: 'T', input_tokens: 5 } }))).toMatchObject({
    role: 'plain',
    call: undefined,
  });
  expect(normalizeTestSpan(buildSpan({ attributes: { 'spanledger.context.forwarded_tokens': 5 } })).role).toBe('other');
});

test('a normalized span contains no text, response id or unprintable name', () => {
  const unprintable = 'a\u0000\ud800';
  const attributes = {
    'gen_ai.input.messages': 'PRIVATE',
    'openinference.span.kind': 'LLM',
    'output.value': '{"id":"PRIVATE","model":"PRIVATE","usage":"PRIVATE"}',
    'server.address': unprintable,
    'gen_ai.agent.name': unprintable,
    'spanledger.template.hash': unprintable,
    [`spanledger.score.${unprintable}`]: 1,
    [`gen_ai.usage.${unprintable}`]: 1,
  };
  const source = buildChatSpan({
    name: unprintable,
    scope: unprintable,
    principal: unprintable,
    model: unprintable,
    provider: unprintable,
    responseId: 'PRIVATE',
    attributes,
  });
  expect(JSON.stringify(normalizeTestSpan(source))).not.toMatch(/PRIVATE|\\u0000|\\ud800/);
});
