import type { Call } from '../calls/types.js';
import type { Bucket, Usage } from '../calls/usage.js';
import type { Money } from '../common/money.js';
import type { ModelRequest } from '../dialects/dialect.js';
import type { Pool } from './pools.js';

/** A priced unit: a usage bucket, or `request`, of which every call uses one. */
export type Unit = Bucket | 'request';

/** Whole picodollars for one token, tool use or request. */
export type UnitPrices = Partial<Record<Unit, Money>>;

/** The prices that applied to a call, after its date, tier and prompt size have been taken into account. */
export interface Rate {
  /** A short hash of the other fields: equal rates have equal ids. */
  id: string;
  /** The billing provider. */
  provider: string;
  model: string;
  tier: string;
  /** The prompt size above which these long-context prices apply, or 0. */
  aboveTokens: number;
  /** A display string: the catalogue version, the operator's rate or discount, or several of these. */
  source: string;
  list: UnitPrices;
  contracted: UnitPrices;
}

export type UnpricedReason = 'no-usage' | 'unknown-model' | 'no-tier-rate' | 'no-unit-rate';

export interface ProviderEvidence {
  /** A rule, a known host or the format of the model's id determines the provider. */
  isProviderConfirmed?: boolean;
  /** The call's host, if it is unknown and the provider is only assumed from the model's name. */
  unknownHost?: string | undefined;
}

/** `provider` and `model` identify the biller and the model as far as they are known. */
export type Price = { provider: string; model: string } & (
  | ({ rate: Rate; cost: Money } & ProviderEvidence)
  | { rate: undefined; unpriced: UnpricedReason }
);

/** The catalogues combined with the operator's rules. Results depend only on the arguments. */
export interface PriceBook {
  /** In order of precedence. */
  readonly pools: readonly Pool[];
  price(request: ModelRequest & Pick<Call, 'requestCount'>, usage: Usage | undefined, startUs: number): Price;
  /** Returns a model's active rates, one per tier and prompt-size range. Accepts any name that a span could use. */
  getRates(provider: string | undefined, model: string, atUs: number, host?: string): ModelRates;
  /** Lists the providers of the active catalogue. */
  listProviders(atUs: number): string[];
  /** Lists every model in the active catalogue or an operator rate. */
  listModels(atUs: number): { provider: string; model: string }[];
}

export interface ModelRates {
  provider: string;
  model: string;
  /** Empty if the model is unknown or has no price. */
  rates: Rate[];
}

export interface PricedCall {
  call: Call;
  price: Price;
  /**
   * The amount by which a gateway's reported cost exceeds the client's. It is part of the call's cost and is
   * quarantined.
   */
  gatewayExcess: Money;
}
