import { UNCERTAIN_CALL_REASONS } from '../attribution/reasons.js';
import type { Money } from '../common/money.js';
import type { CaseRecord } from './types.js';

/** An unanswered case, with the standing answers of its respondent. */
export interface StandingAnswerCandidate
  extends Pick<CaseRecord, 'id' | 'kind' | 'respondent' | 'revision' | 'claim' | 'inferredCalls' | 'reasons'> {
  acceptsQuarantine: boolean;
  acceptsClaimsUpTo: Money | null;
}

/**
 * Returns the cases that their respondents have agreed in advance to accept. `candidates` are one period's cases,
 * oldest first. A claim is accepted only if it is fully witnessed and fits in the rest of the respondent's limit.
 */
export function selectStandingAcceptances(candidates: readonly StandingAnswerCandidate[]): StandingAnswerCandidate[] {
  const acceptedByRespondent = new Map<string, Money>();
  return candidates.filter((candidate) => {
    const { kind, respondent, claim, inferredCalls, acceptsQuarantine, acceptsClaimsUpTo } = candidate;
    if (kind === 'quarantine') return acceptsQuarantine && isAcceptableQuarantine(candidate);
    if (kind !== 'claim' || inferredCalls > 0 || acceptsClaimsUpTo === null) return false;
    const total = (acceptedByRespondent.get(respondent) ?? 0n) + claim;
    if (total > acceptsClaimsUpTo) return false;
    acceptedByRespondent.set(respondent, total);
    return true;
  });
}

/**
 * Whether a case may be accepted automatically as a quarantine. A call that may be a copy of a billed one is left to a
 * person, because accepting it could bill one call twice.
 */
export const isAcceptableQuarantine = ({ kind, reasons }: Pick<CaseRecord, 'kind' | 'reasons'>): boolean =>
  kind === 'quarantine' && !UNCERTAIN_CALL_REASONS.some((reason) => reasons[reason]);
