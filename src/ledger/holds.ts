import type { Charge, Evidence } from '../attribution/types.js';
import type { Money } from '../common/money.js';
import { type CallRecord, type CostLine, pickCostLine } from '../traces/records.js';

// Holds as the ledger accounts for them. The cases domain stores them and decides them.

export const CASE_KINDS = ['claim', 'review', 'quarantine', 'contest'] as const;
export type CaseKind = (typeof CASE_KINDS)[number];

/** With the period, identifies an unanswered case. */
export interface CaseParties {
  kind: CaseKind;
  emitter: string;
  respondent: string;
}

export interface Payer {
  principal: string;
  amount: Money;
}

/** A charge that a contest took off its emitter's bill. `counterparty` is empty where it does not apply. */
export interface ContestedCharge {
  item: Charge['item'];
  counterparty: string;
  amount: Money;
}

/** The part of one call that belongs to one case. */
export interface HoldRecord extends CaseParties {
  held: Money;
  claim: Money;
  excessTokens: number | undefined;
  evidence: Evidence | undefined;
  causes: string[];
  reason: string;
  caseId?: string;
  /** True if the case is decided. Only a change in the call's cost can then change the hold. */
  decided?: boolean;
  /** The call's cost and the hold's amounts before the first such change. */
  basis?: { cost: Money; held: Money; claim: Money };
  /** Set when the case settles. Later cost changes are divided in the same proportions. */
  payers?: Payer[];
  /** For a contest. Absent in those of version 0.1.0, which covered all of the emitter's charges for the call. */
  contestedCharges?: ContestedCharge[];
  withdrawn?: boolean;
}

/** A hold, with the cost line and span id of its call. */
export interface CallHold extends HoldRecord, CostLine {
  spanId: string;
}

export const NO_HOLDS: readonly HoldRecord[] = [];

/** Returns the non-zero holds that the verdict of `call` requires. */
export function getVerdictHolds(call: CallRecord): readonly HoldRecord[] {
  if (!call.verdict?.holds.length) return NO_HOLDS;
  return call.verdict.holds.filter((hold) => hold.held > 0n).map((hold) => ({ ...hold, emitter: call.principal }));
}

export const attachHoldToCall = <H extends HoldRecord>(hold: H, call: CallRecord): H & CallHold => ({
  ...hold,
  ...pickCostLine(call),
  spanId: call.spanId,
});
