/**
 * Charges that are not the cost of a call: a share of a `pool`, the credit for the calls that it `covered`, the credit
 * for calls paid `direct` to a provider, a share of the `gap` to a bill, a `transfer` between merged principals, and
 * the movement of a `prepayment`.
 */
export const NON_CALL_ITEMS = ['pool', 'covered', 'direct', 'gap', 'transfer', 'prepayment'] as const;
export type NonCallItem = (typeof NON_CALL_ITEMS)[number];

export const isCallItem = (item: string): boolean => !(NON_CALL_ITEMS as readonly string[]).includes(item);

interface ItemDetails {
  item: 'own' | 'inherited' | 'share' | 'hold' | 'case' | 'recovered' | 'claim' | NonCallItem;
  counterparty: string;
  caseId: string;
  provider: string;
}

/** The description of a charge, as shown on statements and in the portal. */
export function describeItem({ item, counterparty, caseId, provider }: ItemDetails): string {
  switch (item) {
    case 'own':
      return 'Own payload';
    case 'inherited':
      return `Context inherited from ${counterparty}`;
    case 'share':
      return `Standing share of context supplied to ${counterparty}`;
    case 'hold':
      return 'Waiting for a decision';
    case 'case':
      return `Calls settled in case ${caseId}`;
    case 'recovered':
      return `Recovered from ${counterparty} in case ${caseId}`;
    case 'claim':
      return `Claim paid to ${counterparty} in case ${caseId}`;
    case 'pool':
      return `Share of pool ${counterparty}`;
    case 'covered':
      return `Per-token charges covered by pool ${counterparty}`;
    case 'direct':
      return `Paid directly to ${provider}`;
    case 'transfer':
      return `Transferred on the merger with ${counterparty}`;
    case 'prepayment':
      return `Prepayment, less its amortisation`;
    case 'gap':
      return `Share of the gap to the bill from ${provider}`;
  }
}
