// Wording that the CLI and the portal share.

export const NO_VALUE_LABEL = '(none)';

export const DRIVER_LABELS = {
  calls: 'Number of calls',
  tokensPerCall: 'Tokens per call',
  modelMix: 'Model mix',
  cache: 'Cache',
  price: 'Price',
} as const;

/** Adds a plus sign to a formatted amount that is above zero. */
export const addPlusSign = (formatted: string): string => (/^\$.*[1-9]/.test(formatted) ? `+${formatted}` : formatted);

/** The principal of a budget that covers all principals. */
export const ANY_PRINCIPAL = '*';

export const formatBudgetScope = ({ principal, where }: { principal: string; where: readonly string[] }): string =>
  (principal === ANY_PRINCIPAL ? 'All principals' : principal) + (where.length > 0 ? ` (${where.join(', ')})` : '');
