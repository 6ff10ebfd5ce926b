import { expect, test } from 'vitest';
import { createPriceBook } from '../../src/pricing/price-book.js';
import { parsePriceFile } from '../../src/pricing/price-file.js';
import { catalogue, createTestPriceBook, getUsdOrReason, parseTimeUs, priceRequest } from '../support/prices.js';
import { buildChatSpan, normalizeTestSpan } from '../support/spans.js';

const book = createTestPriceBook();
const USAGE = { input: 100_000 };

test.each([
  ['gpt-5.5', { host: 'api.openai.com' }, '0.5'],
  ['gpt-5.5', { host: 'https://EU.api.openai.com/v1' }, '0.55'],
  ['gpt-5.5', { host: 'eu.api.openai.com', tier: 'flex' }, '0.275'],
  ['gpt-4o', { host: 'eu.api.openai.com' }, '0.25'],
  ['claude-sonnet-4-6', { region: 'us' }, '0.33'],
  ['claude-sonnet-4-6', { region: 'global' }, '0.3'],
  ['claude-sonnet-4-6', { host: 'aiplatform.googleapis.com' }, '0.3'],
  ['claude-sonnet-4-6', { host: 'global-aiplatform.googleapis.com' }, '0.3'],
  ['claude-sonnet-4-6', { host: 'aiplatform.eu.rep.googleapis.com' }, '0.33'],
  ['claude-haiku-4-5@20251001', { host: 'us-east5-aiplatform.googleapis.com' }, '0.11'],
  ['claude-sonnet-4@20250514', { host: 'us-east5-aiplatform.googleapis.com' }, '0.3'],
  ['gemini-2.5-flash', { host: 'us-east5-aiplatform.googleapis.com' }, '0.03'],
])('%s with %j costs $%s', (requestModel, request, usd) => {
  expect(getUsdOrReason(book, { requestModel, ...request }, USAGE)).toBe(usd);
});

test('an uplift leaves searches alone, and a discount applies on top of it', () => {
  const discounted = createTestPriceBook('discounts: [{provider: anthropic, percent: 50}]');
  const request = { requestModel: 'claude-sonnet-4-6', region: 'us' };
  expect(getUsdOrReason(discounted, request, { ...USAGE, webSearch: 2 })).toBe('0.175');
  expect(priceRequest(discounted, request, USAGE).rate.source).toMatch(/10% regional uplift, 50% discount$/);
});

test('12-hour cache writes are read apart, and cost 2.5 times the input', () => {
  const details = {
    cache_write_tokens: 7000,
    cache_write_tokens_details: { ttl_30m_tokens: 3000, ttl_12h_tokens: 4000 },
  };
  const response = { object: 'response', usage: { input_tokens: 8000, input_tokens_details: details } };
  const attributes = { 'openinference.span.kind': 'LLM', 'output.value': JSON.stringify(response) };
  const { call } = normalizeTestSpan(buildChatSpan({ model: 'gpt-6.1-sol', input: 8000, output: 0, attributes }));
  expect(call).toMatchObject({ usage: { input: 1000, cacheWrite5m: 3000, cacheWrite12h: 4000 }, notes: undefined });
  expect(getUsdOrReason(book, call, call.usage)).toBe('0.0295');
  expect(getUsdOrReason(book, { requestModel: 'claude-sonnet-4-6' }, { cacheWrite12h: 1 })).toBe('no-unit-rate');
});

test.each([
  ['gpt-image-2', { imageOutput: 1000 }, '0.03'],
  ['gpt-image-1.5', { imageOutput: 1000 }, '0.032'],
  ['gpt-4o-mini-tts', { audioOutput: 1000 }, '0.012'],
  ['gpt-4o-audio-preview', { audioOutput: 1000 }, 'no-unit-rate'],
])('%s with %j gives %s', (requestModel, usage, expected) => {
  expect(getUsdOrReason(book, { requestModel }, usage)).toBe(expected);
});

test("a rule for a host applies only there, and takes precedence over a model's", () => {
  const limited = createTestPriceBook(`
    discounts:
      - {provider: openai, model: gpt-4o, percent: 20}
      - {provider: openai, host: eu.api.openai.com, percent: 40}
    rates:
      - {provider: openai, model: gpt-4o, host: llm.internal, prices: {input: 1}}`);
  const hosts = [undefined, 'api.openai.com', 'eu.api.openai.com', 'llm.internal:4000'];
  const costs = hosts.map((host) => getUsdOrReason(limited, { requestModel: 'gpt-4o', host }, USAGE));
  expect(costs).toEqual(['0.2', '0.2', '0.15', '0.1']);
  expect(() => parsePriceFile("aliases: [{name: '*', provider: azure}]", 'p.yaml')).toThrow('needs a host');
});

test('a poorer catalogue removes no price', () => {
  const providers = catalogue.providers.map((provider) => ({
    ...provider,
    models: provider.models.filter(({ id }) => id !== 'gpt-5.5').map((model) => ({ ...model, variants: [] })),
  }));
  const adopted = [
    { catalogue, adoptedUs: 0 },
    { catalogue: { version: 'poorer', providers }, adoptedUs: parseTimeUs('2026-11-01') },
  ];
  const poorer = createPriceBook(adopted, []);
  for (const request of [{ requestModel: 'gpt-5.5' }, { requestModel: 'gpt-4o', tier: 'batch' }])
    expect(priceRequest(poorer, request).rate.id).toBe(priceRequest(book, request).rate.id);
  expect(priceRequest(poorer, { requestModel: 'gpt-4o' }).rate.source).toBe('catalogue poorer');
});
