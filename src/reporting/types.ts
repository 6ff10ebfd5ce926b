import type { CallClass } from '../attribution/types.js';
import type { Tokens } from '../calls/usage.js';
import type { CaseSummary } from '../cases/types.js';
import type { Usd } from '../common/money.js';
import type { Period } from '../common/time.js';
import type { Finding } from '../gate/types.js';

/** Restricts a report to the calls made in `period`, and to what `principal` may see. */
export interface ReportScope {
  period?: Period | undefined;
  principal?: string | undefined;
}

export interface Anomaly {
  class: CallClass;
  traceId: string;
  spanId: string;
  principal: string;
  usd: Usd;
  ratio?: number;
  z?: number;
  likelyCause: string;
}

export interface PrincipalSummary {
  principal: string;
  calls: number;
  unpricedCalls: number;
  /** The cost of the principal's own calls, whoever pays. */
  emittedUsd: Usd;
  billedUsd: Usd;
  heldUsd: Usd;
  quarantinedUsd: Usd;
  /**
   * The principal's share of settled gaps to providers' bills. It is not the cost of a call, so the other amounts
   * exclude it.
   */
  gapUsd: Usd;
}

/** A data quality issue that makes a service's bill less certain. */
export interface HealthIssue {
  principal: string;
  service: string;
  code: string;
  /** Calls, or spans for `merged`, `sampled` and `no-calls-recognized`. */
  count: number;
  /** The cost of the affected calls. */
  usd?: Usd;
  /** Their cost under the other reading, where nothing decides whether input includes cache. */
  alternativeUsd?: Usd;
  problem: string;
  fix: string;
}

export interface Report {
  spans: number;
  calls: number;
  unpricedCalls: number;
  tokens: Tokens;
  usd: { total: Usd; billed: Usd; held: Usd; quarantined: Usd };
  /** Requests that a response cache answered, and what they would have cost. They are in no other figure. */
  responseCache: { hits: number; savedUsd: Usd };
  billedUsd: Record<string, Usd>;
  classes: Record<string, number>;
  principals: PrincipalSummary[];
  anomalies: Anomaly[];
  cases: CaseSummary[];
  findings: Finding[];
  health: HealthIssue[];
  /** Dead-lettered spans, by reason. */
  setAside: { reason: string; spans: number }[];
}
