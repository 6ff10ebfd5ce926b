import { type Money, roundToCents, sumMoney } from '../../common/money.js';
import { OPERATOR } from '../../common/operator.js';

export interface PayerTotal {
  principal: string;
  costCentre: string | null;
  total: Money;
}

/**
 * Each principal owes its total rounded to the nearest cent. The operator takes the rounding remainder, so that the
 * amounts due sum to the rounded total billed.
 */
export function calculateAmountsDue(payers: readonly Pick<PayerTotal, 'principal' | 'total'>[]): Money[] {
  const principalsDue = sumMoney(
    payers.map(({ principal, total }) => (principal === OPERATOR ? 0n : roundToCents(total))),
  );
  const operatorDue = roundToCents(sumMoney(payers.map(({ total }) => total))) - principalsDue;
  return payers.map(({ principal, total }) => (principal === OPERATOR ? operatorDue : roundToCents(total)));
}
