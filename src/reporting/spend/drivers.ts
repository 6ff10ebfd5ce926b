import { BUCKETS, type Bucket } from '../../calls/usage.js';
import { type Money, sumMoney } from '../../common/money.js';
import type { UsageTotal } from '../../ledger/totals.js';
import type { Rate } from '../../pricing/types.js';

// Splits a change in cost by moving from the previous range to the later one, one factor at a time. Each driver is the
// difference between two consecutive steps, so the drivers sum exactly to the change.

export const DRIVER_KINDS = ['calls', 'tokensPerCall', 'modelMix', 'cache', 'price'] as const;
export type Drivers = Record<(typeof DRIVER_KINDS)[number], Money>;

/** Steps are computed with this much extra precision, so that a factor that did not change gets exactly 0. */
const PRECISION = 10n ** 18n;

/** The same tokens are in one or another bucket of a group, depending only on caching. */
const CACHE_GROUPS: Bucket[][] = [
  ['input', 'cacheRead', 'cacheWrite5m', 'cacheWrite1h'],
  ['audioInput', 'audioCacheRead'],
];
const BUCKET_GROUPS = [
  ...CACHE_GROUPS,
  ...BUCKETS.filter((bucket) => !CACHE_GROUPS.flat().includes(bucket)).map((bucket) => [bucket]),
];

/** The priced calls of one model in one range. */
class ModelUsage {
  readonly calls: bigint;
  readonly cost: Money;

  constructor(
    private readonly totals: readonly UsageTotal[],
    private readonly rates: ReadonlyMap<string, Rate>,
  ) {
    this.calls = sumMoney(totals.map((total) => BigInt(total.calls)));
    this.cost = sumMoney(totals.map((total) => total.cost + total.gatewayExcess));
  }

  getQuantity(buckets: readonly Bucket[]): bigint {
    return sumMoney(this.totals.flatMap((total) => buckets.map((bucket) => BigInt(total[bucket]))));
  }

  getCost(buckets: readonly Bucket[]): Money {
    return sumMoney(
      this.totals.flatMap((total) =>
        buckets.map((bucket) => BigInt(total[bucket]) * (this.#findPrice(total, bucket) ?? 0n)),
      ),
    );
  }

  /** The scaled cost of `quantity` at the average price of `buckets`. Undefined if none of them was used. */
  reprice(buckets: readonly Bucket[], quantity: bigint): bigint | undefined {
    const used = this.getQuantity(buckets);
    return used === 0n ? undefined : (this.getCost(buckets) * quantity * PRECISION) / used;
  }

  /** The scaled cost of `quantity` at the rate that most calls had, for a bucket that none of them used. */
  quote(bucket: Bucket, quantity: bigint): bigint | undefined {
    const commonest = this.totals.reduce((best, total) => (total.calls > best.calls ? total : best));
    const price = this.#findPrice(commonest, bucket);
    return price === undefined ? undefined : price * quantity * PRECISION;
  }

  #findPrice({ rateId }: UsageTotal, bucket: Bucket): Money | undefined {
    return this.rates.get(rateId)?.contracted[bucket];
  }
}

function groupByModel(totals: readonly UsageTotal[], rates: ReadonlyMap<string, Rate>): Map<string, ModelUsage> {
  const priced = totals.filter((total) => total.rateId !== '' && total.calls > 0);
  const groups = Map.groupBy(priced, ({ provider, model }) => `${provider}\0${model}`);
  return new Map(groups.entries().map(([key, group]) => [key, new ModelUsage(group, rates)]));
}

/** The scaled cost of one model's later calls, as more and more of their own properties replace the previous ones. */
type ModelSteps = Record<'withMix' | 'withTokens' | 'withCache', bigint>;

function calculateSteps(before: ModelUsage, after: ModelUsage): ModelSteps {
  // Prices per request and gateway excesses depend on no bucket.
  const fixedCost = ((before.cost - before.getCost(BUCKETS)) * after.calls * PRECISION) / before.calls;
  const repriceBucket = (bucket: Bucket): bigint => {
    const quantity = after.getQuantity([bucket]);
    return before.reprice([bucket], quantity) ?? before.quote(bucket, quantity) ?? after.getCost([bucket]) * PRECISION;
  };
  const repriceGroup = (buckets: Bucket[]): bigint =>
    before.reprice(buckets, after.getQuantity(buckets)) ?? sumMoney(buckets.map(repriceBucket));
  return {
    withMix: (before.cost * after.calls * PRECISION) / before.calls,
    withTokens: fixedCost + sumMoney(BUCKET_GROUPS.map(repriceGroup)),
    withCache: fixedCost + sumMoney(BUCKETS.map(repriceBucket)),
  };
}

const sumCalls = (models: readonly ModelUsage[]): bigint => sumMoney(models.map((model) => model.calls));
const sumCosts = (models: readonly ModelUsage[]): Money => sumMoney(models.map((model) => model.cost));
const sumTokens = (models: readonly ModelUsage[]): bigint =>
  sumMoney(models.map((model) => model.getQuantity(BUCKETS)));

/** New models have no previous price or cache use. Their call size is compared with that of the models they replace. */
function calculateNewModelSteps(added: readonly ModelUsage[], removed: readonly ModelUsage[]): ModelSteps {
  const cost = sumCosts(added) * PRECISION;
  const divisor = sumCalls(removed) * sumTokens(added);
  const withMix = divisor === 0n ? cost : (cost * sumTokens(removed) * sumCalls(added)) / divisor;
  return { withMix, withTokens: cost, withCache: cost };
}

/** `previous` and `later` have one total for each rate. Unpriced calls have no cost, and are ignored. */
export function calculateDrivers(
  previous: readonly UsageTotal[],
  later: readonly UsageTotal[],
  rates: ReadonlyMap<string, Rate>,
): Drivers {
  const [before, after] = [groupByModel(previous, rates), groupByModel(later, rates)];
  const [beforeModels, afterModels] = [[...before.values()], [...after.values()]];
  const [start, end] = [sumCosts(beforeModels), sumCosts(afterModels)];
  if (before.size === 0) return { calls: end, tokensPerCall: 0n, modelMix: 0n, cache: 0n, price: 0n };

  const listMissing = (models: typeof before, others: typeof before) =>
    [...models].flatMap(([key, model]) => (others.has(key) ? [] : [model]));
  const steps = [...after].flatMap(([key, model]) => {
    const previousModel = before.get(key);
    return previousModel ? [calculateSteps(previousModel, model)] : [];
  });
  steps.push(calculateNewModelSteps(listMissing(after, before), listMissing(before, after)));

  const round = (scaled: bigint): Money => (scaled + PRECISION / 2n) / PRECISION;
  const sumStep = (name: keyof ModelSteps): Money => round(sumMoney(steps.map((step) => step[name])));
  const withCalls = round((start * sumCalls(afterModels) * PRECISION) / sumCalls(beforeModels));
  const [withMix, withTokens, withCache] = [sumStep('withMix'), sumStep('withTokens'), sumStep('withCache')];
  return {
    calls: withCalls - start,
    modelMix: withMix - withCalls,
    tokensPerCall: withTokens - withMix,
    cache: withCache - withTokens,
    price: end - withCache,
  };
}
