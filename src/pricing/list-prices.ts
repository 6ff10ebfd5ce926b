import { parseUsd } from '../common/money.js';
import { getQuoteQuantity } from '../common/price-units.js';
import { DAY_MS, getStartOfDayUs } from '../common/time.js';
import type { CatalogueModel, PriceEntry, QuotedPrice } from './catalogue.js';
import type { ModelIdentity } from './model-identity.js';
import { normalizeTier } from './model-names.js';
import { findUplift, LONG_CACHE_WRITE, SINGLE_MODALITY_MODELS } from './supplements.js';
import type { Unit, UnitPrices } from './types.js';
import { UNITS } from './units.js';

export const DAY_US = DAY_MS * 1000;

const PRICE_KEYS: Record<Unit, string> = {
  input: 'input_mtok',
  cacheRead: 'cache_read_mtok',
  cacheWrite5m: 'cache_write_mtok',
  cacheWrite1h: 'cache_write_1h_mtok',
  cacheWrite12h: 'cache_write_12h_mtok',
  output: 'output_mtok',
  audioInput: 'input_audio_mtok',
  audioCacheRead: 'cache_audio_read_mtok',
  audioOutput: 'output_audio_mtok',
  imageInput: 'input_image_mtok',
  imageOutput: 'output_image_mtok',
  webSearch: 'web_searches_kcount',
  fileSearch: 'storage_searches_kcount',
  request: 'requests_kcount',
};

type Quotes = PriceEntry['prices'];

/** Microseconds after midnight UTC. */
export const parseTimeOfDayUs = (time: string): number => (Date.parse(`1970-01-02T${time}`) * 1000) % DAY_US;

function isEntryActive({ constraint }: PriceEntry, atUs: number): boolean {
  if (constraint?.start_date) return atUs >= getStartOfDayUs(constraint.start_date);
  if (!constraint?.start_time || !constraint.end_time) return true;
  const [start, end, now] = [
    parseTimeOfDayUs(constraint.start_time),
    parseTimeOfDayUs(constraint.end_time),
    atUs % DAY_US,
  ];
  return start <= end ? now >= start && now < end : now >= start || now < end;
}

function getStandardQuotes(model: CatalogueModel, atUs: number): Quotes {
  let quotes = model.prices[0]?.prices ?? {};
  let hasStarted: boolean | undefined;
  for (const entry of model.prices) {
    // The source data cannot date a time-of-day entry, so one that follows dated entries starts with the first of them.
    if (entry.constraint?.start_date) hasStarted ||= isEntryActive(entry, atUs);
    if (hasStarted !== false && isEntryActive(entry, atUs)) quotes = entry.prices;
  }
  return quotes;
}

/**
 * Returns the service tier of a variant, or undefined if it depends on a condition that spans do not record, such as a
 * route.
 */
export function getVariantTier({ when = {} }: PriceEntry): string | undefined {
  const tier = when.service_tier ?? when.processing ?? when.speed;
  return tier !== undefined && Object.keys(when).length === 1 ? normalizeTier(tier) : undefined;
}

/** The catalogue's quotes for a tier at a time, or undefined if it has none. */
export function getQuotesAt({ listed, resold }: ModelIdentity, tier: string, atUs: number): Quotes | undefined {
  if (!listed) return undefined;
  const standard = getStandardQuotes(listed, atUs);
  if (tier === 'standard' || listed.free) return standard;
  // A vendor's tier prices do not apply to a reseller.
  const variants = resold
    ? []
    : listed.variants.filter((entry) => getVariantTier(entry) === tier && isEntryActive(entry, atUs));
  if (variants.length === 0) return undefined;
  // Where two variants price one unit, the first wins.
  return Object.assign({}, standard, ...variants.map((variant) => variant.prices).reverse());
}

/** The prompt sizes above which some price changes. */
export const getTierThresholds = (quotes: Quotes): number[] =>
  Object.values(quotes).flatMap((quote) => (typeof quote === 'object' ? quote.tiers.map(({ start }) => start) : []));

function getTierPrice(quote: QuotedPrice, aboveTokens: number): number {
  if (typeof quote === 'number') return quote;
  const applicableTiers = quote.tiers.filter(({ start }) => start <= aboveTokens).sort((a, b) => a.start - b.start);
  return applicableTiers.at(-1)?.price ?? quote.base;
}

export function getListPrices(identity: ModelIdentity, quotes: Quotes, aboveTokens: number): UnitPrices {
  const prices: UnitPrices = {};
  const tokenPercent = 100n + (findUplift(identity)?.percent ?? 0n);
  for (const unit of UNITS) {
    const quote = identity.listed?.free && unit !== 'request' ? 0 : quotes[PRICE_KEYS[unit]];
    if (quote === undefined) continue;
    // Rounding to one picodollar per unit recovers the published decimal from the source float.
    const unitCount = getQuoteQuantity(unit);
    const isTokenUnit = unitCount !== 1000n;
    const price = parseUsd(getTierPrice(quote, aboveTokens).toFixed(isTokenUnit ? 6 : 9)) / unitCount;
    prices[unit] = isTokenUnit ? (price * tokenPercent) / 100n : price;
  }
  const { providers, models, percent } = LONG_CACHE_WRITE;
  if (prices.input && prices.cacheWrite5m && providers.includes(identity.provider) && models.test(identity.model))
    prices.cacheWrite12h ??= (prices.input * percent) / 100n;
  return prices;
}

/**
 * Returns the units that a provider bills as another unit unless it lists them separately. Any other unit without a
 * price stays unpriced: billing audio as text, or a Claude cache read as input, would be wrong by a factor of ten or
 * more.
 */
export function getUnitFallbacks({ provider, model }: ModelIdentity, prices: UnitPrices): [unit: Unit, as: Unit][] {
  const pairs: [Unit, Unit][] = [['imageInput', 'input']];
  if (/claude/i.test(model)) return pairs;
  for (const { models, unit } of SINGLE_MODALITY_MODELS) if (models.test(model)) pairs.push([unit, 'output']);
  if (prices.cacheRead !== undefined || provider === 'openai' || provider === 'azure') {
    pairs.push(['cacheRead', 'input'], ['cacheWrite5m', 'input']);
  }
  if (/gemini/i.test(model) && prices.audioInput === undefined) {
    pairs.push(['audioInput', 'input'], ['audioCacheRead', 'cacheRead']);
  }
  return pairs;
}
