import type { Day, Period } from '../../common/time.js';
import type { ChargeTotal } from '../../ledger/totals.js';
import { getPoolName, type Pool } from '../../pricing/pools.js';
import type { Rate } from '../../pricing/types.js';
import type { PeriodBill } from '../bills/types.js';
import { allocatePool, createPoolCharges, type PoolMonth } from '../pools/pool-allocation.js';
import { matchPoolBills } from '../pools/pool-bills.js';
import type { ProviderUsage } from '../tie-out/comparison.js';
import { type CallCharge, createNonCallCharge } from './charges.js';

/** The bills and the ledger's totals of the calls made in one period. */
export interface MonthInput {
  period: Period;
  bills: readonly PeriodBill[];
  usage: readonly ProviderUsage[];
  callCharges: readonly CallCharge[];
  rates: ReadonlyMap<string, Rate>;
  /** The pools that apply on any day of the period. */
  pools: readonly Pool[];
  /** The principals that pay their own provider. */
  directPayers: ReadonlySet<string>;
}

/** A period's costs by how they are paid. `bills`, `usage` and `callCharges` are those of pay-as-you-go calls only. */
export interface MonthCosts extends Pick<MonthInput, 'bills' | 'usage' | 'callCharges' | 'rates'> {
  poolMonths: PoolMonth[];
  /** Pools whose amount comes from bill lines that are not imported. Their calls are still charged per token. */
  poolsWithoutAmount: Pool[];
  directCharges: readonly CallCharge[];
}

/** Assigns each call and bill line to a pool, to a principal's own provider account, or to pay-as-you-go. */
export function partitionMonthCosts(input: MonthInput): MonthCosts {
  const { period, rates, directPayers } = input;
  const poolBills = matchPoolBills(input.pools, input);
  const hasAmount = (pool: Pool) => Boolean(pool.monthlyUsd ?? pool.prepaidUsd) || poolBills.has(pool.name);
  const poolsByName = new Map(input.pools.filter(hasAmount).map((pool) => [pool.name, pool]));

  function getFundingSource({ principal, rateId }: { principal: string; rateId: string }) {
    const pool = poolsByName.get(getPoolName(rates.get(rateId)) ?? '');
    if (!directPayers.has(principal)) return pool ?? 'metered';
    // A provider or model alone does not show that a call left the principal's own account.
    return pool && (pool.host ?? pool.service) ? pool : 'direct';
  }
  const usageBySource = Map.groupBy(input.usage, getFundingSource);
  const chargesBySource = Map.groupBy(input.callCharges, getFundingSource);
  const poolLines = new Set(poolBills.values().flatMap(({ lines }) => lines));
  return {
    rates,
    bills: input.bills.map((bill) => ({ ...bill, lines: bill.lines.filter((line) => !poolLines.has(line)) })),
    usage: usageBySource.get('metered') ?? [],
    callCharges: chargesBySource.get('metered') ?? [],
    directCharges: chargesBySource.get('direct') ?? [],
    poolsWithoutAmount: input.pools.filter((pool) => !hasAmount(pool)),
    poolMonths: [...poolsByName.values()].map((pool) =>
      allocatePool(pool, {
        ...{ period, rates, bill: poolBills.get(pool.name) },
        usage: usageBySource.get(pool) ?? [],
        callCharges: chargesBySource.get(pool) ?? [],
      }),
    ),
  };
}

/**
 * Returns the charges of pools, and the credits of principals that pay their own provider. A credit is in the account
 * that has the cost, so a held call is not credited before its case settles.
 */
export const createFundingCharges = ({ poolMonths, directCharges }: MonthCosts, day: Day): ChargeTotal[] => [
  ...poolMonths.flatMap((poolMonth) => createPoolCharges(poolMonth, day)),
  ...directCharges.map(({ principal, provider, account, amount }) =>
    createNonCallCharge(day, { item: 'direct', account, party: principal, provider, amount: -amount }),
  ),
];
