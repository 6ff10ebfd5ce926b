import type { Usd } from '../common/money.js';
import { type Day, toDay } from '../common/time.js';
import { addRateId } from './rates.js';
import type { PricedCall, Rate } from './types.js';
import { UNITS } from './units.js';

/** A fixed cost, shared by the calls that match all of `host`, `provider`, `model` and `service` that are set. */
export interface Pool {
  name: string;
  host?: string | undefined;
  provider?: string | undefined;
  model?: string | undefined;
  service?: string | undefined;
  from: Day;
  /** The first day on which it no longer applies. */
  until?: Day | undefined;
  monthlyUsd?: Usd | undefined;
  /** Paid in advance, and amortised from `from` to `until`. */
  prepaidUsd?: Usd | undefined;
  /** Text that identifies its bill lines. With no stated amount, their total is the pool's cost. */
  billMatch?: string | undefined;
  /** Tokens per month. */
  capacityTokens?: number | undefined;
  divideBy: 'list-value' | 'tokens';
  unusedPaidBy: 'users' | 'operator';
}

/** A pooled call has its own rate, so daily totals and holds carry the pool without another key column. */
const POOL_SOURCE_PATTERN = /^pool ([\w.-]+)/;
export const POOL_SOURCE_PREFIX = 'pool ';

export const getPoolName = (rate: Rate | undefined): string | undefined =>
  POOL_SOURCE_PATTERN.exec(rate?.source ?? '')?.[1];

const ZERO_PRICES = Object.fromEntries(UNITS.map((unit) => [unit, 0n]));
const poolRates = new WeakMap<Pool, Map<string, Rate>>();

/** A model with no price gets a zero rate with no list prices, because the pool pays for its calls. */
function getPoolRate(pool: Pool, { provider, model, rate }: PricedCall['price']): Rate {
  const ratesByKey = poolRates.getOrInsertComputed(pool, () => new Map());
  return ratesByKey.getOrInsertComputed(rate?.id ?? `${provider}\0${model}`, () => {
    const source = POOL_SOURCE_PREFIX + pool.name;
    if (!rate) {
      return addRateId({
        provider,
        model,
        tier: 'standard',
        aboveTokens: 0,
        source,
        list: {},
        contracted: ZERO_PRICES,
      });
    }
    const { id: _, ...fields } = rate;
    return addRateId({ ...fields, source: `${source}, ${rate.source}` });
  });
}

function matchesPool(pool: Pool, { call, price }: PricedCall): boolean {
  const day = toDay(call.span.startUs);
  const models = [price.model, call.requestModel, call.responseModel];

  return (
    day >= pool.from &&
    (pool.until === undefined || day < pool.until) &&
    (pool.host === undefined || call.host?.toLowerCase() === pool.host) &&
    (pool.provider === undefined || pool.provider === price.provider) &&
    (pool.model === undefined || models.some((model) => model?.toLowerCase() === pool.model)) &&
    (pool.service === undefined || pool.service === call.span.service)
  );
}

const getSpecificity = ({ host, service, model, provider }: Pool): number =>
  (host ? 8 : 0) + (service ? 4 : 0) + (model ? 2 : 0) + (provider ? 1 : 0);

/** Orders pools for `assignPool`: by host, then service, model and provider, and then by name. */
export const sortPools = (pools: readonly Pool[]): Pool[] =>
  pools.toSorted((a, b) => getSpecificity(b) - getSpecificity(a) || (a.name < b.name ? -1 : 1));

/** Gives the call the rate of the first pool that it matches. Its cost is unchanged, so that cases work as usual. */
export function assignPool(pools: readonly Pool[], priced: PricedCall): PricedCall {
  const pool = pools.find((candidate) => matchesPool(candidate, priced));
  if (!pool || !priced.call.usage) return priced;
  const { price } = priced;
  const { provider, model } = price;
  return { ...priced, price: { provider, model, rate: getPoolRate(pool, price), cost: price.rate ? price.cost : 0n } };
}
