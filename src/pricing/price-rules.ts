import type { Usd } from '../common/money.js';
import type { Day } from '../common/time.js';
import type { Unit } from './types.js';

/** Active from the start of `from` (inclusive) to the start of `until` (exclusive), UTC. */
interface RuleScope {
  /** Limits the rule to calls to this host. */
  host?: string | undefined;
  from?: Day | undefined;
  until?: Day | undefined;
}

/** The operator's contracted prices for a model. Omitted units keep the catalogue's price. */
export interface RateRule extends RuleScope {
  kind: 'rate';
  provider: string;
  model: string;
  tier: string;
  aboveTokens: number;
  /** Dollars for a million tokens, or for a thousand searches or requests. */
  prices: Partial<Record<Unit, Usd>>;
}

/**
 * A percentage off the catalogue's prices for a provider or one of its models. A negative percentage is a surcharge.
 */
export interface DiscountRule extends RuleScope {
  kind: 'discount';
  provider: string;
  model?: string | undefined;
  percent: string;
}

/** Calls to `name`, at `host` if one is given, are calls to `model`, billed by `provider`. `*` is any name. */
export interface AliasRule extends RuleScope {
  kind: 'alias';
  name: string;
  provider?: string | undefined;
  model?: string | undefined;
}

export type PriceRule = RateRule | DiscountRule | AliasRule;
