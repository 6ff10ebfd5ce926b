import type { Money } from '../common/money.js';
import { OPERATOR } from '../common/operator.js';
import type { CaseKind, CaseParties, Payer } from '../ledger/holds.js';
import { encodePayers } from './payers.js';
import type { CaseRecord, CaseState } from './types.js';

// The life cycle of a case. `TRANSITION_RULES` declares what may happen and who may cause it, and `applyTransition`
// is the only function that computes a case's next state.

export const CASE_ACTIONS = ['accept', 'dispute', 'withdraw', 'rule', 'comment'] as const;
export type CaseAction = (typeof CASE_ACTIONS)[number];

/**
 * A finer division than the public `state`. A `review` has the state `escalated` from the start, in any undecided
 * phase. A `decided` case has its payers, and keeps its previous `state` until the money has moved.
 */
export type CasePhase = 'unanswered' | 'offered' | 'awaitingRuling' | 'decided' | 'settled';

export type CaseStateFields = CaseParties & Pick<CaseRecord, 'state' | 'answered' | 'offer' | 'outcome'>;

/** A transition that a party or the operator causes. */
export type DecisionTransition =
  | { step: 'accepted' | 'withdrawn' | 'ruled'; payers: Payer[] }
  | { step: 'offered'; offer: Money }
  | { step: 'disputed' };

export type CaseTransition = DecisionTransition | { step: 'reminded' | 'expired' | 'released' | 'settled'; at: Date };

type TransitionStep = CaseTransition['step'];

interface TransitionRule {
  step: TransitionStep;
  from: readonly CasePhase[];
  by: 'emitter' | 'respondent' | 'operator' | 'system';
  guard?: (caseFields: CaseStateFields) => boolean;
}

const AWAITING_PARTY: readonly CasePhase[] = ['unanswered', 'offered'];
const UNDECIDED: readonly CasePhase[] = [...AWAITING_PARTY, 'awaitingRuling'];

// In a quarantine the emitter is also the respondent, so there is nobody to make an offer to or to withdraw from.
const hasTwoParties = ({ kind }: CaseStateFields): boolean => kind !== 'quarantine';
const isEscalated = ({ state }: CaseStateFields): boolean => state === 'escalated';

const TRANSITION_RULES: readonly TransitionRule[] = [
  { step: 'accepted', from: ['unanswered'], by: 'respondent' },
  { step: 'offered', from: ['unanswered'], by: 'respondent', guard: hasTwoParties },
  { step: 'disputed', from: ['unanswered'], by: 'respondent' },
  { step: 'accepted', from: ['offered'], by: 'emitter' },
  { step: 'disputed', from: ['offered'], by: 'emitter' },
  { step: 'withdrawn', from: AWAITING_PARTY, by: 'emitter', guard: hasTwoParties },
  { step: 'ruled', from: UNDECIDED, by: 'operator', guard: isEscalated },
  { step: 'reminded', from: AWAITING_PARTY, by: 'system' },
  { step: 'expired', from: AWAITING_PARTY, by: 'system' },
  { step: 'released', from: UNDECIDED, by: 'system' },
  { step: 'settled', from: ['decided'], by: 'system' },
];

/** The history steps that each action can record. A comment is not a transition. */
export const STEPS_BY_ACTION = {
  accept: ['accepted', 'offered'],
  dispute: ['disputed'],
  withdraw: ['withdrawn'],
  rule: ['ruled'],
  comment: ['commented'],
} as const satisfies Record<CaseAction, readonly (TransitionStep | 'commented')[]>;

export const getInitialState = (kind: CaseKind): CaseState => (kind === 'review' ? 'escalated' : 'open');

export function getCasePhase({ state, outcome, offer, answered }: CaseStateFields): CasePhase {
  if (state === 'settled') return 'settled';
  if (outcome !== null) return 'decided';
  if (offer !== null) return 'offered';
  return answered ? 'awaitingRuling' : 'unanswered';
}

function getApplicableRules(caseFields: CaseStateFields): TransitionRule[] {
  const phase = getCasePhase(caseFields);
  return TRANSITION_RULES.filter(({ from, guard }) => from.includes(phase) && (guard?.(caseFields) ?? true));
}

export const canTransition = (caseFields: CaseStateFields, step: TransitionStep): boolean =>
  getApplicableRules(caseFields).some((rule) => rule.step === step);

export const isAwaitingSettlement = (caseFields: CaseStateFields): boolean => canTransition(caseFields, 'settled');

/** Returns the actions that `party`, a principal or `OPERATOR`, may take now. Empty if it is not a party to the case. */
export function getAllowedActions(caseFields: CaseStateFields, party: string): CaseAction[] {
  const partyByRole = { emitter: caseFields.emitter, respondent: caseFields.respondent, operator: OPERATOR };
  if (!Object.values(partyByRole).includes(party)) return [];
  const allowedSteps = getApplicableRules(caseFields)
    .filter(({ by }) => by !== 'system' && partyByRole[by] === party)
    .map(({ step }) => step);
  return CASE_ACTIONS.filter(
    (action) => action === 'comment' || STEPS_BY_ACTION[action].some((step) => allowedSteps.includes(step)),
  );
}

/** Returns the party that must take `action` next. An operator who omits `as` acts for that party. */
export function getDefaultDecider(caseFields: CaseStateFields, action: CaseAction): string {
  if (action === 'rule' || action === 'comment') return OPERATOR;
  return action === 'withdraw' || caseFields.offer !== null ? caseFields.emitter : caseFields.respondent;
}

/**
 * Returns the case after `transition`. Callers validate user input first, so a transition that is not allowed is a
 * programming error.
 */
export function applyTransition(caseRecord: CaseRecord, transition: CaseTransition): CaseRecord {
  if (!canTransition(caseRecord, transition.step)) {
    throw new Error(`Case ${caseRecord.id} cannot be ${transition.step} in phase ${getCasePhase(caseRecord)}`);
  }
  const answered = { ...caseRecord, answered: true, offer: null, stale: true };
  switch (transition.step) {
    case 'accepted':
    case 'withdrawn':
    case 'ruled':
      return { ...answered, outcome: transition.step, payers: encodePayers(transition.payers) };
    case 'offered':
      return { ...answered, offer: transition.offer };
    case 'disputed':
      return { ...answered, state: 'escalated' };
    // The case's own workflow causes reminders and expiry and then reads the case, so these two leave `stale` as it is.
    case 'reminded':
      return { ...caseRecord, remindedAt: transition.at };
    case 'expired':
      return { ...answered, state: 'escalated', stale: caseRecord.stale };
    case 'released':
      return { ...answered, state: 'settled', outcome: 'released', settledAt: transition.at };
    case 'settled':
      return { ...answered, state: 'settled', settledAt: transition.at };
  }
}
