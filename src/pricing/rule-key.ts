import type { PriceRule } from './price-rules.js';

/** Identifies a rule by its target and start date. A rule replaces an earlier one with the same key. */
export function getRuleKey(rule: PriceRule): string {
  const target = rule.kind === 'alias' ? [rule.name] : [rule.provider, rule.model?.toLowerCase()];
  const range =
    rule.kind === 'rate'
      ? [rule.tier !== 'standard' && `tier=${rule.tier}`, rule.aboveTokens > 0 && `above=${rule.aboveTokens}`]
      : [];
  return [rule.kind, ...target, rule.host && `host=${rule.host}`, ...range, rule.from && `from=${rule.from}`]
    .filter((part) => typeof part === 'string')
    .map((part) => part.replace(/[%,]/g, encodeURIComponent))
    .join(',');
}
