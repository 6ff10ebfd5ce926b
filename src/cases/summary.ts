import { HOLD_REASONS } from '../attribution/reasons.js';
import { compareText } from '../common/compare.js';
import { toUsd } from '../common/money.js';
import { type Day, type Period, toPeriod } from '../common/time.js';
import type { CaseKind, CaseParties, HoldRecord } from '../ledger/holds.js';
import type { Sign } from '../ledger/totals.js';
import type { CaseCause, CaseSnapshot, CaseSummary, CaseTotals } from './types.js';

export const createCaseTotals = (): CaseTotals => ({
  calls: 0,
  inferredCalls: 0,
  excessTokens: 0,
  held: 0n,
  claim: 0n,
  reasons: {},
});

export function addHoldToTotals(totals: CaseTotals, hold: HoldRecord, sign: Sign): void {
  totals.calls += sign;
  if (hold.evidence === 'inferred') totals.inferredCalls += sign;
  totals.excessTokens += sign * (hold.excessTokens ?? 0);
  totals.reasons[hold.reason] = (totals.reasons[hold.reason] ?? 0) + sign;
  totals.held += BigInt(sign) * hold.held;
  totals.claim += BigInt(sign) * hold.claim;
}

/** At most one unanswered case exists for each key. */
export const getCaseKey = ({ kind, emitter, respondent }: CaseParties, period: Period): string =>
  [period, kind, emitter, respondent].join('\0');

export const getCaseKeyForHold = (hold: CaseParties & { day: Day }): string => getCaseKey(hold, toPeriod(hold.day));

export const isClaimKind = (kind: CaseKind): boolean => kind === 'claim' || kind === 'review';

function getMostFrequentReason({ reasons }: CaseTotals): string {
  const [mostFrequent] = Object.entries(reasons).sort(
    ([a, callsA], [b, callsB]) => callsB - callsA || compareText(a, b),
  );
  return mostFrequent?.[0] ?? '';
}

const CONTEST_ADVICE = {
  why: 'The emitter contests charges that were billed to it.',
  next: 'The respondent takes them over or disputes the contest, or the emitter withdraws it.',
};

export const getHoldAdvice = (reason: string): NonNullable<CaseSummary['advice']> =>
  HOLD_REASONS[reason] ?? CONTEST_ADVICE;

export function summarizeCase(snapshot: CaseSnapshot, causes?: CaseCause[]): CaseSummary {
  const { id, revision, kind, state, period, emitter, respondent, calls } = snapshot;
  const amounts = { calls, heldUsd: toUsd(snapshot.held), claimUsd: toUsd(snapshot.claim) };
  const advice = state === 'settled' ? {} : { advice: getHoldAdvice(getMostFrequentReason(snapshot)) };
  const summary = { id, revision, kind, state, period, emitter, respondent, ...amounts, ...advice };
  if (!isClaimKind(kind)) return kind === 'quarantine' && causes ? { ...summary, causes } : summary;
  const evidence = snapshot.inferredCalls > 0 ? 'inferred' : 'witnessed';
  return { ...summary, excessTokens: snapshot.excessTokens, evidence, ...(causes && { causes }) };
}
