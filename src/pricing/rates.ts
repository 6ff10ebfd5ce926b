import { createHash } from 'node:crypto';
import { type Money, parseUsd } from '../common/money.js';
import { getQuoteQuantity } from '../common/price-units.js';
import type { Catalogue } from './catalogue.js';
import { getListPrices, getQuotesAt, getTierThresholds, getUnitFallbacks } from './list-prices.js';
import { type ModelIdentity, rankRuleMatch } from './model-identity.js';
import type { DiscountRule, PriceRule, RateRule } from './price-rules.js';
import { findUplift } from './supplements.js';
import type { Rate, UnitPrices } from './types.js';
import { UNITS } from './units.js';

const HUNDRED_PERCENT = parseUsd('100');

const applyDiscount = (price: Money, discount: DiscountRule | undefined): Money =>
  discount ? (price * (HUNDRED_PERCENT - parseUsd(discount.percent))) / HUNDRED_PERCENT : price;

export function addRateId(rate: Omit<Rate, 'id'>): Rate {
  // Ids are stored, so a unit that was added after the first release enters the hash only where it has a price.
  const units = UNITS.filter((unit) => unit !== 'cacheWrite12h' || rate.list[unit] !== undefined);
  const prices = units.map((unit) => `${rate.list[unit] ?? ''}/${rate.contracted[unit] ?? ''}`);
  const text = JSON.stringify([rate.provider, rate.model, rate.tier, rate.aboveTokens, rate.source, prices]);
  return { id: createHash('sha256').update(text).digest('hex').slice(0, 16), ...rate };
}

/** Returns the rules that match the model, most specific first. The sort is stable. */
export function findMatchingRules(
  catalogue: Catalogue,
  rules: PriceRule[],
  identity: ModelIdentity,
): (RateRule | DiscountRule)[] {
  return rules
    .filter((rule) => rule.kind !== 'alias')
    .map((rule) => ({ rule, rank: rankRuleMatch(catalogue, rule, identity) }))
    .filter(({ rank }) => rank > 0)
    .sort((a, b) => b.rank - a.rank)
    .map(({ rule }) => rule);
}

/**
 * Returns a model's rates for one tier, one per prompt-size range, sorted by descending `aboveTokens`. `rules` must be
 * those active at `atUs`, sorted by descending `from`.
 */
export function calculateRates(
  catalogue: Catalogue,
  rules: PriceRule[],
  identity: ModelIdentity,
  tier: string,
  atUs: number,
) {
  const matchingRules = findMatchingRules(catalogue, rules, identity);
  const rateRules = matchingRules.filter((rule) => rule.kind === 'rate').filter((rule) => rule.tier === tier);
  const discount = matchingRules.find((rule) => rule.kind === 'discount');
  const uplift = findUplift(identity);
  const quotes = getQuotesAt(identity, tier, atUs);
  const listThresholds = quotes ? [0, ...getTierThresholds(quotes)] : [];
  const thresholds = new Set([...listThresholds, ...rateRules.map((rule) => rule.aboveTokens)]);

  const createRate = (aboveTokens: number): Rate => {
    const list = quotes ? getListPrices(identity, quotes, aboveTokens) : {};
    const listFrom = Math.max(0, ...listThresholds.filter((threshold) => threshold <= aboveTokens));
    const applicableRules = rateRules
      .filter((rule) => rule.aboveTokens <= aboveTokens)
      .sort((a, b) => b.aboveTokens - a.aboveTokens);
    const contracted: UnitPrices = {};
    const sources = new Set<string>();

    for (const unit of UNITS) {
      const listPrice = list[unit];
      // An operator price for short prompts does not replace the catalogue's long-context price.
      const rule = applicableRules.find(
        (candidate) => candidate.prices[unit] && (candidate.aboveTokens >= listFrom || listPrice === undefined),
      );
      const contractedPrice = rule?.prices[unit];
      if (listPrice !== undefined) sources.add(`catalogue ${catalogue.version}`);
      if (contractedPrice !== undefined) {
        contracted[unit] = parseUsd(contractedPrice) / getQuoteQuantity(unit);
        list[unit] ??= contracted[unit];
        sources.add(`operator's rate${rule?.host ? ` at ${rule.host}` : ''}${rule?.from ? ` from ${rule.from}` : ''}`);
      } else if (listPrice !== undefined) {
        contracted[unit] = applyDiscount(listPrice, discount);
        if (uplift) sources.add(`${uplift.percent}% regional uplift`);
        if (discount) sources.add(`${discount.percent}% discount`);
      }
    }
    for (const [unit, fallbackUnit] of getUnitFallbacks(identity, list)) {
      const [listPrice, contractedPrice] = [list[fallbackUnit], contracted[fallbackUnit]];
      if (list[unit] !== undefined || listPrice === undefined || contractedPrice === undefined) continue;
      list[unit] = listPrice;
      contracted[unit] = contractedPrice;
    }
    const { provider, model } = identity;
    return addRateId({ provider, model, tier, aboveTokens, source: [...sources].join(', '), list, contracted });
  };

  return [...thresholds].sort((a, b) => b - a).map(createRate);
}
