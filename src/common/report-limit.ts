/** The maximum number of anomalies, findings, and causes per case, that a report lists. */
export const REPORT_LIMIT = 1000;

/** The maximum number of groups or traces that a spend query lists. */
export const MAX_SPEND_ROWS = 250_000;
