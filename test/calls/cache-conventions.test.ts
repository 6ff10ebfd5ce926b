import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { getOtherCacheConvention } from '../../src/calls/cache-conventions.js';
import { findCalls } from '../../src/calls/find-calls.js';
import { assembleTestTrace, buildChatSpan, buildSpan, normalizeTestSpan } from '../support/spans.js';

const CLAUDE = { provider: 'anthropic', model: 'claude-sonnet-4-6' };
const RUBY = 'OpenTelemetry::Instrumentation::RubyLLM';
const TRACELOOP = '@traceloop/instrumentation-anthropic';
const BEDROCK = { scope: 'strands-agents', model: 'us.anthropic.claude-haiku-4-5-20251001-v1:0' };

const withTotal = (total: number) => ({ attributes: { 'gen_ai.usage.total_tokens': total } });
const withResponse = (response: object) => ({
  attributes: { 'openinference.span.kind': 'LLM', 'output.value': JSON.stringify(response) },
});
const withClaudeResponse = (input: number) =>
  withResponse({ type: 'message', role: 'assistant', usage: { input_tokens: input, cache_read_input_tokens: 3000 } });

function normalizeCall({ version = '', ...options }) {
  const span = buildChatSpan({ input: 5000, cacheRead: 3000, ...options });
  return normalizeTestSpan({ ...span, scope: { ...span.scope, version } }).call;
}

test.each([
  ['an unknown emitter on OpenAI', {}, 2000, undefined],
  ['an unknown emitter on Claude', CLAUDE, 2000, 'cache-assumed-inside'],
  ['a total that an emitter may have added up', { ...CLAUDE, ...withTotal(5100) }, 2000, 'cache-assumed-inside'],
  ['a total that adds the cache', { ...CLAUDE, ...withTotal(8100) }, 5000, 'cache-outside-input'],
  ["Claude in a gateway's format", { ...CLAUDE, model: 'anthropic/claude-sonnet-4.6' }, 2000, undefined],
  ['a response with the same input', { ...CLAUDE, ...withClaudeResponse(5000) }, 5000, undefined],
  ['a response against the dialect', { ...CLAUDE, scope: 'pipecat', ...withClaudeResponse(2000) }, 2000, undefined],
  [
    'an OpenAI response with a larger input',
    withResponse({ object: 'chat.completion', usage: { prompt_tokens: 8000 } }),
    5000,
    undefined,
  ],
  ['Pipecat on Claude', { ...CLAUDE, scope: 'pipecat' }, 5000, 'cache-assumed-outside'],
  ['Pipecat on OpenAI', { scope: 'pipecat' }, 2000, undefined],
  ['a known version of ruby_llm', { scope: RUBY, version: '0.7.1' }, 5000, undefined],
  ['a later version of ruby_llm', { scope: RUBY, version: '0.10.0' }, 5000, 'cache-assumed-outside'],
  ['a total against the dialect', { scope: RUBY, version: '0.7.1', ...withTotal(5100) }, 2000, undefined],
  ['a known version of OpenLLMetry', { ...CLAUDE, scope: TRACELOOP, version: '0.27.0' }, 5000, undefined],
  ['a later version of OpenLLMetry', { ...CLAUDE, scope: TRACELOOP, version: '1.0.0' }, 5000, 'cache-assumed-outside'],
  ['an old Strands on Bedrock', { ...BEDROCK, ...withTotal(8100) }, 5000, 'cache-outside-input'],
  ['a new Strands on Bedrock', { ...BEDROCK, ...withTotal(5100) }, 2000, undefined],
])('reads %s', (_, options, input, note) => {
  expect(normalizeCall(options)).toMatchObject({ usage: { input, cacheRead: 3000 }, notes: note && [note] });
});

test.each([
  ['gpt-5', 5100, 2000, undefined],
  ['gpt-5', 8100, 5000, undefined],
  ['claude-sonnet-4-6', 5100, 5000, ['cache-assumed-outside']],
])("reads Langfuse's details for %s with a total of %i", (model, total, input, notes) => {
  const attributes = {
    'langfuse.observation.type': 'generation',
    'langfuse.observation.model.name': model,
    'langfuse.observation.usage_details': JSON.stringify({
      input: 5000,
      output: 100,
      total,
      cache_read_input_tokens: 3000,
    }),
  };
  expect(normalizeTestSpan(buildSpan({ attributes })).call).toMatchObject({ usage: { input }, notes });
});

test("one call's proof decides the same emitter's other calls, and no other emitter's", () => {
  const spans = [
    buildChatSpan({ id: 1, ...CLAUDE, input: 5000, cacheRead: 3000 }),
    buildChatSpan({ id: 2, ...CLAUDE, input: 40, cacheRead: 8000 }),
    buildChatSpan({ id: 3, ...CLAUDE, input: 5000, cacheRead: 3000, principal: 'globex' }),
  ];
  expect(findCalls(assembleTestTrace(spans)).map((call) => call.usage?.input)).toEqual([5000, 40, 2000]);
});

test('the true input is the reading that is billed, or else the other one that is reported', () => {
  const counts = fc.integer({ min: 1, max: 200_000 });
  fc.assert(
    fc.property(
      counts,
      counts,
      fc.boolean(),
      fc.constantFrom('app', 'pipecat'),
      (uncached, cacheRead, isInclusive, scope) => {
        const call = normalizeCall({ ...CLAUDE, scope, cacheRead, input: uncached + (isInclusive ? cacheRead : 0) });
        expect([call?.usage?.input, call && getOtherCacheConvention(call)?.input]).toContain(uncached);
      },
    ),
    { seed: 14 },
  );
});

test.each([
  ['gemini-2.5-flash', undefined, { input: 1000, output: 600 }],
  ['gemini-2.5-flash', 60, { input: 1500, output: 100 }],
  ['gemini-2.5-flash', 300, { input: 1200, output: 400 }],
  ['gemini-2.0-flash', undefined, { input: 1500, output: 100 }],
])("divides the remainder of %s's total when reasoning is %s", (model, reasoning, usage) => {
  const attributes = { 'gen_ai.usage.total_tokens': 1600, 'gen_ai.usage.reasoning_tokens': reasoning };
  expect(normalizeTestSpan(buildChatSpan({ model, attributes })).call?.usage).toMatchObject(usage);
});
