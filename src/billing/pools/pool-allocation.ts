import { getTokenTotals, type Usage } from '../../calls/usage.js';
import { type Money, minMoney, sumMoney } from '../../common/money.js';
import { OPERATOR } from '../../common/operator.js';
import type { Day, Period } from '../../common/time.js';
import type { ChargeTotal } from '../../ledger/totals.js';
import type { Pool } from '../../pricing/pools.js';
import type { Rate } from '../../pricing/types.js';
import { tryCalculateCost } from '../../pricing/units.js';
import {
  allocateByWeight,
  type CallCharge,
  createNonCallCharge,
  type PartyAmount,
  sumByKey,
} from '../settlement/charges.js';
import { calculateInvoicedAmount, calculateStatedAmount, getActiveFraction, WHOLE_MONTH } from './pool-amounts.js';
import type { PoolBill } from './pool-bills.js';

/** Keeps precision when a token count is divided among payers. */
const TOKEN_WEIGHT = 10n ** 12n;

export interface PoolUsage extends Usage {
  principal: string;
  rateId: string;
  calls: number;
}

/** One pool in one period. */
export interface PoolMonth {
  pool: Pool;
  bill: PoolBill | undefined;
  amount: Money;
  /** Differs from `amount` by what enters or leaves the pool's prepaid account. */
  invoiced: Money;
  tokens: bigint;
  /** Prorated to the days on which the pool applies. */
  capacityTokens: bigint | undefined;
  /** Undefined if any of its calls has no list price. */
  listValue: Money | undefined;
  /** They sum to `amount`. */
  shares: PartyAmount[];
  /** The per-token charges that the pool replaces. */
  callCharges: readonly CallCharge[];
}

interface PoolMonthInput {
  period: Period;
  bill: PoolBill | undefined;
  usage: readonly PoolUsage[];
  callCharges: readonly CallCharge[];
  rates: ReadonlyMap<string, Rate>;
}

const countTokens = (usage: Usage): bigint => sumMoney(Object.values(getTokenTotals(usage)).map(BigInt));

function calculateListValue(usage: PoolUsage, rate: Rate | undefined): Money | undefined {
  const { request = 0n, ...prices } = rate?.list ?? {};
  const value = tryCalculateCost(usage, prices);
  return value === undefined ? undefined : value + request * BigInt(usage.calls);
}

/** Divides a pool's cost among its users. Whoever pays part of a call, as after a claim, bears that part of its weight. */
export function allocatePool(pool: Pool, { period, bill, usage, callCharges, rates }: PoolMonthInput): PoolMonth {
  const amount = calculateStatedAmount(pool, period) ?? bill?.amount ?? 0n;
  const isAmortisedByBill = bill?.lines.some((line) => line.prepaidAmount !== undefined);
  const listValues = usage.map((row) => calculateListValue(row, rates.get(row.rateId)));
  const listValue = listValues.includes(undefined) ? undefined : sumMoney(listValues as Money[]);
  const isByListValue = pool.divideBy === 'list-value' && Boolean(listValue);

  const getLineKey = (row: { principal: string; rateId: string }) => `${row.rateId}\0${row.principal}`;
  const chargesByLine = Map.groupBy(callCharges, getLineKey);
  const lineWeights = usage.map((row, index) => ({
    ...row,
    amount: isByListValue ? (listValues[index] as Money) : countTokens(row) * TOKEN_WEIGHT,
  }));
  const weights = sumByKey(lineWeights, getLineKey).flatMap((line) => {
    const payers = chargesByLine.get(getLineKey(line));
    return payers ? allocateByWeight(payers, line.amount) : [{ party: line.principal, amount: line.amount }];
  });

  const tokens = sumMoney(usage.map(countTokens));
  const capacityTokens =
    pool.capacityTokens === undefined
      ? undefined
      : (BigInt(pool.capacityTokens) * getActiveFraction(pool, period)) / WHOLE_MONTH;
  const usedAmount =
    pool.unusedPaidBy === 'operator' && capacityTokens
      ? (amount * minMoney(tokens, capacityTokens)) / capacityTokens
      : amount;
  const shares = [...allocateByWeight(weights, usedAmount), { party: OPERATOR, amount: amount - usedAmount }];
  return {
    ...{ pool, bill, amount, tokens, capacityTokens, listValue, callCharges },
    invoiced: isAmortisedByBill ? amount : (calculateInvoicedAmount(pool, period) ?? amount),
    shares: sumByKey(shares, ({ party }) => party),
  };
}

/** The pool's name in a comparison, and its accounts' party if it is on no imported bill. */
export const getPoolLabel = ({ name }: Pool): string => `pool:${name}`;

/** Returns the pool's shares, the credits for its per-token charges, and the movement of its prepayment. */
export function createPoolCharges(
  { pool, bill, amount, invoiced, shares, callCharges }: PoolMonth,
  day: Day,
): ChargeTotal[] {
  const fields = { provider: bill?.provider ?? getPoolLabel(pool), counterparty: pool.name };
  const prepayment = {
    item: 'prepayment',
    account: 'prepaid',
    party: getPoolLabel(pool),
    amount: invoiced - amount,
  } as const;
  return [
    ...shares.map((share) => createNonCallCharge(day, { ...fields, ...share, item: 'pool' })),
    ...callCharges.map(({ provider, party, amount: charged }) =>
      createNonCallCharge(day, { ...fields, provider, party, item: 'covered', amount: -charged }),
    ),
    createNonCallCharge(day, { ...fields, ...prepayment }),
  ];
}
