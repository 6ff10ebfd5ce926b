import type { PriceRule } from './price-rules.js';
import { getRuleKey } from './rule-key.js';

export const getTargetKey = (rule: PriceRule): string => getRuleKey({ ...rule, from: undefined });

/** Whether `other` applies in place of `rule` on some of its days: it has the same target and starts later. */
export function isOverriddenBy(rule: PriceRule, other: PriceRule): boolean {
  if (other.from === undefined || other.from <= (rule.from ?? '') || (rule.until && rule.until <= other.from))
    return false;
  if (getTargetKey(rule) !== getTargetKey(other)) return false;
  return rule.kind !== 'rate' || other.kind !== 'rate' || Object.keys(rule.prices).some((unit) => unit in other.prices);
}

/** Adds the prices that `rule` omits from the rate that it replaces, so that setting one price erases no other. */
export function keepOmittedPrices(rule: PriceRule, activeRules: readonly PriceRule[]): PriceRule {
  const replacedRule = activeRules.find((other) => getRuleKey(other) === getRuleKey(rule));
  if (rule.kind !== 'rate' || replacedRule?.kind !== 'rate') return rule;
  return { ...rule, prices: { ...replacedRule.prices, ...rule.prices } };
}
