import type { Evidence } from '../attribution/types.js';
import type { Money, Usd } from '../common/money.js';
import type { Period } from '../common/time.js';
import type { CallHold, CaseParties } from '../ledger/holds.js';

export const CASE_STATES = ['open', 'escalated', 'settled'] as const;
export type CaseState = (typeof CASE_STATES)[number];

export type CaseOutcome = 'accepted' | 'withdrawn' | 'ruled' | 'released';

/** The kinds of entry in a case's history. */
export type CaseStep =
  | CaseOutcome
  | 'opened'
  | 'contested'
  | 'offered'
  | 'disputed'
  | 'commented'
  | 'reminded'
  | 'expired'
  | 'settled'
  | 'signal_ignored';

/** The actor of automatic steps: opening, reminders, expiry, release and settlement. */
export const SYSTEM_ACTOR = 'spanledger';

/** A payer as stored in JSON: `amount` is picodollars as a decimal string. */
export interface EncodedPayer {
  principal: string;
  amount: string;
}

/** Totals over the holds of a case. */
export interface CaseTotals {
  calls: number;
  inferredCalls: number;
  excessTokens: number;
  held: Money;
  claim: Money;
  /** Number of held calls by hold reason. */
  reasons: Record<string, number>;
}

/** The fields that a summary needs. `check` builds them in memory, without a stored case. */
export interface CaseSnapshot extends CaseParties, CaseTotals {
  id: string;
  revision: number;
  state: CaseState;
  period: Period;
}

/** A stored case. */
export interface CaseRecord extends CaseSnapshot {
  /** An answered case collects no more calls. */
  answered: boolean;
  /** The part of the claim that the respondent has offered, until the emitter replies. */
  offer: Money | null;
  /** Set with `payers` when the case is decided. `state` becomes `settled` only when the money has moved. */
  outcome: CaseOutcome | null;
  payers: EncodedPayer[] | null;
  openedAt: Date;
  deadline: Date;
  remindedAt: Date | null;
  settledAt: Date | null;
  /** True if the case has changed since its workflow last read it. */
  stale: boolean;
}

export type NewHold = CallHold & { traceId: string };

export interface StoredHold extends CallHold {
  id: number;
  caseId: string;
  traceId: string;
  joinedRevision: number;
  changedRevision: number;
}

export interface HoldChanges {
  added: NewHold[];
  changed: { before: StoredHold; after: StoredHold }[];
  released: StoredHold[];
}

export interface CaseCause {
  traceId: string;
  spanId: string;
  /** The amount claimed for the calls whose input this span inflated. */
  usd: Usd;
  calls: number;
}

export interface CaseSummary extends CaseParties {
  id: string;
  revision: number;
  state: CaseState;
  period: Period;
  calls: number;
  heldUsd: Usd;
  claimUsd: Usd;
  excessTokens?: number;
  evidence?: Evidence;
  causes?: CaseCause[];
  /** Explanation and next step for the most frequent hold reason. Absent once the case is settled. */
  advice?: { why: string; next: string };
}
