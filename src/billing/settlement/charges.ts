import { compareText } from '../../common/compare.js';
import { apportionMoney, type Money, sumMoney } from '../../common/money.js';
import { OPERATOR } from '../../common/operator.js';
import type { Day } from '../../common/time.js';
import type { ChargeTotal } from '../../ledger/totals.js';

export interface PartyAmount {
  party: string;
  amount: Money;
}

/** What one account bears of a month's calls by one service at one rate. */
export type CallCharge = Pick<
  ChargeTotal,
  'principal' | 'service' | 'provider' | 'model' | 'rateId' | 'account' | 'party' | 'amount'
>;

type RequiredChargeFields = Pick<ChargeTotal, 'item' | 'provider' | 'party' | 'amount'>;

/** Creates a charge that is not the cost of a call. It is billed unless `fields` names another account. */
export const createNonCallCharge = (day: Day, fields: RequiredChargeFields & Partial<ChargeTotal>): ChargeTotal => ({
  ...{ day, principal: fields.party, service: '', model: '', rateId: '', counterparty: '', caseId: '' },
  account: 'billed',
  ...fields,
});

export const sumAmounts = (rows: readonly { amount: Money | undefined }[]): Money =>
  sumMoney(rows.map(({ amount }) => amount ?? 0n));

/** Sums the rows that have equal keys, in key order, and drops sums of zero. */
export const sumByKey = <Row extends { amount: Money }>(rows: readonly Row[], getKey: (row: Row) => string): Row[] =>
  [...Map.groupBy(rows, getKey)]
    .sort(([a], [b]) => compareText(a, b))
    .map(([, group]) => ({ ...group[0], amount: sumAmounts(group) }))
    .filter(({ amount }) => amount !== 0n);

export const sumCharges = (charges: readonly ChargeTotal[]): ChargeTotal[] =>
  sumByKey(charges, ({ provider, item, account, party, counterparty, day, service, model }) =>
    [provider, item, account, party, counterparty, day, service, model].join('\0'),
  );

export const negateAmount = <Row extends { amount: Money }>(row: Row): Row => ({ ...row, amount: -row.amount });

/** Divides `amount` exactly in proportion to `weights`, or assigns it to the operator if none is positive. */
export function allocateByWeight(weights: readonly PartyAmount[], amount: Money): PartyAmount[] {
  const payers = sumByKey(weights, ({ party }) => party).filter((payer) => payer.amount > 0n);
  if (payers.length === 0) return [{ party: OPERATOR, amount }];
  const shares = apportionMoney(
    amount,
    payers.map((payer) => payer.amount),
  );
  return payers.map(({ party }, index) => ({ party, amount: shares[index] as Money }));
}
