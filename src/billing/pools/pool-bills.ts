import { apportionMoney, type Money } from '../../common/money.js';
import type { Period } from '../../common/time.js';
import { getPoolName, type Pool } from '../../pricing/pools.js';
import type { Rate } from '../../pricing/types.js';
import type { BillLine, PeriodBill } from '../bills/types.js';
import { sumAmounts } from '../settlement/charges.js';
import { calculateInvoicedAmount } from './pool-amounts.js';

const CAPACITY_PATTERN = /provisioned|reserv|commit|throughput|\bptus?\b|scale tier/i;

/** The lines of one provider's bill that charge for a pool. */
export interface PoolBill {
  provider: string;
  lines: BillLine[];
  /** The pool's part of `lines`, which other pools may share. */
  amount: Money;
}

interface PoolBillInput {
  period: Period;
  bills: readonly PeriodBill[];
  rates: ReadonlyMap<string, Rate>;
}

/**
 * Finds each pool's bill lines, by pool name. Without `billMatch`, they are its provider's lines that equal its amount,
 * or else those for reserved capacity: otherwise the pool and the gap would both book them.
 */
export function matchPoolBills(pools: readonly Pool[], { period, bills, rates }: PoolBillInput): Map<string, PoolBill> {
  const providerByLine = new Map(
    bills.flatMap(({ kind, provider, lines }) =>
      kind === 'cost' ? lines.map((line) => [line, provider] as const) : [],
    ),
  );
  const unassignedLines = new Set(providerByLine.keys());
  const poolBills = new Map<string, PoolBill>();

  const listCandidates = ({ from, until }: Pool) =>
    [...unassignedLines].filter((line) => line.lastDay >= from && (until === undefined || line.day < until));

  function listProviderLines(pool: Pool): BillLine[] {
    const poolRates = [...rates.values()].filter((rate) => getPoolName(rate) === pool.name);
    const providers = new Set([pool.provider, ...poolRates.map((rate) => rate.provider)]);
    return listCandidates(pool).filter((line) => !line.bucket && providers.has(providerByLine.get(line)));
  }

  function assignLines(owners: readonly Pool[], candidates: readonly BillLine[]): void {
    const provider = candidates[0] && providerByLine.get(candidates[0]);
    if (provider === undefined) return;
    const lines = candidates.filter((line) => providerByLine.get(line) === provider);
    for (const line of lines) unassignedLines.delete(line);
    const weights = owners.map((pool) => calculateInvoicedAmount(pool, period) || 1n);
    const amounts = apportionMoney(sumAmounts(lines), weights);
    for (const [index, { name }] of owners.entries())
      poolBills.set(name, { provider, lines, amount: amounts[index] as Money });
  }

  for (const pool of pools) {
    const text = pool.billMatch?.toLowerCase();
    if (text === undefined) continue;
    const isMatch = (line: BillLine) =>
      [line.description, line.key, line.project].some((field) => field?.toLowerCase().includes(text));
    assignLines([pool], listCandidates(pool).filter(isMatch));
  }
  const statedPools = pools.filter((pool) => pool.billMatch === undefined);
  for (const pool of statedPools) {
    const invoiced = calculateInvoicedAmount(pool, period);
    const groups = Map.groupBy(
      listProviderLines(pool).filter((line) => !line.model),
      (line) => line.description,
    );
    assignLines([pool], groups.values().find((lines) => invoiced !== 0n && sumAmounts(lines) === invoiced) ?? []);
  }
  const unmatched = statedPools
    .filter(({ name }) => !poolBills.has(name))
    .map((pool) => ({
      pool,
      lines: listProviderLines(pool).filter((line) => CAPACITY_PATTERN.test(line.description ?? '')),
    }));
  for (const group of Map.groupBy(unmatched, ({ lines }) => lines[0] && providerByLine.get(lines[0])).values()) {
    assignLines(
      group.map(({ pool }) => pool),
      [...new Set(group.flatMap(({ lines }) => lines))],
    );
  }
  return poolBills;
}
