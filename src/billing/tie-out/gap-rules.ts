import type { Usd } from '../../common/money.js';
import type { Period } from '../../common/time.js';
import type { ChargeItem } from '../../ledger/shares.js';

/** Who pays a gap: the operator, principals in proportion to their spend, or whoever caused each part of it. */
export const GAP_RULES = ['operator', 'spend', 'cause'] as const;
export type GapRule = (typeof GAP_RULES)[number];

/** An empty `provider` applies to every provider that has no rule of its own. */
export interface ProviderGapRule {
  provider: string;
  rule: GapRule;
  /** The bill is complete, although it omits days that have calls. */
  complete: boolean;
}

/** Returns undefined if the provider's bill was never settled. */
export const findGapRule = (rules: readonly ProviderGapRule[], provider: string): ProviderGapRule | undefined =>
  rules.find((rule) => rule.provider === provider) ?? rules.find((rule) => rule.provider === '');

/** Applies a request to one provider's rule, or to all rules. A field that it omits keeps its value. */
export function updateGapRules(
  rules: readonly ProviderGapRule[],
  { provider, rule, complete }: { [Field in keyof ProviderGapRule]?: ProviderGapRule[Field] | undefined },
): ProviderGapRule[] {
  const key = provider ?? '';
  const current = { rule: 'operator' as const, complete: false, ...findGapRule(rules, key), provider: key };
  return [current, ...rules.filter((other) => other.provider !== key)].map((entry) =>
    (provider ?? entry.provider) === entry.provider
      ? { ...entry, rule: rule ?? entry.rule, complete: complete ?? entry.complete }
      : entry,
  );
}

/** What one settlement booked, and the bill totals that it used. Its JSON is hashed into the transaction. */
export interface GapPosting {
  transaction: string;
  period: Period;
  bookedIn: Period;
  /** Release 0.1.0 stored one rule for all providers, and shares with no `item`, which are all gap shares. */
  rule?: GapRule;
  actor: string;
  bills: { provider: string; rule?: GapRule | undefined; providerUsd: Usd; callsUsd: Usd }[];
  shares: { provider: string; principal: string; item?: ChargeItem; usd: Usd }[];
}
