import { type Bucket, INPUT_BUCKETS } from '../../calls/usage.js';
import { compareText } from '../../common/compare.js';
import { apportionMoney, minMoney, sumMoney } from '../../common/money.js';
import { isSearchBucket } from './granularity.js';

/** Tokens of one type that a provider or the ledger counted. `day` is null in a lump sum. */
export interface BucketCount {
  day: string | null;
  model: string | undefined;
  bucket: Bucket;
  /** The API key, or else the project. */
  owner?: string | undefined;
  quantity: bigint;
}

/**
 * Dropped cache counts move tokens between buckets but leave these groups' totals unchanged. Untraced calls increase
 * them.
 */
const getBucketGroup = (bucket: Bucket): string =>
  isSearchBucket(bucket) ? bucket : (INPUT_BUCKETS as readonly Bucket[]).includes(bucket) ? 'input' : 'output';

export interface UsageMeasure {
  dimension: string;
  owner?: string | undefined;
  size: bigint;
}

export const toUsageMeasure = ({ day, model, bucket, owner, quantity }: BucketCount): UsageMeasure => ({
  dimension: JSON.stringify([day, model, getBucketGroup(bucket)]),
  owner,
  size: quantity,
});

function sumByDimension(measures: readonly UsageMeasure[]): Map<string, bigint> {
  const totals = new Map<string, bigint>();
  for (const { dimension, size } of measures) totals.set(dimension, (totals.get(dimension) ?? 0n) + size);
  return totals;
}

const clampToZero = (value: bigint): bigint => (value > 0n ? value : 0n);

/** A key is reported as untraced only if this share of its usage is missing from the spans, per day and model. */
const MIN_MISSING_PERCENT = 95n;
/** The reported keys must also explain this share of the missing usage on the days and models that they use. */
const MIN_EXPLAINED_PERCENT = 80n;

const MAX_ITERATIONS = 1000;

interface OwnerUsage {
  name: string;
  sizes: [dimension: string, size: bigint][];
  total: bigint;
}
type MissingUsage = ReadonlyMap<string, bigint>;

const isMostlyMissing = ({ sizes, total }: OwnerUsage, missing: MissingUsage): boolean =>
  total > 0n &&
  sumMoney(sizes.map(([dimension, size]) => minMoney(size, missing.get(dimension) ?? 0n))) * 100n >=
    total * MIN_MISSING_PERCENT;

/** Subtracts each owner's usage from `missing` in order, skipping owners whose usage is no longer mostly missing. */
function selectGreedily(owners: readonly OwnerUsage[], missing: MissingUsage) {
  const remaining = new Map(missing);
  const selected = owners.filter((owner) => {
    if (!isMostlyMissing(owner, remaining)) return false;
    for (const [dimension, size] of owner.sizes)
      remaining.set(dimension, clampToZero((remaining.get(dimension) ?? 0n) - size));
    return true;
  });
  return { selected, remaining };
}

/** Sorts owners by their weight in [0, 1] in a bounded least-squares fit to `missing`, solved by coordinate descent. */
function rankByLeastSquares(owners: readonly OwnerUsage[], missing: MissingUsage): OwnerUsage[] {
  const residuals = new Map([...missing].map(([dimension, size]) => [dimension, { value: Number(size) }]));
  const terms = owners.map((owner) => {
    const parts = owner.sizes.map(([dimension, size]) => ({
      residual: residuals.get(dimension) ?? { value: 0 },
      size: Number(size),
    }));
    return { owner, parts, weight: 0, norm: parts.reduce((total, { size }) => total + size * size, 0) };
  });
  for (let iteration = 0, hasChanged = true; hasChanged && iteration < MAX_ITERATIONS; iteration++) {
    hasChanged = false;
    for (const term of terms) {
      const gradient = term.parts.reduce((total, { residual, size }) => total + residual.value * size, 0);
      const step = Math.min(1, Math.max(0, term.weight + gradient / term.norm)) - term.weight;
      for (const { residual, size } of term.parts) residual.value -= step * size;
      term.weight += step;
      hasChanged ||= Math.abs(step) > 1e-5;
    }
  }
  return terms.sort((a, b) => b.weight - a.weight).map(({ owner }) => owner);
}

/**
 * Spans carry no API key, so an untraced key is inferred: without its usage, the provider's counts match the spans'.
 */
export function findUntracedOwners(provider: readonly UsageMeasure[], ledger: readonly UsageMeasure[]): Set<string> {
  const traced = sumByDimension(ledger);
  const missing = new Map(
    [...sumByDimension(provider)].map(([dimension, size]) => [
      dimension,
      clampToZero(size - (traced.get(dimension) ?? 0n)),
    ]),
  );
  const candidates = [...Map.groupBy(provider, (measure) => measure.owner)]
    .flatMap(([name, measures]): OwnerUsage[] => {
      const sizes = [...sumByDimension(measures)].filter(([, size]) => size > 0n);
      return name === undefined ? [] : [{ name, sizes, total: sumMoney(sizes.map(([, size]) => size)) }];
    })
    .filter((owner) => isMostlyMissing(owner, missing))
    .sort((a, b) => Number(b.total - a.total) || compareText(a.name, b.name));

  // Least squares needs more days and models than keys. With fewer, selecting the largest keys first is more accurate.
  const sizeSelection = selectGreedily(candidates, missing);
  const leastSquaresSelection = selectGreedily(rankByLeastSquares(candidates, missing), missing);
  const { selected, remaining } =
    sumMoney(leastSquaresSelection.remaining.values()) < sumMoney(sizeSelection.remaining.values())
      ? leastSquaresSelection
      : sizeSelection;
  const explainsMissingUsage = ({ sizes }: OwnerUsage) => {
    const sumOwnerDimensions = (sizesByDimension: MissingUsage) =>
      sumMoney(sizes.map(([dimension]) => sizesByDimension.get(dimension) ?? 0n));
    return (
      (sumOwnerDimensions(missing) - sumOwnerDimensions(remaining)) * 100n >=
      sumOwnerDimensions(missing) * MIN_EXPLAINED_PERCENT
    );
  };
  return new Set(selected.filter(explainsMissingUsage).map(({ name }) => name));
}

const sumQuantities = (counts: readonly BucketCount[]): bigint => sumMoney(counts.map(({ quantity }) => quantity));

/** Divides `excess` among the groups with a positive total, in proportion to those totals. */
function distributeExcess<Key>(excess: bigint, counts: readonly BucketCount[], getKey: (count: BucketCount) => Key) {
  const groups = [...Map.groupBy(counts, getKey).values()].filter((group) => sumQuantities(group) > 0n);
  const parts = apportionMoney(excess, groups.map(sumQuantities));
  return groups.map((group, index) => ({ group, part: parts[index] as bigint })).filter(({ part }) => part > 0n);
}

/**
 * Returns the tokens that the provider counted beyond the spans' total. Nets the whole month, because calls cross
 * midnight.
 */
export function calculateExcessCounts(provider: readonly BucketCount[], ledger: readonly BucketCount[]): BucketCount[] {
  const signedCounts = provider.concat(ledger.map((count) => ({ ...count, quantity: -count.quantity })));
  return [...Map.groupBy(signedCounts, ({ model, bucket }) => `${getBucketGroup(bucket)} ${model}`).values()]
    .filter((counts) => sumQuantities(counts) > 0n)
    .flatMap((counts) => distributeExcess(sumQuantities(counts), counts, ({ day }) => day))
    .flatMap(({ group, part }) => distributeExcess(part, group, ({ bucket }) => bucket))
    .map(({ group, part }) => ({ ...group[0], owner: undefined, quantity: part }));
}
