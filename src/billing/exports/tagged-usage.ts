import type { Dimensions } from '../../calls/types.js';
import { BUCKETS } from '../../calls/usage.js';
import { apportionMoney, type Money, sumMoney } from '../../common/money.js';
import type { UsageTotal } from '../../ledger/totals.js';
import type { AccountAmount } from './allocation.js';

/** The usage of the calls of one cost line that have the same dimensions. */
export interface TaggedUsage extends UsageTotal {
  dimensions: Dimensions;
}

export interface LinePart {
  usage: UsageTotal | undefined;
  dimensions?: Dimensions | undefined;
  amounts: readonly AccountAmount[];
}

const COUNT_FIELDS = ['calls', ...BUCKETS] as const;

export function subtractUsage<Total extends UsageTotal>(total: Total, parts: readonly UsageTotal[]): Total {
  const rest = { ...total };
  for (const part of parts) {
    for (const field of COUNT_FIELDS) (rest as UsageTotal)[field] -= part[field];
    rest.cost -= part.cost;
    rest.gatewayExcess -= part.gatewayExcess;
  }
  return rest;
}

const listSigns = (usage: UsageTotal): number[] =>
  [...COUNT_FIELDS.map((field) => usage[field]), Number(usage.cost), Number(usage.gatewayExcess)].map(Math.sign);

export const isEmptyUsage = (usage: UsageTotal): boolean => listSigns(usage).every((sign) => sign === 0);

/**
 * Divides a line among its dimension values, with one more part for the calls that have none. Each part keeps its exact
 * cost and each account its exact amount. An account's amount is spread over the parts in proportion to their cost.
 */
export function splitByDimensions(
  usage: UsageTotal | undefined,
  tagged: readonly TaggedUsage[],
  amounts: readonly AccountAmount[],
): LinePart[] {
  if (!usage || tagged.length === 0) return [{ usage, amounts }];
  const parts: (UsageTotal & { dimensions?: Dimensions })[] = [...tagged, subtractUsage(usage, tagged)].filter(
    (part) => !isEmptyUsage(part),
  );
  const remaining = parts.map((part) => part.cost + part.gatewayExcess);
  const signs = new Set([...parts.flatMap(listSigns), ...amounts.map(({ amount }) => Math.sign(Number(amount)))]);
  const isCovered = sumMoney(remaining) === sumMoney(amounts.map(({ amount }) => amount));
  // A correction that both adds and removes has no proportions.
  if (parts.length > 1 && (!isCovered || (signs.has(1) && signs.has(-1)))) return [{ usage, amounts }];

  const sharesByAccount = amounts.map(({ amount }) => {
    if (parts.length === 1) return [amount];
    const shares = amount === sumMoney(remaining) ? [...remaining] : apportionMoney(amount, remaining);
    for (const [index, share] of shares.entries()) (remaining[index] as Money) -= share;
    return shares;
  });
  return parts.map((part, index) => ({
    usage: part,
    dimensions: part.dimensions,
    amounts: amounts.map((account, position) => ({ ...account, amount: sharesByAccount[position]?.[index] ?? 0n })),
  }));
}
