import { createEmptyUsage } from '../../src/calls/usage.js';
import { toUsd } from '../../src/common/money.js';
import { loadBundledCatalogue } from '../../src/pricing/catalogue.js';
import { createPriceBook } from '../../src/pricing/price-book.js';
import { parsePriceFile } from '../../src/pricing/price-file.js';

export const catalogue = await loadBundledCatalogue();

export const parseTimeUs = (time) => Date.parse(time) * 1000;

/** The bundled catalogue, with the rules of a price file. */
export const createTestPriceBook = (yaml = '') =>
  createPriceBook([{ catalogue, adoptedUs: 0 }], parsePriceFile(yaml, 'prices.yaml'));

export const createModelRequest = (fields) => ({
  provider: undefined,
  host: undefined,
  requestModel: undefined,
  responseModel: undefined,
  tier: undefined,
  ...fields,
});

export const priceRequest = (book, request, usage = { input: 1_000_000 }, time = '2026-11-10T12:00Z') =>
  book.price(createModelRequest(request), { ...createEmptyUsage(), ...usage }, parseTimeUs(time));

/** The cost in dollars, or the reason that there is none. */
export function getUsdOrReason(book, request, usage, time) {
  const price = priceRequest(book, request, usage, time);
  return price.rate ? toUsd(price.cost) : price.unpriced;
}
