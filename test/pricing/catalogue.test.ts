import { calcPrice, waitForUpdate } from '@pydantic/genai-prices';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { BUCKETS, createEmptyUsage, getObservedInput } from '../../src/calls/usage.js';
import { parseCatalogue } from '../../src/pricing/catalogue.js';
import { createPriceBook } from '../../src/pricing/price-book.js';
import { catalogue, createModelRequest, createTestPriceBook, getUsdOrReason, parseTimeUs } from '../support/prices.js';

const source = await waitForUpdate();
/** The library has no price for 12-hour cache writes. */
const LIBRARY_BUCKETS = BUCKETS.filter((bucket) => bucket !== 'cacheWrite12h');
const book = createTestPriceBook();

/** Converts disjoint usage buckets to the library's nested counts. */
const toNestedUsage = (usage) => ({
  input_tokens: getObservedInput(usage),
  cache_read_tokens: usage.cacheRead + usage.audioCacheRead,
  cache_write_tokens: usage.cacheWrite5m + usage.cacheWrite1h,
  cache_write_1h_tokens: usage.cacheWrite1h,
  input_audio_tokens: usage.audioInput + usage.audioCacheRead,
  cache_audio_read_tokens: usage.audioCacheRead,
  input_image_tokens: usage.imageInput,
  cache_image_read_tokens: 0,
  cache_video_read_tokens: 0,
  input_video_tokens: 0,
  output_tokens: usage.output + usage.audioOutput + usage.imageOutput,
  output_audio_tokens: usage.audioOutput,
  output_image_tokens: usage.imageOutput,
  web_searches: usage.webSearch,
  storage_searches: usage.fileSearch,
});

describe('against calcPrice', async () => {
  // Times start in September 2026, because before 17 August the library applies DeepSeek's peak hours too early.
  const samples = await fc.sample(
    fc.record({
      counts: fc.array(fc.oneof(fc.integer({ min: 1, max: 3000 }), fc.integer({ min: 1, max: 300_000 })), {
        minLength: 12,
        maxLength: 12,
      }),
      ms: fc.integer({ min: Date.parse('2026-09-01'), max: Date.parse('2027-03-01') }),
    }),
    { seed: 7, numRuns: 997, plugins: [fc.unbiased()] },
  );

  it('prices every model, tier and listed unit to within a picodollar a token', () => {
    const unpriced = [];
    let next = 0;
    let compared = 0;
    for (const provider of source) {
      for (const model of provider.models) {
        // The library is given this one entry, so that the comparison does not depend on its matching of names.
        const singleModelProvider = { ...provider, models: [{ ...model, match: { equals: 'it' } }] };
        for (let round = 0; round < 2; round++) {
          const { counts, ms } = samples[next++ % samples.length];
          const modelRates = book.getRates(provider.id, model.id, ms * 1000);
          if (modelRates.rates.length === 0) {
            unpriced.push(model);
            break;
          }
          expect(modelRates.provider, model.id).toBe(provider.id);
          // Some ids are also a spelling of an earlier entry. The library then takes that entry too.
          const isSameModel = modelRates.model === model.id;
          for (const { tier, list } of modelRates.rates) {
            const usage = createEmptyUsage();
            for (const [i, bucket] of LIBRARY_BUCKETS.entries())
              if (list[bucket] !== undefined) usage[bucket] = counts[i];
            const actual = book.price(
              createModelRequest({ provider: provider.id, requestModel: model.id, tier }),
              usage,
              ms * 1000,
            );
            const expected = calcPrice(toNestedUsage(usage), isSameModel ? 'it' : model.id, {
              ...(isSameModel ? { provider: singleModelProvider } : { providerId: provider.id }),
              timestamp: new Date(ms),
              priceContext: tier === 'batch' ? { processing: tier } : { service_tier: tier },
            });
            const tokens = BUCKETS.reduce((total, bucket) => total + usage[bucket], 0);
            expect(
              Math.abs(Number(actual.cost) - expected.total_price * 1e12),
              `${provider.id} ${model.id} ${tier}`,
            ).toBeLessThanOrEqual(tokens);
            compared++;
          }
        }
      }
    }
    expect(compared).toBeGreaterThan(3500);
    // The rest are sold by the hour, page or character, or have no price in the data. The library prices their tokens at zero.
    for (const model of unpriced) expect(JSON.stringify(model.prices), model.id).not.toMatch(/_mtok/);
    expect(unpriced.length).toBeLessThan(40);
  });

  it('finds the same model for every name that the catalogue spells out', () => {
    const getLiteralNames = (match) => (match.or ? match.or.flatMap(getLiteralNames) : (match.equals ?? []));
    for (const provider of source) {
      for (const name of provider.models.flatMap((model) => getLiteralNames(model.match))) {
        const actual = book.price(
          createModelRequest({ provider: provider.id, requestModel: name }),
          undefined,
          parseTimeUs('2026-11-10'),
        );
        const expected = calcPrice({}, name, { providerId: provider.id });
        expect(`${actual.provider} ${actual.model}`, name).toBe(`${provider.id} ${expected.model.id}`);
      }
    }
  });

  it('keeps the flat DeepSeek rate until peak hours began, which the library does not', () => {
    const request = { requestModel: 'deepseek-v4-pro' };
    expect(getUsdOrReason(book, request, undefined, '2026-08-16T02:00Z')).toBe('0.435');
    expect(getUsdOrReason(book, request, undefined, '2026-08-17T00:59:59.999Z')).toBe('0.66');
    expect(getUsdOrReason(book, request, undefined, '2026-08-17T01:00Z')).toBe('1.32');
    expect(getUsdOrReason(book, request, undefined, '2026-08-17T04:00Z')).toBe('0.66');
  });
});

const createSingleModelSource = (id, prices) => [
  { id: 'openai', api_pattern: 'x', models: [{ id, match: { equals: id }, prices }] },
];

describe('parseCatalogue', () => {
  it('gives the bundled version for the bundled data', async () => {
    const parsed = await parseCatalogue(JSON.parse(JSON.stringify(source)));
    expect(parsed.providers).toEqual(catalogue.providers);
    expect(parsed.version).toBe(catalogue.version);
  });

  it.each([
    [{}, /not a list of providers/],
    [[], /no providers/],
    [createSingleModelSource('m', { input_mtok: -1 }), /openai, models, m, prices/],
    [createSingleModelSource('m', [{ constraint: { weekday: 'sat' }, prices: {} }]), /openai, models, m, prices/],
    [[{ id: 'p', api_pattern: '(', models: [] }], /p, api_pattern: not a regular expression/],
  ])('rejects %j', async (json, message) => {
    await expect(parseCatalogue(json)).rejects.toThrow(message);
  });
});

it('adopting a catalogue keeps existing prices and prices previously unpriced calls', async () => {
  const update = await parseCatalogue([
    {
      ...createSingleModelSource('gpt-4o', {})[0],
      models: [
        ...createSingleModelSource('gpt-4o', { input_mtok: 9 })[0].models,
        ...createSingleModelSource('gpt-9', { input_mtok: 7 })[0].models,
      ],
    },
  ]);
  const updatedBook = createPriceBook(
    [
      { catalogue: update, adoptedUs: parseTimeUs('2026-11-10T12:00Z') },
      { catalogue, adoptedUs: parseTimeUs('2026-11-01') },
    ],
    [],
  );
  const getUsdAt = (requestModel, time) =>
    getUsdOrReason(updatedBook, { provider: 'openai', requestModel }, undefined, time);
  expect(getUsdAt('gpt-4o', '2025-01-01')).toBe('2.5');
  expect(getUsdAt('gpt-4o', '2026-11-10T11:59:59Z')).toBe('2.5');
  expect(getUsdAt('gpt-4o', '2026-11-10T12:00Z')).toBe('9');
  expect(getUsdAt('gpt-9', '2026-11-02')).toBe('7');
});
