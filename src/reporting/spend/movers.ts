import { compareText } from '../../common/compare.js';
import { toUsd } from '../../common/money.js';
import { COST_COLUMNS, MONEY_BASE } from '../../traces/segment-codec.js';
import { type CallGroups, MoneySums } from './call-groups.js';
import type { CallIndex } from './call-index.js';
import { selectTop } from './select-top.js';
import { getKeyColumn, type LineGetter } from './spend-keys.js';

export const MOVERS_PER_KEY = 5;

/** The cost of each value of one key in both ranges, indexed from 1. */
export interface KeyCosts {
  labels: readonly (string | null)[];
  previous: MoneySums;
  later: MoneySums;
}

export function sumDimensionCosts(index: CallIndex, previous: CallGroups, later: CallGroups, key: string): KeyCosts {
  const column = getKeyColumn(key);
  return {
    labels: index.getDictionary(column).labels,
    previous: previous.sumMoneyByValue(COST_COLUMNS, column),
    later: later.sumMoneyByValue(COST_COLUMNS, column),
  };
}

/** Sums each range's groups under the value that `getValue` gives for the group's line. */
export function sumLineCosts(previous: CallGroups, later: CallGroups, getValue: LineGetter): KeyCosts {
  const positions = new Map<string | null, number>();
  const sumRange = (groups: CallGroups): MoneySums => {
    const { high, low } = groups.sumMoney(COST_COLUMNS);
    const [highs, lows] = [0, 1].map(() => new Float64Array(previous.groupCount + later.groupCount + 1)) as Pair;
    for (let group = 1; group <= groups.groupCount; group++) {
      const position = positions.getOrInsert(getValue(groups.describe(group).line), positions.size + 1);
      (highs[position] as number) += high[group] as number;
      (lows[position] as number) += low[group] as number;
    }
    return new MoneySums(highs, lows);
  };
  const sums = { previous: sumRange(previous), later: sumRange(later) };
  return { ...sums, labels: [...positions.keys()] };
}

type Pair = [Float64Array, Float64Array];

/** Returns the values whose cost changed most, in either direction. A key that no call has gives none. */
export function selectMovers(key: string, { labels, previous, later }: KeyCosts) {
  // Only ranks the values. The reported amounts are exact.
  const getMagnitude = (item: number): number =>
    Math.abs(
      ((later.high[item] as number) - (previous.high[item] as number)) * Number(MONEY_BASE) +
        ((later.low[item] as number) - (previous.low[item] as number)),
    );
  const getLabel = (item: number) => labels[item - 1] ?? null;
  const compare = (a: number, b: number) =>
    getMagnitude(b) - getMagnitude(a) || compareText(getLabel(a) ?? '', getLabel(b) ?? '');
  const items = selectTop(labels.length, MOVERS_PER_KEY, (item) => getMagnitude(item) > 0, compare);
  if (items.every((item) => getLabel(item) === null)) return [];
  return items.map((item) => ({
    key,
    value: getLabel(item),
    usd: toUsd(later.get(item)),
    againstUsd: toUsd(previous.get(item)),
    changeUsd: toUsd(later.get(item) - previous.get(item)),
  }));
}
