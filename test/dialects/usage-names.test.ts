import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { classifyUsageName } from '../../src/dialects/usage-names.js';
import { buildChatSpan, normalizeTestSpan } from '../support/spans.js';

test.each([
  ['input_cached_tokens', 'cacheRead'],
  ['input_tokens.cached', 'cacheRead'],
  ['prompt_cache_hit_tokens', 'cacheRead'],
  ['cachedContentTokenCount', 'cacheRead'],
  ['prompt_cache_miss_tokens', 'uncached'],
  ['input_tokens.cache_write', 'cacheWrite'],
  ['cache_creation.1h_input_tokens', 'cacheWrite1h'],
  ['cacheCreation.ephemeral5mInputTokens', 'cacheWrite5m'],
  ['prompt_token_details.cached_write_tokens_12h', 'cacheWrite12h'],
  ['input_token_details.cached_tokens_details.audio_tokens', 'audioCacheRead'],
  ['audio_input_tokens', 'audioInput'],
  ['completion_token_details.image_tokens', 'imageOutput'],
  ['thoughts_token_count', 'reasoning'],
  ['server_tool_use.web_search_requests', 'webSearch'],
  ['output_text_tokens', 'included'],
  ['cache_creation.24h_input_tokens', 'unknown'],
  ['input_video_tokens', 'unknown'],
  ['audio_tokens', 'unknown'],
  ['prompt_tokens_details.image_count', 'unknown'],
  ['output_tokens_per_second', 'unknown'],
  ['total_input_tokens', 'unknown'],
])('%s is %s', (name, expected) => {
  expect(classifyUsageName(name)).toBe(expected);
});

test('the order of words and their separators do not matter', () => {
  const names = fc.constantFrom<[string, string[]]>(
    ['cacheRead', ['cache', 'read', 'input', 'tokens']],
    ['cacheWrite1h', ['cache', 'creation', '1h', 'tokens']],
    ['audioOutput', ['audio', 'completion', 'tokens']],
  );
  const spellings = names.chain(([expected, words]) =>
    fc.tuple(fc.constant(expected), fc.shuffledSubarray(words, { minLength: words.length })),
  );
  fc.assert(
    fc.property(spellings, fc.constantFrom('_', '.', '-'), ([expected, words], separator) => {
      expect(classifyUsageName(words.join(separator))).toBe(expected);
    }),
    { seed: 14 },
  );
});

const normalizeCall = (attributes) => normalizeTestSpan(buildChatSpan({ attributes })).call;

test.each([
  0,
  '0',
  '0.0',
  '{"intValue":0}',
  '{"intValue":"0"}',
  '{"doubleValue":0}',
  '{"intValue":{"low":0,"high":0,"unsigned":false}}',
  { intValue: 0 },
])('%j is a zero', (zero) => {
  expect(normalizeCall({ 'ai.usage.reasoningTokens': zero, 'gen_ai.usage.frame_tokens': zero })).toMatchObject({
    usage: { input: 1000, output: 100 },
    notes: undefined,
  });
});

test('reads an attribute that holds an object of counts', () => {
  expect(normalizeCall({ 'gen_ai.usage.prompt_tokens_details': '{"cached_tokens":600}' })).toMatchObject({
    usage: { input: 400, cacheRead: 600 },
    notes: undefined,
  });
});

test('does not read a flag as a count', () => {
  expect(normalizeCall({ 'gen_ai.usage.reasoning': 'high' })?.usage).toMatchObject({ input: 1000, output: 100 });
});
