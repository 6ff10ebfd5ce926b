import { LRUCache } from 'lru-cache';
import type { Call } from '../calls/types.js';
import { getObservedInput, type Usage } from '../calls/usage.js';
import type { Money } from '../common/money.js';
import { type ModelRequest, pickModelRequest } from '../dialects/dialect.js';
import { createUnknownHostNote, withNote } from '../dialects/notes.js';
import type { Catalogue } from './catalogue.js';
import { routeThroughGateway } from './gateway-route.js';
import { getVariantTier } from './list-prices.js';
import { identifyModel, type ModelIdentity } from './model-identity.js';
import { normalizeTier } from './model-names.js';
import { assignPool, type Pool, sortPools } from './pools.js';
import { type AdoptedCatalogue, createIntervalLookup, getCataloguesAt, getRulesAt } from './price-intervals.js';
import type { PriceRule } from './price-rules.js';
import { CLIENT_VENDORS, normalizeRuleProvider } from './providers.js';
import { calculateRates, findMatchingRules } from './rates.js';
import { getRuleKey } from './rule-key.js';
import type { ModelRates, Price, PriceBook, PricedCall, ProviderEvidence, Rate, UnpricedReason } from './types.js';
import { tryCalculateCost } from './units.js';

// Model names come from spans, so the caches must stay bounded for any number of distinct names.
const MAX_CACHED_QUOTES = 20_000;
const MAX_CACHED_RATES = 20_000;
const MAX_CACHED_REQUESTS_PER_MODEL = 64;

/** The rates that one catalogue and the operator's rules give a request during one price interval. */
interface Quote extends ProviderEvidence {
  provider: string;
  model: string;
  /** Sorted by descending `aboveTokens`. */
  rates: Rate[];
  /** The reason to report if no rate applies to the call. */
  unpricedReason: UnpricedReason;
}

interface CachedRequest extends ModelRequest {
  /** By price interval: each catalogue's quote, in the order of `getCataloguesAt`. Most calls need only the first. */
  quotes: Map<number, (() => Quote)[]>;
}

// Comparing the fields of a few entries is much faster than building a key from five strings.
function findCachedRequest(requests: CachedRequest[], request: ModelRequest): CachedRequest | undefined {
  const { provider, host, requestModel, responseModel, tier, region, isGateway } = request;
  for (const cached of requests) {
    const isSameModel = cached.responseModel === responseModel && cached.requestModel === requestModel;
    const isSameRoute = cached.provider === provider && cached.host === host && cached.region === region;
    if (isSameModel && isSameRoute && cached.tier === tier && cached.isGateway === isGateway) return cached;
  }
  return undefined;
}

function priceWithQuote(
  { provider, model, rates, unpricedReason, isProviderConfirmed, unknownHost }: Quote,
  usage: Usage | undefined,
  requestCount = 1,
): Price {
  const promptTokens = usage ? getObservedInput(usage) / requestCount : 0;
  // Emitters report zeroes when they received no counts.
  if (!usage || (promptTokens === 0 && Object.values(usage).every((count) => count === 0))) {
    return { provider, model, rate: undefined, unpriced: 'no-usage' };
  }
  for (const rate of rates) {
    if (rate.aboveTokens > 0 && promptTokens <= rate.aboveTokens) continue;
    const cost = tryCalculateCost(usage, rate.contracted);
    if (cost === undefined) return { provider, model, rate: undefined, unpriced: 'no-unit-rate' };
    return { provider, model, rate, cost, isProviderConfirmed, unknownHost };
  }
  return { provider, model, rate: undefined, unpriced: unpricedReason };
}

class CachedPriceBook implements PriceBook {
  readonly #catalogues: AdoptedCatalogue[];
  readonly #rules: PriceRule[];
  readonly #getInterval: (atUs: number) => number;
  readonly #requestsByModel = new LRUCache<string, CachedRequest[]>({
    maxSize: MAX_CACHED_QUOTES,
    sizeCalculation: (requests) => requests.reduce((count, { quotes }) => count + quotes.size, 0),
  });
  readonly #rates = new LRUCache<string, Rate>({ maxSize: MAX_CACHED_RATES, sizeCalculation: () => 1 });

  constructor(
    catalogues: AdoptedCatalogue[],
    rules: PriceRule[],
    readonly pools: readonly Pool[],
  ) {
    if (catalogues.length === 0) throw new Error('createPriceBook requires at least one catalogue, got 0');
    this.#catalogues = catalogues.toSorted((a, b) => a.adoptedUs - b.adoptedUs);
    // Sort by key, so that the result does not depend on the order of `rules`.
    const latest = new Map(rules.map((rule) => [getRuleKey(rule), rule]));
    this.#rules = [...latest].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, rule]) => rule);
    this.#getInterval = createIntervalLookup(this.#catalogues, this.#rules);
  }

  price(request: ModelRequest & Pick<Call, 'requestCount'>, usage: Usage | undefined, startUs: number): Price {
    let price: Price | undefined;
    for (const getQuote of this.#getQuotes(request, startUs)) {
      const next = priceWithQuote(getQuote(), usage, request.requestCount);
      if (next.rate || next.unpriced === 'no-usage') return next;
      if (!price || (!price.rate && price.unpriced === 'unknown-model')) price = next;
    }
    return price as Price;
  }

  getRates(provider: string | undefined, model: string, atUs: number, host?: string): ModelRates {
    const request = { provider, host, requestModel: model, responseModel: undefined, tier: undefined };
    const rules = getRulesAt(this.#rules, atUs);
    const candidates = getCataloguesAt(this.#catalogues, atUs).map((catalogue) => {
      const identity = identifyModel(catalogue, rules, request);
      const tiers = new Set([
        'standard',
        ...(identity.listed?.variants.flatMap((variant) => getVariantTier(variant) ?? []) ?? []),
        ...findMatchingRules(catalogue, rules, identity).flatMap((rule) => (rule.kind === 'rate' ? rule.tier : [])),
      ]);
      const rates = [...tiers].flatMap((tier) => calculateRates(catalogue, rules, identity, tier, atUs).reverse());
      return { provider: identity.provider, model: identity.model, rates: rates.filter((rate) => rate.source) };
    });
    return candidates.find(({ rates }) => rates.length > 0) ?? (candidates[0] as ModelRates);
  }

  listProviders(atUs: number): string[] {
    return getCataloguesAt(this.#catalogues, atUs)[0]?.providers.map(({ id }) => id) ?? [];
  }

  listModels(atUs: number): { provider: string; model: string }[] {
    const models = new Map<string, { provider: string; model: string }>();
    const addModel = (provider: string, model: string) =>
      models.set(`${provider}\n${model.toLowerCase()}`, { provider, model });
    for (const catalogue of getCataloguesAt(this.#catalogues, atUs).slice(0, 1)) {
      for (const rule of getRulesAt(this.#rules, atUs)) {
        if (rule.kind === 'rate') addModel(normalizeRuleProvider(catalogue, rule.provider), rule.model);
      }
      for (const provider of catalogue.providers) for (const model of provider.models) addModel(provider.id, model.id);
    }
    return [...models].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, model]) => model);
  }

  #getQuotes(request: ModelRequest, atUs: number): (() => Quote)[] {
    const modelName = request.requestModel ?? request.responseModel ?? '';
    const requests = this.#requestsByModel.get(modelName) ?? [];
    const cached = findCachedRequest(requests, request);
    const interval = this.#getInterval(atUs);
    const cachedQuotes = cached?.quotes.get(interval);
    if (cachedQuotes) return cachedQuotes;

    const entry = cached ?? { ...pickModelRequest(request), quotes: new Map() };
    const quotes = getCataloguesAt(this.#catalogues, atUs).map((catalogue) => {
      let quote: Quote | undefined;
      return () => {
        quote ??= this.#calculateQuote(catalogue, entry, atUs);
        return quote;
      };
    });
    entry.quotes.set(interval, quotes);
    // Store a new array: lru-cache recalculates an entry's size only when its value is replaced.
    const others = requests.filter((other) => other !== entry).slice(0, MAX_CACHED_REQUESTS_PER_MODEL - 1);
    this.#requestsByModel.set(modelName, [entry, ...others]);
    return quotes;
  }

  #calculateQuote(catalogue: Catalogue, request: ModelRequest, atUs: number): Quote {
    const rules = getRulesAt(this.#rules, atUs);
    const identity = identifyModel(catalogue, rules, request);
    const { provider, model, host, listed } = identity;
    const matchingRules = findMatchingRules(catalogue, rules, identity);
    const isProviderConfirmed = identity.isProviderConfirmed || matchingRules.some((rule) => rule.host);
    const rates = calculateRates(catalogue, rules, identity, normalizeTier(request.tier), atUs);
    return {
      provider,
      model,
      rates: rates.map((rate) => this.#internRate(rate)),
      unpricedReason: getUnpricedReason(
        identity,
        matchingRules.some((rule) => rule.kind === 'rate'),
      ),
      isProviderConfirmed,
      unknownHost: listed && !isProviderConfirmed && CLIENT_VENDORS.has(provider) ? host : undefined,
    };
  }

  #internRate(rate: Rate): Rate {
    const cachedRate = this.#rates.get(rate.id);
    if (!cachedRate) this.#rates.set(rate.id, rate);
    return cachedRate ?? rate;
  }
}

const getUnpricedReason = (identity: ModelIdentity, hasOwnRate: boolean): UnpricedReason =>
  identity.listed || hasOwnRate ? 'no-tier-rate' : 'unknown-model';

/**
 * A call is priced by the newest catalogue adopted before it started, and by an earlier or else a later catalogue
 * only if it would otherwise be unpriced. Adopting a catalogue therefore never changes or removes a price.
 */
export const createPriceBook = (
  catalogues: AdoptedCatalogue[],
  rules: PriceRule[],
  pools: readonly Pool[] = [],
): PriceBook => new CachedPriceBook(catalogues, rules, sortPools(pools));

export function priceCall(book: PriceBook, call: Call): PricedCall {
  const priced = priceByTokens(book, call);
  return book.pools.length === 0 ? priced : assignPool(book.pools, priced);
}

function priceByTokens(book: PriceBook, reportedCall: Call): PricedCall {
  const { usage, span, gateways } = reportedCall;
  const reportedPrice = book.price(reportedCall, usage, span.startUs);
  const routed = gateways && routeThroughGateway(book, reportedCall, reportedPrice);
  const price = routed?.price ?? reportedPrice;
  let call = routed?.call ?? reportedCall;
  if (!price.rate) return { call, price, gatewayExcess: 0n };
  if (price.unknownHost) call = { ...call, notes: withNote(call.notes, createUnknownHostNote(price.unknownHost)) };
  let gatewayExcess = 0n;
  for (const gateway of gateways ?? []) {
    const gatewayPrice = book.price(gateway, gateway.usage, span.startUs);
    if (gatewayPrice.rate && gatewayPrice.cost - price.cost > gatewayExcess)
      gatewayExcess = gatewayPrice.cost - price.cost;
  }
  return { call, price, gatewayExcess };
}

/** Returns the total cost of a call including gateway excess, or undefined if it is unpriced. */
export const getCallCost = ({ price, gatewayExcess }: PricedCall): Money | undefined =>
  price.rate ? price.cost + gatewayExcess : undefined;
