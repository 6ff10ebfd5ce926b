import { compareText } from '../../common/compare.js';
import { type Money, sumMoney, toUsd, type Usd } from '../../common/money.js';
import { COST_COLUMNS, MONEY_BASE, TRACE_COLUMN, UNPRICED_COLUMN } from '../../traces/segment-codec.js';
import type { MoneySums } from './call-groups.js';
import type { CallSet } from './call-index.js';
import { selectTop } from './select-top.js';
import { CONVERSATION_KEY, getKeyColumn, groupCalls, listKeyColumns, type SpendFilter } from './spend-keys.js';

/** The value of every key in the row that combines the groups past the limit. */
export const OTHER_VALUE = '(other)';
const CONVERSATION_COLUMN = getKeyColumn(CONVERSATION_KEY);

export interface SpendMeasures {
  calls: number;
  unpricedCalls: number;
  traces: number | null;
  conversations: number | null;
  usdPerCall: Usd | null;
  usdPerTrace: Usd | null;
  usdPerConversation: Usd | null;
}

export interface BreakdownRow extends SpendMeasures {
  group: Record<string, string | null>;
  usd: Usd;
  otherGroups?: number | undefined;
}

export interface Breakdown extends SpendMeasures {
  totalUsd: Usd;
  rows: BreakdownRow[];
}

export interface BreakdownQuery {
  filter: SpendFilter;
  by: readonly string[];
  limit: number;
  /** Whether to count distinct traces and conversations, which the daily totals cannot. */
  countsDistinct: boolean;
}

interface Sums {
  cost: Money;
  calls: number;
  unpricedCalls: number;
  distinct?: { traces: number; conversations: number; conversationCost: Money } | undefined;
}

export const listBreakdownColumns = ({ filter, by, countsDistinct }: BreakdownQuery): string[] => [
  ...listKeyColumns(filter, by),
  ...(countsDistinct ? [TRACE_COLUMN, CONVERSATION_COLUMN] : []),
];

function toMeasures({ cost, calls, unpricedCalls, distinct }: Sums): SpendMeasures {
  const pricedCalls = calls - unpricedCalls;
  const divide = (amount = 0n, count = 0) => (count > 0 && pricedCalls > 0 ? toUsd(amount / BigInt(count)) : null);
  return {
    calls,
    unpricedCalls,
    traces: distinct?.traces ?? null,
    conversations: distinct?.conversations ?? null,
    usdPerCall: divide(cost, pricedCalls),
    usdPerTrace: divide(cost, distinct?.traces),
    usdPerConversation: divide(distinct?.conversationCost, distinct?.conversations),
  };
}

/** Sums an array that is indexed by group. */
function sumGroups(values: Float64Array): number {
  let total = 0;
  for (let group = 1; group < values.length; group++) total += values[group] as number;
  return total;
}

export const sumAllGroups = ({ high, low }: MoneySums): Money =>
  BigInt(sumGroups(high)) * MONEY_BASE + BigInt(sumGroups(low));

/** Returns the `limit` costliest groups that have calls. Equal amounts are ordered by their values. */
function selectCostliest(
  { groups, getValues }: ReturnType<typeof groupCalls>,
  costs: MoneySums,
  limit: number,
  isIncluded: (group: number) => boolean,
): number[] {
  const sortKeys: string[] = [];
  const getSortKey = (group: number) => (sortKeys[group] ??= getValues(group).join('\0'));
  const compare = (a: number, b: number) => costs.compare(a, b) || compareText(getSortKey(a), getSortKey(b));
  return selectTop(groups.groupCount, limit, isIncluded, compare);
}

/** Returns the costliest groups, then one row for all others, so that the rows always sum to the total. */
export function calculateBreakdown(callSet: CallSet, { filter, by, limit, countsDistinct }: BreakdownQuery): Breakdown {
  const grouping = groupCalls(callSet, filter, by);
  const { groups, getValues } = grouping;
  const [costs, calls, unpriced] = [groups.sumMoney(COST_COLUMNS), groups.countCalls(), groups.sum(UNPRICED_COLUMN)];
  const distinct = countsDistinct && {
    traces: groups.countDistinct(TRACE_COLUMN),
    conversations: groups.countDistinct(CONVERSATION_COLUMN),
    costsWithoutConversation: groups.sumMoneyWithout(COST_COLUMNS, CONVERSATION_COLUMN),
  };

  const total: Sums = { cost: sumAllGroups(costs), calls: sumGroups(calls), unpricedCalls: sumGroups(unpriced) };
  const other = { ...total };
  const toRow = (values: (string | null)[], sums: Sums): BreakdownRow => ({
    group: Object.fromEntries(by.map((key, index) => [key, values[index] ?? null])),
    usd: toUsd(sums.cost),
    ...toMeasures(sums),
  });
  const listed = selectCostliest(grouping, costs, limit, (group) => calls[group] !== 0);
  const rows = listed.map((group) => {
    const sums: Sums = { cost: costs.get(group), calls: calls[group] ?? 0, unpricedCalls: unpriced[group] ?? 0 };
    other.calls -= sums.calls;
    other.unpricedCalls -= sums.unpricedCalls;
    if (distinct) {
      sums.distinct = {
        traces: distinct.traces.counts[group] ?? 0,
        conversations: distinct.conversations.counts[group] ?? 0,
        conversationCost: sums.cost - distinct.costsWithoutConversation.get(group),
      };
    }
    return toRow(getValues(group), sums);
  });

  if (other.calls > 0) {
    other.cost -= sumMoney(listed.map((group) => costs.get(group)));
    const otherGroups = calls.subarray(1).reduce((count, callCount) => count + Math.sign(callCount), -rows.length);
    rows.push({
      ...toRow(
        by.map(() => OTHER_VALUE),
        other,
      ),
      otherGroups,
    });
  }
  if (distinct) {
    const conversationCost = total.cost - sumAllGroups(distinct.costsWithoutConversation);
    total.distinct = { traces: distinct.traces.total, conversations: distinct.conversations.total, conversationCost };
  }
  return { totalUsd: toUsd(total.cost), ...toMeasures(total), rows };
}

/** Returns the costliest values of `key`, a trace or a dimension, each with the line of its costliest call. */
export function listCostliest(callSet: CallSet, filter: SpendFilter, key: string, limit: number) {
  const grouping = groupCalls(callSet, filter, [key]);
  const { groups, getValues } = grouping;
  const [costs, calls, unpriced] = [groups.sumMoney(COST_COLUMNS), groups.countCalls(), groups.sum(UNPRICED_COLUMN)];
  // One more than the limit, for the calls that have no value.
  const listed = selectCostliest(grouping, costs, limit + 1, () => true)
    .filter((group) => getValues(group)[0] !== null)
    .slice(0, limit);
  const lines = groups.findCostliestLines(COST_COLUMNS, listed);
  return listed.map((group, position) => {
    const { day, principal, service, model } = lines[position] as (typeof lines)[number];
    return {
      id: getValues(group)[0] as string,
      usd: toUsd(costs.get(group)),
      calls: calls[group] ?? 0,
      unpricedCalls: unpriced[group] ?? 0,
      costliestCall: { day, principal, service, model },
    };
  });
}
