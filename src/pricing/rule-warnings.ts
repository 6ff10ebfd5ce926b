import { getStartOfDayUs } from '../common/time.js';
import type { PriceRule } from './price-rules.js';
import { getRuleKey } from './rule-key.js';
import type { PriceBook } from './types.js';

/**
 * Warns about rules that match nothing, since a misspelled name is otherwise valid. `book` must already include
 * `rules`.
 */
export function getRuleWarnings(book: PriceBook, rules: PriceRule[], nowUs: number): string[] {
  const listedProviders = new Set(book.listProviders(nowUs));
  const resolveProvider = (spelling: string) => book.getRates(spelling, '', nowUs).provider;
  const aliasedProviders = new Set(
    rules.flatMap((rule) => (rule.kind === 'alias' && rule.provider ? resolveProvider(rule.provider) : [])),
  );

  function findProblem(rule: PriceRule): string | undefined {
    const atUs = rule.from ? getStartOfDayUs(rule.from) : rule.until ? getStartOfDayUs(rule.until) - 1 : nowUs;
    if (rule.kind === 'alias') {
      const target = rule.model && book.getRates(rule.provider, rule.model, atUs, rule.host);
      return target && target.rates.length === 0
        ? `"${rule.model}" has no rate, so these calls stay unpriced.`
        : undefined;
    }
    const provider = resolveProvider(rule.provider);
    if (rule.kind === 'rate') {
      const defaultProvider = book.getRates(undefined, rule.model, atUs).provider;
      return listedProviders.has(provider) || aliasedProviders.has(provider) || !listedProviders.has(defaultProvider)
        ? undefined
        : `it applies only to calls billed by "${rule.provider}". Others are priced at ${defaultProvider}, unless an alias says otherwise.`;
    }
    if (!listedProviders.has(provider))
      return `the catalogue has no provider "${rule.provider}", so it discounts nothing.`;
    const target = rule.model && book.getRates(provider, rule.model, atUs);
    return target && (target.provider !== provider || target.rates.length === 0)
      ? `the catalogue has no price for "${rule.model}" at ${provider}, so it discounts nothing.`
      : undefined;
  }

  return rules.flatMap((rule) => {
    const warning = findProblem(rule);
    return warning ? `${getRuleKey(rule)}: ${warning}` : [];
  });
}
