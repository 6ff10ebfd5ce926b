import { apportionMoney, type Money, minMoney, sumMoney } from '../../common/money.js';
import type { Account } from '../../ledger/shares.js';
import type { UsageTotal } from '../../ledger/totals.js';
import type { Rate, Unit } from '../../pricing/types.js';
import { UNITS } from '../../pricing/units.js';

/** Split quantities are kept to a millionth of a token, and ratios to twelve decimals. */
export const QUANTITY_DIGITS = 6;
export const RATIO_DIGITS = 12;

/** One account's amount for the calls of one service, day and rate. */
export interface AccountAmount {
  account: Account;
  party: string;
  amount: Money;
}

export interface Allocation extends AccountAmount {
  /** Absent if the amount is not a quantity times a price. */
  usage?: { unit: Unit; quantity: bigint; ratio: bigint };
}

/**
 * A gateway's excess has no tokens in the ledger. It is deducted from the quarantined amount first, then from the
 * accounts that took it over.
 */
function splitGatewayExcess(
  accountAmounts: readonly AccountAmount[],
  excess: Money,
): { excesses: Allocation[]; rest: AccountAmount[] } {
  const getQuarantineRank = (accountAmount: AccountAmount) => Number(accountAmount.account === 'quarantined');
  let remaining = excess;
  const deductions = accountAmounts
    .toSorted((a, b) => getQuarantineRank(b) - getQuarantineRank(a))
    .map((accountAmount) => {
      const amount = minMoney(remaining, accountAmount.amount);
      remaining -= amount;
      return { holding: accountAmount, amount };
    });
  return {
    excesses: deductions
      .map(({ holding: accountAmount, amount }) => ({ ...accountAmount, amount }))
      .filter(({ amount }) => amount !== 0n),
    rest: deductions.map(({ holding: accountAmount, amount }) => ({
      ...accountAmount,
      amount: accountAmount.amount - amount,
    })),
  };
}

/**
 * Divides each token type among the accounts that bear its cost. The allocations sum exactly to each account's amount,
 * and to each token type's quantity and cost. A correction that only moves money between accounts has no quantities.
 */
export function allocateUsage(
  usage: UsageTotal | undefined,
  rate: Rate | undefined,
  allAmounts: readonly AccountAmount[],
): Allocation[] {
  const accountAmounts = allAmounts.filter(({ amount }) => amount !== 0n);
  if (!usage || !rate) return accountAmounts;
  const hasMixedSigns =
    accountAmounts.some(({ amount }) => amount < 0n) && accountAmounts.some(({ amount }) => amount > 0n);
  if (hasMixedSigns || (usage.gatewayExcess !== 0n && (usage.gatewayExcess < 0n || usage.cost < 0n)))
    return accountAmounts;
  const { excesses, rest } =
    usage.gatewayExcess > 0n
      ? splitGatewayExcess(accountAmounts, usage.gatewayExcess)
      : { excesses: [], rest: accountAmounts };

  const nonZeroAmounts = rest.filter(({ amount }) => amount !== 0n);
  const isFree = nonZeroAmounts.length === 0;
  const payers: AccountAmount[] = isFree ? [{ account: 'billed', party: usage.principal, amount: 0n }] : nonZeroAmounts;
  const weights = payers.map(({ amount }) => (isFree ? 1n : amount));
  const ratios = apportionMoney(10n ** BigInt(RATIO_DIGITS), weights);
  const units = UNITS.flatMap((unit) => {
    const count = BigInt(unit === 'request' ? usage.calls : usage[unit]);
    const price = rate.contracted[unit];
    if (count === 0n || price === undefined) return [];
    return [
      {
        unit,
        remainingCost: count * price,
        quantities: apportionMoney(count * 10n ** BigInt(QUANTITY_DIGITS), weights),
      },
    ];
  });

  const allocations = payers.flatMap((payer, index): Allocation[] => {
    const remainingCosts = units.map((unitUsage) => unitUsage.remainingCost);
    const amounts =
      payer.amount === sumMoney(remainingCosts) ? remainingCosts : apportionMoney(payer.amount, remainingCosts);
    return units.map((unitUsage, unitIndex) => {
      const amount = amounts[unitIndex] as Money;
      unitUsage.remainingCost -= amount;
      const quantity = unitUsage.quantities[index] as bigint;
      return { ...payer, amount, usage: { unit: unitUsage.unit, quantity, ratio: ratios[index] as bigint } };
    });
  });
  return [...allocations, ...excesses];
}
