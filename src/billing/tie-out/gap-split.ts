import type { Bucket } from '../../calls/usage.js';
import { compareText } from '../../common/compare.js';
import { apportionMoney, type Money, sumMoney } from '../../common/money.js';
import type { Day } from '../../common/time.js';
import type { BillLine } from '../bills/types.js';
import { sumAmounts } from '../settlement/charges.js';
import {
  type Coordinates,
  createCoordinatesResolver,
  isSearchBucket,
  type LineDimensions,
  toCoordinatesKey,
} from './granularity.js';
import {
  createUsagePricer,
  type DailyRateUsage,
  type LedgerCell,
  toLedgerCells,
  type UsagePricer,
} from './ledger-usage.js';
import { type BucketCount, calculateExcessCounts, findUntracedOwners, toUsageMeasure } from './untraced-usage.js';

/** Maps each kind of difference to the part of the gap that includes it. */
export const GAP_PART_BY_KIND = {
  rate: 'rate',
  unpriced: 'rate',
  pool: 'rate',
  counts: 'quantity',
  'untraced-key': 'untraced',
  'untraced-usage': 'untraced',
  'other-charges': 'untraced',
  'no-counts': 'unsplit',
  unmatched: 'unsplit',
  'uncovered-days': 'unsplit',
} as const;
export type DifferenceKind = keyof typeof GAP_PART_BY_KIND;

export interface Difference {
  kind: DifferenceKind;
  amount: Money;
  /** For `untraced-key`. */
  owner?: string | undefined;
  /** For `rate`: what the same usage costs at the ledger's rates. */
  basis?: Money;
}

/** The bill and the ledger at the same coordinates. `differences` sum to `provider - ledger`. */
export interface ComparisonRow extends Coordinates {
  provider: Money;
  ledger: Money;
  providerQuantity: bigint | undefined;
  ledgerQuantity: bigint;
  differences: Difference[];
}

/** One provider's bill lines and ledger usage for one period. */
export interface ComparisonInput {
  costs: readonly BillLine[];
  usage: readonly BillLine[];
  /** The days that cost reports cover. */
  covered: ReadonlySet<Day>;
  ledger: readonly DailyRateUsage[];
}

type CoordinatesResolver = (dimensions: LineDimensions) => Coordinates;
type LocatedBucketCount = BucketCount & { coordinates: Coordinates };

const getOwner = ({ key, project }: BillLine): string | undefined =>
  key !== undefined ? `key ${key}` : project && `project ${project}`;

const sumQuantities = (rows: readonly { quantity: bigint }[]): bigint => sumMoney(rows.map((row) => row.quantity));
const toModelDayKey = ({ day, model }: LineDimensions): string => `${day} ${model}`;

/**
 * Returns the provider's token counts. For each model and day they come from a usage report, or else from the cost
 * lines if every line has a quantity or a list amount; never from both.
 */
function collectProviderCounts(
  { costs, usage, ledger }: ComparisonInput,
  resolveCoordinates: CoordinatesResolver,
  pricer: UsagePricer,
) {
  const toTokenCount = (line: BillLine, quantity: bigint): LocatedBucketCount => {
    const coordinates = resolveCoordinates(line);
    const day = coordinates.day && line.day;
    return { day, model: line.model, bucket: line.bucket as Bucket, owner: getOwner(line), quantity, coordinates };
  };
  const inferQuantity = ({ bucket, quantity, listAmount, day, model, tier }: BillLine): bigint | undefined => {
    if (!bucket) return undefined;
    const price = pricer.findListPrice({ day, model, bucket }, tier);
    return quantity ?? (listAmount !== undefined && price ? listAmount / price : undefined);
  };
  const toScopeKey = (dimensions: LineDimensions) =>
    `${resolveCoordinates(dimensions).day && dimensions.day} ${dimensions.model}`;
  const hasModel = (line: BillLine) => line.model !== undefined;
  const usageByScope = Map.groupBy(
    usage.filter((line) => hasModel(line) && line.bucket),
    toScopeKey,
  );
  const usageDays = new Set(usage.map(toModelDayKey));
  // A lump sum can be explained only by a usage report that has all of its days.
  for (const { day, model } of ledger) {
    if (!usageDays.has(toModelDayKey({ day, model, bucket: undefined }))) {
      usageByScope.delete(toScopeKey({ day, model, bucket: undefined }));
    }
  }

  const counts = new Map(
    [...usageByScope].map(([scopeKey, lines]) => [
      scopeKey,
      lines.map((line) => toTokenCount(line, line.quantity ?? 0n)),
    ]),
  );
  for (const [scopeKey, lines] of Map.groupBy(
    costs.filter((line) => hasModel(line) && (line.amount || line.quantity)),
    toScopeKey,
  )) {
    const quantities = lines.map(inferQuantity);
    if (counts.has(scopeKey) || quantities.includes(undefined)) continue;
    counts.set(
      scopeKey,
      lines.map((line, index) => toTokenCount(line, quantities[index] as bigint)),
    );
  }
  return {
    counts: [...counts.values()].flat(),
    isCounted: (dimensions: LineDimensions) => counts.has(toScopeKey(dimensions)),
  };
}

interface ComparisonGroup {
  coordinates: Coordinates;
  /** Cost lines, excluding those of untraced keys. */
  costs: BillLine[];
  cells: LedgerCell[];
  /** The token counts for `costs`. `untraced` holds those that no span accounts for. */
  counts: LocatedBucketCount[];
  untraced: BucketCount[];
}

/**
 * Values untraced tokens at the provider's prices and a count difference at the ledger's. The remainder is a rate
 * difference.
 */
function splitByTokenCounts(
  { costs, cells, counts, untraced }: ComparisonGroup,
  { calculateValue }: UsagePricer,
): Difference[] {
  const [charged, ledger] = [sumAmounts(costs), sumAmounts(cells)];
  if (charged !== 0n && sumQuantities(counts) === 0n) return [{ kind: 'no-counts', amount: charged - ledger }];
  const calculateTotalValue = (subset: readonly BucketCount[]) => sumMoney(subset.map(calculateValue));
  const calculateWeight = calculateTotalValue(counts) > 0n ? calculateTotalValue : sumQuantities;
  const owners = [...Map.groupBy(untraced, (count) => count.owner)];
  const weights = owners.map(([, subset]) => calculateWeight(subset));
  const shares =
    calculateWeight(counts) > 0n
      ? apportionMoney(charged, [...weights, calculateWeight(counts) - sumMoney(weights)])
      : [];
  const untracedDifferences = owners.map(([owner], index): Difference => {
    return { kind: owner ? 'untraced-key' : 'untraced-usage', owner, amount: shares[index] ?? 0n };
  });

  const basis = calculateTotalValue(counts) - calculateTotalValue(untraced) + sumMoney(cells.map((cell) => cell.fee));
  const rateDifference = charged - sumAmounts(untracedDifferences) - basis;
  const unpriced = basis === 0n && cells.some((cell) => !cell.priced);
  const kind = unpriced ? 'unpriced' : 'rate';
  return [...untracedDifferences, { kind, amount: rateDifference, basis }, { kind: 'counts', amount: basis - ledger }];
}

/** Compares one provider's bill with the ledger, and splits the gap in each group by kind of difference. */
export function splitGap(input: ComparisonInput): ComparisonRow[] {
  const resolveCoordinates = createCoordinatesResolver(input.costs);
  const pricer = createUsagePricer(input.ledger);
  const cells = input.ledger.flatMap(toLedgerCells);
  const { counts, isCounted } = collectProviderCounts(input, resolveCoordinates, pricer);
  const tracedCounts = cells.flatMap(({ bucket, ...cell }): BucketCount[] => {
    const dimensions = { ...cell, bucket };
    return bucket && isCounted(dimensions)
      ? [{ ...cell, bucket, day: resolveCoordinates(dimensions).day && cell.day }]
      : [];
  });

  const toAmountMeasure = (dimensions: LineDimensions & { amount: Money | undefined }, owner?: string) => ({
    dimension: toCoordinatesKey({ ...resolveCoordinates(dimensions), bucket: null }),
    owner,
    size: dimensions.amount ?? 0n,
  });
  const owners =
    counts.length > 0
      ? findUntracedOwners(counts.map(toUsageMeasure), tracedCounts.map(toUsageMeasure))
      : findUntracedOwners(
          input.costs.filter((line) => line.model).map((line) => toAmountMeasure(line, getOwner(line))),
          cells.map((cell) => toAmountMeasure(cell)),
        );
  const isUntraced = (owner: string | undefined) => owner !== undefined && owners.has(owner);
  const untracedKeyCosts = input.costs.filter((line) => isUntraced(getOwner(line)));
  const otherCounts = counts.filter(({ owner }) => !isUntraced(owner));
  const excess = calculateExcessCounts(otherCounts, tracedCounts) as LocatedBucketCount[];

  const coordinatesByKey = new Map<string, Coordinates>();
  const groupByCoordinates = <T>(rows: readonly T[], getCoordinates: (row: T) => Coordinates) =>
    Map.groupBy(rows, (row) => {
      const coordinates = getCoordinates(row);
      coordinatesByKey.set(toCoordinatesKey(coordinates), coordinates);
      return toCoordinatesKey(coordinates);
    });
  const [costsByKey, cellsByKey] = [
    groupByCoordinates(input.costs, resolveCoordinates),
    groupByCoordinates(cells, resolveCoordinates),
  ];
  const [countsByKey, excessByKey] = [counts, excess].map((subset) =>
    groupByCoordinates(subset, (count) => count.coordinates),
  );
  const untracedCostsByKey = groupByCoordinates(untracedKeyCosts, resolveCoordinates);
  const toModelKey = (dimensions: LineDimensions) =>
    toCoordinatesKey({ ...resolveCoordinates(dimensions), bucket: null });
  const [keysWithCalls, keysWithCharges] = [cells, input.costs].map((items) => new Set(items.map(toModelKey)));

  function classifyDifferences(group: ComparisonGroup): Difference[] {
    const { coordinates, costs, cells: ledgerCells } = group;
    const amount = sumAmounts(costs) - sumAmounts(ledgerCells);
    const modelKey = toCoordinatesKey({ ...coordinates, bucket: null });
    if (costs.length === 0 && !input.covered.has(coordinates.day ?? '') && coordinates.day)
      return [{ kind: 'uncovered-days', amount }];
    if (coordinates.model === null && ledgerCells.length === 0) {
      const isUsage = isSearchBucket(coordinates.bucket ?? undefined) || keysWithCalls?.has(modelKey);
      return [{ kind: isUsage ? 'untraced-usage' : 'other-charges', amount }];
    }
    const items = ledgerCells.length > 0 ? ledgerCells : costs;
    if (items.every(isCounted)) return splitByTokenCounts(group, pricer);
    if (!keysWithCalls?.has(modelKey)) return [{ kind: 'untraced-usage', amount }];
    if (!keysWithCharges?.has(modelKey)) return [{ kind: 'counts', amount }];
    return [
      { kind: ledgerCells.length > 0 && ledgerCells.every((cell) => !cell.priced) ? 'unpriced' : 'no-counts', amount },
    ];
  }

  return [...coordinatesByKey]
    .sort(([a], [b]) => compareText(a, b))
    .map(([key, coordinates]): ComparisonRow => {
      const [costs = [], ledgerCells = [], groupCounts] = [
        costsByKey.get(key),
        cellsByKey.get(key),
        countsByKey?.get(key),
      ];
      // An untraced key's amount comes from the cost lines if they name it, and otherwise from its token counts.
      const costsByUntracedOwner = Map.groupBy(untracedCostsByKey.get(key) ?? [], getOwner);
      const remainingCounts = (groupCounts ?? []).filter(({ owner }) => !costsByUntracedOwner.has(owner));
      const group = {
        coordinates,
        costs: costs.filter((line) => !costsByUntracedOwner.has(getOwner(line))),
        cells: ledgerCells,
        counts: remainingCounts,
        untraced: [...remainingCounts.filter(({ owner }) => isUntraced(owner)), ...(excessByKey?.get(key) ?? [])],
      };
      const untracedKeyDifferences = [...costsByUntracedOwner].map(([owner, lines]): Difference => {
        return { kind: 'untraced-key', owner, amount: sumAmounts(lines) };
      });
      return {
        ...coordinates,
        provider: sumAmounts(costs),
        ledger: sumAmounts(ledgerCells),
        providerQuantity: groupCounts && sumQuantities(groupCounts),
        ledgerQuantity: sumQuantities(ledgerCells),
        differences: [...untracedKeyDifferences, ...classifyDifferences(group)],
      };
    })
    .filter(({ provider, ledger }) => provider !== 0n || ledger !== 0n);
}
