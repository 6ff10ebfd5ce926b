export const EVENT_TYPES = [
  'CrossPrincipalCostAnomaly',
  'CaseOpened',
  'CaseOffered',
  'CaseEscalated',
  'CaseReminded',
  'CaseSettled',
  'FindingRaised',
  'StatementIssued',
  'PrincipalSilent',
  'BudgetThresholdReached',
  'BudgetForecastExceeded',
  'SpendSpike',
  'VerificationFailed',
] as const;

/**
 * The types that a principal's destinations can receive. An event goes to the principals in its `principal`, `emitter`,
 * `respondent` and `payers`.
 */
export const PRINCIPAL_EVENT_TYPES: readonly string[] = EVENT_TYPES.filter((type) =>
  /^(Case|Statement|Budget|Spend|Principal)/.test(type),
);

export interface LedgerEvent {
  type: (typeof EVENT_TYPES)[number];
  /** Ids, names and amounts. Money is a decimal string of dollars. */
  data: Record<string, unknown>;
}
