import type { Charge } from '../attribution/types.js';
import type { NonCallItem } from '../common/charge-items.js';
import { apportionMoney, type Money, sumMoney } from '../common/money.js';
import { type CallRecord, getTotalCost } from '../traces/records.js';
import type { HoldRecord } from './holds.js';

export type Account = 'billed' | 'held' | 'quarantined' | 'prepaid';

/**
 * When a case settles, its emitter is billed the held amount (`case`) minus what other payers took over (`recovered`),
 * and each of those is billed a `claim`.
 */
export type ChargeItem = Charge['item'] | 'hold' | 'case' | 'recovered' | 'claim' | NonCallItem;

/** A part of a call's cost, and its account. `counterparty` and `caseId` are empty where they do not apply. */
export interface CostShare {
  account: Account;
  party: string;
  item: ChargeItem;
  counterparty: string;
  caseId: string;
  amount: Money;
}

const createBilledShare = (
  party: string,
  item: CostShare['item'],
  counterparty: string,
  caseId: string,
  amount: Money,
): CostShare => ({
  account: 'billed',
  party,
  item,
  counterparty,
  caseId,
  amount,
});

const toChargeShare = (charge: Charge, amount: Money): CostShare =>
  createBilledShare(charge.payer, charge.item, charge.counterparty ?? '', '', amount);

/** A withdrawn contest decides nothing: its charges return to the lines that they came from. */
export const isWithdrawnContest = (
  hold: HoldRecord,
): hold is HoldRecord & Required<Pick<HoldRecord, 'contestedCharges'>> =>
  hold.withdrawn === true && hold.payers !== undefined && hold.contestedCharges !== undefined;

const coversCharge = ({ kind, emitter, contestedCharges }: HoldRecord, { payer, item, counterparty = '' }: Charge) =>
  kind === 'contest' &&
  emitter === payer &&
  (contestedCharges?.some((charge) => charge.item === item && charge.counterparty === counterparty) ?? true);

/** Returns the shares of a hold: in a hold account until its case settles, then billed to its payers. */
export function getHoldShares(hold: HoldRecord): CostShare[] {
  const { emitter, payers, held, caseId = '' } = hold;
  if (!payers) {
    const account = hold.kind === 'quarantine' ? 'quarantined' : 'held';
    return [{ account, party: emitter, item: 'hold', counterparty: hold.respondent, caseId: '', amount: held }];
  }
  if (isWithdrawnContest(hold)) {
    const amounts = apportionMoney(
      held,
      hold.contestedCharges.map((charge) => charge.amount),
    );
    return hold.contestedCharges.map(({ item, counterparty }, index) =>
      createBilledShare(emitter, item, counterparty, '', amounts[index] as Money),
    );
  }
  const payerTotal = sumMoney(payers.map((payer) => payer.amount));
  const shares = [createBilledShare(emitter, 'case', '', caseId, held)];
  for (const { principal, amount } of payers) {
    if (principal === emitter || amount === 0n) continue;
    const payerAmount = (held * amount) / payerTotal;
    shares.push(
      createBilledShare(emitter, 'recovered', principal, caseId, -payerAmount),
      createBilledShare(principal, 'claim', emitter, caseId, payerAmount),
    );
  }
  return shares;
}

/**
 * Returns shares that sum to the total cost of `call`. The amount not covered by `holds` is billed by the verdict's
 * charges.
 */
export function getCallShares(call: CallRecord, holds: readonly HoldRecord[]): CostShare[] {
  let charges = call.verdict?.charges ?? [];
  if (holds.length === 0 && !call.verdict?.holds.length) {
    return charges.map((charge) => toChargeShare(charge, charge.amount));
  }
  const shares = holds.flatMap(getHoldShares);
  const unheldCost = getTotalCost(call) - sumMoney(holds.map((hold) => hold.held));
  if (unheldCost === 0n) return shares;

  charges = charges.filter((charge) => charge.amount > 0n && !holds.some((hold) => coversCharge(hold, charge)));
  if (charges.length === 0) return [...shares, createBilledShare(call.principal, 'own', '', '', unheldCost)];
  const amounts = apportionMoney(
    unheldCost,
    charges.map((charge) => charge.amount),
  );
  return [...shares, ...charges.map((charge, index) => toChargeShare(charge, amounts[index] as Money))];
}
