import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createEmptyUsage } from '../../src/calls/usage.js';
import { toUsd } from '../../src/common/money.js';
import { createPriceBook, getCallCost, priceCall } from '../../src/pricing/price-book.js';
import { parsePriceFile } from '../../src/pricing/price-file.js';
import {
  createModelRequest,
  createTestPriceBook,
  getUsdOrReason,
  parseTimeUs,
  priceRequest,
} from '../support/prices.js';

const book = createTestPriceBook();
const SONNET = 'anthropic.claude-sonnet-4-5-20250929-v1:0';

describe('provider and model identification', () => {
  it.each([
    [{ provider: 'openai.chat', responseModel: 'gpt-4o-2024-08-06' }, 'openai gpt-4o 2.5'],
    [{ requestModel: 'gpt-4o-2024-05-13', responseModel: 'gpt-4o' }, 'openai gpt-4o-2024-05-13 5'],
    [{ requestModel: 'gpt-4o', responseModel: 'unknown' }, 'openai gpt-4o 2.5'],
    [{ provider: 'langchain', requestModel: 'text-embedding-3-small' }, 'openai text-embedding-3-small 0.02'],
    [
      { provider: 'azure.ai.openai', requestModel: 'gpt-4o', responseModel: 'gpt-4.1-mini-2025-04-14' },
      'azure gpt-4.1-mini 0.4',
    ],
    [{ provider: 'openai', host: 'https://x.openai.azure.com:443/v1', requestModel: 'gpt-4o' }, 'azure gpt-4o 2.5'],
    [{ provider: 'litellm', requestModel: 'azure/prod', responseModel: 'gpt-4o-2024-08-06' }, 'azure gpt-4o 2.5'],
    [{ provider: 'AWS', requestModel: `us.${SONNET}` }, `aws regional.${SONNET} 3.3`],
    [{ requestModel: `bedrock/converse/global.${SONNET}` }, `aws global.${SONNET} 3`],
    [
      { provider: 'anthropic', requestModel: `global.${SONNET}`, responseModel: 'claude-sonnet-4-5-20250929' },
      `aws global.${SONNET} 3`,
    ],
    [{ requestModel: `global.${SONNET}`, responseModel: SONNET }, `aws global.${SONNET} 3`],
    [{ requestModel: `arn:aws:bedrock:us-east-1:1:inference-profile/us.${SONNET}` }, `aws regional.${SONNET} 3.3`],
    [{ provider: 'anthropic', requestModel: 'claude-haiku-4-5@20251001' }, 'google claude-haiku-4-5 1'],
    [{ provider: 'gcp.vertex.agent', requestModel: 'claude-haiku-4-5' }, 'anthropic claude-haiku-4-5 1'],
    [{ provider: 'gcp.gen_ai', requestModel: 'models/gemini-2.0-flash-001' }, 'google gemini-2.0-flash 0.1'],
    [
      { provider: 'openai', host: 'openrouter.ai', requestModel: 'anthropic/claude-haiku-4.5' },
      'openrouter anthropic/claude-haiku-4.5 1',
    ],
    [
      { provider: 'openai', host: 'gateway.internal', requestModel: 'claude-haiku-4-5' },
      'anthropic claude-haiku-4-5 1',
    ],
    [{ requestModel: 'claude-3-5-sonnet-v2@20241022' }, 'google claude-3-5-sonnet 3'],
    [{ provider: 'groq', requestModel: 'openai/gpt-oss-120b' }, 'groq openai/gpt-oss-120b 0.15'],
    [{ requestModel: 'openai:gpt-4o' }, 'openai gpt-4o 2.5'],
    [{ requestModel: 'ft:gpt-4o-mini-2024-07-18:org::id' }, 'openai ft:gpt-4o-mini 0.3'],
    [{ requestModel: 'omni-moderation-latest' }, 'openai moderation 0'],
  ])('%j', (request, expected) => {
    const { provider, model, cost } = priceRequest(book, request);
    expect(`${provider} ${model} ${toUsd(cost)}`).toBe(expected);
  });

  it.each([
    { requestModel: 'claude-sonnet-4-5-turbo' },
    { requestModel: 'claude-opus-4-50' },
    { requestModel: 'claude-haiku-4-5-v2' },
    { requestModel: 'claude-haiku-4-5-preview' },
    { requestModel: 'us.amazon.nova-pro-v2:0' },
    { requestModel: 'claude-haiku-4-5-20251399' },
    { requestModel: 'gpt-5-nano-ultra' },
    { requestModel: 'gpt-4o-2027-01-01' },
    { requestModel: 'my-moderation-model' },
    { provider: 'google', requestModel: 'not-gemini-1.5-pro' },
    { provider: 'azure', requestModel: 'gpt-4o', responseModel: 'quillfeather-9' },
    { provider: 'ollama', requestModel: 'deepseek-r1' },
    { provider: 'openai', host: 'localhost', requestModel: 'deepseek-r1' },
    { provider: 'groq', requestModel: 'gpt-4o' },
    { provider: '__proto__', requestModel: 'constructor' },
    {},
  ])('leaves %j unpriced', (request) => {
    expect(getUsdOrReason(book, request)).toBe('unknown-model');
  });
});

describe('rates', () => {
  it.each([
    ['claude-haiku-4-5', undefined, { input: 200, cacheWrite5m: 10_000, cacheWrite1h: 40_000, output: 500 }, '0.0952'],
    ['claude-haiku-4-5', 'batch', { input: 10_000, cacheRead: 20_000, output: 2000 }, '0.011'],
    ['claude-haiku-4-5', 'priority', { input: 1 }, 'no-tier-rate'],
    ['claude-haiku-4-5', 'standard', { input: 1000, webSearch: 2 }, '0.021'],
    ['gpt-5', 'flex', { input: 8000, output: 2000 }, '0.015'],
    ['gpt-5', 'auto', { input: 8000, output: 2000 }, '0.03'],
    ['azure/gpt-5', 'flex', { input: 1 }, 'no-tier-rate'],
    ['gemini-2.5-pro', 'ON_DEMAND', { input: 200_000, output: 1000 }, '0.26'],
    ['gemini-2.5-pro', undefined, { input: 1, cacheRead: 200_000, output: 1000 }, '0.0650025'],
    ['gemini-2.5-pro', undefined, { audioInput: 1000 }, '0.00125'],
    ['gpt-4o-audio-preview', undefined, { input: 10, audioInput: 1000 }, 'no-unit-rate'],
    ['gpt-5.4-pro', undefined, { cacheRead: 1000, imageInput: 1000 }, '0.06'],
    ['claude-3-sonnet', undefined, { audioInput: 1 }, 'no-unit-rate'],
    ['perplexity/sonar', undefined, { input: 1000 }, '0.013'],
    ['whisper-1', undefined, { input: 1000 }, 'no-unit-rate'],
    ['cerebras/qwen-3-coder-480b', undefined, { input: 1000 }, 'no-unit-rate'],
    ['gpt-4o', undefined, {}, 'no-usage'],
  ])('%s %s %j', (requestModel, tier, usage, expected) => {
    expect(getUsdOrReason(book, { requestModel, tier }, usage)).toBe(expected);
  });

  it('changes at the first instant of a dated price', () => {
    const getUsdAt = (time) => getUsdOrReason(book, { requestModel: 'gemini-4-argon' }, { input: 1000 }, time);
    expect([getUsdAt('2026-11-30T23:59:59.999Z'), getUsdAt('2026-12-01T00:00Z')]).toEqual(['0.002', '0.004']);
  });

  it('shares one Rate between spellings, and gives it the same id in another book', () => {
    const { rate } = priceRequest(book, { requestModel: 'gpt-4o' });
    expect(priceRequest(book, { provider: 'OpenAI', responseModel: 'gpt-4o-2024-08-06' }).rate).toBe(rate);
    expect(priceRequest(createTestPriceBook(), { requestModel: 'gpt-4o' }).rate.id).toBe(rate.id);
  });

  it('returns the same prices with a warm cache as with an empty one', async () => {
    const rules = 'discounts: [{provider: deepseek, percent: 10, from: 2026-09-01, until: 2026-11-01}]';
    const warmBook = createTestPriceBook(rules);
    const request = fc.record({
      provider: fc.constantFrom(undefined, 'openai', 'azure'),
      requestModel: fc.oneof(fc.constantFrom('deepseek-v4-pro', 'gpt-5.6-sol', 'gemini-4-argon'), fc.string()),
      tier: fc.constantFrom(undefined, 'flex', 'batch'),
    });
    const time = fc
      .date({ min: new Date('2026-08-01'), max: new Date('2027-01-01'), noInvalidDate: true })
      .map((date) => date.toISOString());
    await fc.assert(
      fc.property(request, time, (requestFields, timestamp) => {
        expect(priceRequest(warmBook, requestFields, undefined, timestamp)).toEqual(
          priceRequest(createTestPriceBook(rules), requestFields, undefined, timestamp),
        );
      }),
      { seed: 3, numRuns: 300 },
    );
  });

  it('keeps a recently used quote when more distinct models are priced than the cache holds', () => {
    const rules = 'rates: [{ provider: self-hosted, model: llama-9, prices: { input: 1 } }]';
    const smallBook = createPriceBook(
      [{ catalogue: { version: 'empty', providers: [] }, adoptedUs: 0 }],
      parsePriceFile(rules, 'prices.yaml'),
    );
    const getRate = () => priceRequest(smallBook, { requestModel: 'llama-9' }).rate;
    const rate = getRate();
    expect(rate).toBeDefined();
    for (let index = 0; index < 25_000; index++) {
      priceRequest(smallBook, { requestModel: `model-${index}` });
      if (index % 5000 === 0) getRate();
    }
    expect(getRate()).toBe(rate);
  });

  it("adds only the amount by which a gateway's cost exceeds the client's", () => {
    const createRequestWithUsage = (input) => ({
      ...createModelRequest({ requestModel: 'gpt-4o' }),
      usage: { ...createEmptyUsage(), input },
    });
    const getCostWithGateways = (...inputs) =>
      toUsd(
        getCallCost(
          priceCall(book, {
            ...createRequestWithUsage(1000),
            span: { startUs: parseTimeUs('2026-11-10') },
            gateways: inputs.map(createRequestWithUsage),
          }),
        ),
      );
    expect([getCostWithGateways(), getCostWithGateways(500), getCostWithGateways(2000, 3000)]).toEqual([
      '0.0025',
      '0.0025',
      '0.0075',
    ]);
  });
});

describe("operators' rules", () => {
  const operatorBook = createTestPriceBook(`
rates:
  - { provider: OpenAI, model: gpt-4o, from: 2026-11-05, until: 2026-11-20, prices: { input: 2 } }
  - { provider: openai, model: gpt-4o, from: 2026-11-15, until: 2026-11-16, prices: { input: 1 } }
  - { provider: openai, model: gpt-4o-audio-preview, prices: { audioInput: 40 } }
  - { provider: google, model: gemini-2.5-pro, prices: { input: 1 } }
  - { provider: anthropic, model: claude-haiku-4-5-20251001, tier: priority, prices: { input: 1.25 } }
  - { provider: self-hosted, model: llama-9, prices: { input: 0.1 } }
  - { provider: self-hosted, model: gpt-oss-120b, prices: { input: 0 } }
discounts:
  - { provider: openai, percent: 10 }
  - { provider: openai, model: gpt-5, percent: 20 }
  - { provider: azure, percent: -10 }
aliases:
  - { name: Prod-Chat, provider: azure, model: gpt-4.1-mini }
  - { name: gpt-oss-120b, host: vllm.internal, provider: self-hosted }
`);

  it.each([
    [{ requestModel: 'gpt-4o-2024-08-06' }, '2026-11-04', '2.25'],
    [{ requestModel: 'gpt-4o-2024-08-06' }, '2026-11-05', '2'],
    [{ requestModel: 'gpt-4o' }, '2026-11-15', '1'],
    [{ requestModel: 'gpt-4o' }, '2026-11-16', '2'],
    [{ requestModel: 'gpt-4o' }, '2026-11-20', '2.25'],
    [{ requestModel: 'gpt-4o-2024-05-13' }, '2026-11-05', '4.5'],
    [{ requestModel: 'gpt-4o', tier: 'batch' }, '2026-11-05', '1.125'],
    [{ requestModel: 'gpt-4o', responseModel: 'quillfeather-9' }, '2026-11-05', 'unknown-model'],
    [{ requestModel: 'gpt-5' }, '2026-11-05', '1'],
    [{ requestModel: 'gemini-2.5-pro' }, '2026-11-05', '2.5'],
    [{ requestModel: 'claude-haiku-4-5', tier: 'priority' }, '2026-11-05', '1.25'],
    [{ provider: 'openai', requestModel: 'prod-chat' }, '2026-11-05', '0.44'],
    [{ provider: 'openai', requestModel: 'prod-chat', responseModel: 'gpt-4o' }, '2026-11-05', '2.75'],
    [{ provider: 'openai', requestModel: 'llama-9' }, '2026-11-05', '0.1'],
    [{ provider: 'groq', requestModel: 'llama-9' }, '2026-11-05', 'unknown-model'],
    [{ provider: 'openai', host: 'vllm.internal:8000', requestModel: 'gpt-oss-120b' }, '2026-11-05', '0'],
  ])('%j on %s', (request, day, expected) => {
    expect(getUsdOrReason(operatorBook, request, undefined, day)).toBe(expected);
  });

  it('keeps list and contracted prices, and fills in what the catalogue lacks', () => {
    const { rate } = priceRequest(operatorBook, { requestModel: 'gpt-4o' });
    expect([rate.list.input, rate.contracted.input, rate.contracted.output]).toEqual([
      2_500_000n,
      2_000_000n,
      9_000_000n,
    ]);
    expect(rate.source).toMatch(/^catalogue \w+, operator's rate from 2026-11-05, 10% discount$/);
    expect(
      getUsdOrReason(operatorBook, { requestModel: 'gpt-4o-audio-preview' }, { input: 1000, audioInput: 1000 }),
    ).toBe('0.04225');
  });

  it('lists the active rates', () => {
    const { rates } = operatorBook.getRates(undefined, 'gemini-2.5-pro', parseTimeUs('2026-11-10'));
    expect(rates.map((rate) => [rate.tier, rate.aboveTokens, rate.contracted.input])).toEqual([
      ['standard', 0, 1_000_000n],
      ['standard', 200_000, 2_500_000n],
      ['batch', 0, 625_000n],
      ['batch', 200_000, 1_250_000n],
    ]);
    expect(operatorBook.listModels(parseTimeUs('2026-11-10'))).toContainEqual({
      provider: 'self-hosted',
      model: 'llama-9',
    });
  });
});
