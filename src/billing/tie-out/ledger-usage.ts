import { BUCKETS, type Bucket, type Usage } from '../../calls/usage.js';
import { type Money, sumMoney } from '../../common/money.js';
import type { Day } from '../../common/time.js';
import type { Rate } from '../../pricing/types.js';

/** The calls of one day, model and rate. They are unpriced if there is no rate. */
export interface DailyRateUsage extends Usage {
  day: Day;
  model: string;
  rate: Rate | undefined;
  calls: number;
  gatewayExcess: Money;
}

/**
 * The ledger's quantity and amount for one token type. With no `bucket`, it is a per-request fee or a gateway's excess.
 */
export interface LedgerCell {
  day: Day;
  model: string;
  bucket: Bucket | undefined;
  quantity: bigint;
  amount: Money;
  priced: boolean;
  /** The per-request fee that the provider is expected to charge, regardless of token counts. */
  fee: Money;
}

export function toLedgerCells(row: DailyRateUsage): LedgerCell[] {
  const { day, model, rate, calls, gatewayExcess } = row;
  const commonFields = { day, model, priced: rate !== undefined };
  const fee = BigInt(calls) * (rate?.contracted.request ?? 0n);
  const cells: LedgerCell[] = BUCKETS.filter((bucket) => row[bucket] > 0).map((bucket) => {
    const quantity = BigInt(row[bucket]);
    return { ...commonFields, bucket, quantity, amount: quantity * (rate?.contracted[bucket] ?? 0n), fee: 0n };
  });
  // A call with no usage still shows that the model was traced.
  if (fee + gatewayExcess !== 0n || cells.length === 0) {
    cells.push({ ...commonFields, bucket: undefined, quantity: 0n, amount: fee + gatewayExcess, fee });
  }
  return cells;
}

interface UsageKey {
  day: Day | null;
  model: string | undefined;
  bucket: Bucket;
}

/** Prices a provider's token counts at the ledger's rates. */
export function createUsagePricer(rows: readonly DailyRateUsage[]) {
  const pricedRows = rows.filter((row) => row.rate).sort((a, b) => b.calls - a.calls);
  const rowsByModel = Map.groupBy(pricedRows, (row): string | undefined => row.model);
  const rowsByDay = Map.groupBy(pricedRows, (row) => `${row.day} ${row.model}`);
  const findNearestRows = ({ day, model }: UsageKey): DailyRateUsage[] =>
    rowsByDay.get(`${day} ${model}`) ?? rowsByModel.get(model) ?? [];

  return {
    /** Uses the ledger's average price for that token type, or else the price in its most used rate. */
    calculateValue(usage: UsageKey & { quantity: bigint }): Money {
      const { bucket, quantity } = usage;
      const nearestRows = findNearestRows(usage);
      const getPrice = (row: DailyRateUsage) => row.rate?.contracted[bucket] ?? 0n;
      const count = sumMoney(nearestRows.map((row) => BigInt(row[bucket])));
      if (count === 0n) return nearestRows[0] ? quantity * getPrice(nearestRows[0]) : 0n;
      return (quantity * sumMoney(nearestRows.map((row) => BigInt(row[bucket]) * getPrice(row)))) / count;
    },

    /** Returns the list price of a token, if all of the ledger's calls in that tier had the same one. */
    findListPrice(usage: UsageKey, tier: string | undefined): Money | undefined {
      const tierRows = findNearestRows(usage).filter((row) => (tier ?? row.rate?.tier) === row.rate?.tier);
      const prices = new Set(tierRows.map((row) => row.rate?.list[usage.bucket]));
      return prices.size === 1 ? [...prices][0] || undefined : undefined;
    },
  };
}
export type UsagePricer = ReturnType<typeof createUsagePricer>;
