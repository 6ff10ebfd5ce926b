import { UserError } from '../common/errors.js';
import { type Money, sumMoney, toUsd } from '../common/money.js';
import { OPERATOR } from '../common/operator.js';
import type { Payer } from '../ledger/holds.js';
import {
  type CaseAction,
  type CaseStateFields,
  canTransition,
  type DecisionTransition,
  getAllowedActions,
} from './state-machine.js';
import type { CaseRecord } from './types.js';

export interface DecisionChoice {
  action: CaseAction;
  /** The principal that decides, or `OPERATOR`. */
  as: string;
  /** With `accept`, the offered part of the claim. With `rule`, what the respondent pays. */
  amount?: Money | undefined;
  /** With `rule`, what each principal pays or the operator absorbs. The emitter pays the remainder. */
  payers?: Payer[] | undefined;
  /** With `rule`, the operator absorbs the whole held amount. */
  absorb?: boolean | undefined;
}

export interface Decision extends DecisionChoice {
  /** Idempotency key: a repeated `id` has no further effect. */
  id: string;
  caseId: string;
  /** The revision on which the decision was made. A comment needs none. */
  revision?: number | undefined;
  /** Who submitted it, such as a key's label or `operator`. */
  actor: string;
  reason?: string | undefined;
}

type DecisionTarget = CaseStateFields & Pick<CaseRecord, 'id' | 'held' | 'claim'>;

/** The stored form of a decision id. It includes the party, so that one party cannot use up another's ids. */
export const getDecisionKey = (party: string, id: string): string => JSON.stringify([party, id]);

/** An offer is a proportion of the claim, so it is scaled when the claim changes. */
export const scaleOffer = (claim: Money, before: Pick<CaseRecord, 'offer' | 'claim'>): Money | null =>
  before.offer === null || before.claim === 0n ? before.offer : (before.offer * claim) / before.claim;

/** Explains why the state machine does not allow `choice`. */
function createRejection(target: DecisionTarget, { action, as }: DecisionChoice): UserError {
  const { id, emitter, respondent } = target;
  const forbidden = (message: string) => new UserError('forbidden', message);
  const alreadyDecided = (message: string) => new UserError('already_decided', message);
  if (getAllowedActions(target, as).length === 0) return forbidden(`${as} is not a party to case ${id}.`);
  if (target.outcome !== null) return alreadyDecided(`Case ${id} is already decided: it was ${target.outcome}.`);
  if (action === 'rule') {
    if (as !== OPERATOR) return forbidden('Only the operator can rule on a case.');
    return new UserError(
      'conflict',
      `Case ${id} is still open. It can be ruled on once it is disputed or has expired.`,
    );
  }
  if (target.offer !== null) {
    return alreadyDecided(`${respondent} has made an offer in case ${id}, and ${emitter} has to reply.`);
  }
  if (target.answered) return alreadyDecided(`Case ${id} is escalated, and waits for the operator's ruling.`);
  if (action !== 'withdraw') return forbidden(`Only the respondent, ${respondent}, can ${action} case ${id}.`);
  if (target.kind === 'quarantine') return forbidden(`Case ${id} is a quarantine: accept or dispute it.`);
  return forbidden(`Only the emitter, ${emitter}, can withdraw case ${id}.`);
}

/** Validates `payers`, and adds the emitter with the remainder of the held amount. */
function addEmitterRemainder({ emitter, held }: DecisionTarget, payers: readonly Payer[]): Payer[] {
  const seenPrincipals = new Set<string>();
  for (const { principal, amount } of payers) {
    if (amount < 0n) throw new UserError('invalid', `The amount for ${principal} must be >= 0, got ${toUsd(amount)}.`);
    if (seenPrincipals.has(principal)) throw new UserError('invalid', `payers lists ${principal} twice.`);
    seenPrincipals.add(principal);
  }
  const total = sumMoney(payers.map(({ amount }) => amount));
  if (total > held) throw new UserError('invalid', `$${toUsd(total)} is more than the $${toUsd(held)} that is held.`);
  const otherPayers = payers.filter(({ principal, amount }) => principal !== emitter && amount > 0n);
  const remainder = held - sumMoney(otherPayers.map(({ amount }) => amount));
  return remainder > 0n ? [...otherPayers, { principal: emitter, amount: remainder }] : otherPayers;
}

function evaluateAcceptance(target: DecisionTarget, amount: Money | undefined): DecisionTransition {
  const { respondent, claim, offer } = target;
  const fullAmount = offer ?? claim;
  if (amount === undefined || amount === fullAmount) {
    return { step: 'accepted', payers: addEmitterRemainder(target, [{ principal: respondent, amount: fullAmount }]) };
  }
  if (offer !== null) {
    throw new UserError('invalid', `The offer is $${toUsd(offer)}, got $${toUsd(amount)}. Accept it or dispute it.`);
  }
  if (!canTransition(target, 'offered')) {
    throw new UserError('invalid', 'A quarantine cannot be accepted in part. Accept it in full or dispute it.');
  }
  if (amount <= 0n || amount > claim) {
    const message = `An offer must be above $0 and at most the claim of $${toUsd(claim)}, got $${toUsd(amount)}.`;
    throw new UserError('invalid', message);
  }
  return { step: 'offered', offer: amount };
}

function getRuledPayers({ kind, respondent, held }: DecisionTarget, choice: DecisionChoice): Payer[] {
  const { amount, payers, absorb } = choice;
  if ([amount !== undefined, payers !== undefined, absorb === true].filter(Boolean).length !== 1) {
    throw new UserError(
      'invalid',
      'A ruling needs exactly one of: what the respondent pays, a list of payers, or absorb.',
    );
  }
  if (amount === undefined) return payers ?? [{ principal: OPERATOR, amount: held }];
  // A quarantine's respondent is its emitter, so the operator absorbs the remainder.
  const absorbed = kind === 'quarantine' && amount < held ? [{ principal: OPERATOR, amount: held - amount }] : [];
  return [{ principal: respondent, amount }, ...absorbed];
}

/** Returns the transition that `choice` causes, or undefined for a comment. Throws a `UserError` if it is not allowed. */
export function evaluateDecision(target: DecisionTarget, choice: DecisionChoice): DecisionTransition | undefined {
  const { action, amount, payers, absorb } = choice;
  if (!getAllowedActions(target, choice.as).includes(action)) throw createRejection(target, choice);
  if (action !== 'rule' && (payers || absorb)) {
    throw new UserError('invalid', `payers and absorb apply only to rule, not to ${action}.`);
  }
  if (action !== 'rule' && action !== 'accept' && amount !== undefined) {
    throw new UserError('invalid', `An amount applies only to accept and rule, not to ${action}.`);
  }
  switch (action) {
    case 'accept':
      return evaluateAcceptance(target, amount);
    case 'withdraw':
      return { step: 'withdrawn', payers: addEmitterRemainder(target, []) };
    case 'rule':
      return { step: 'ruled', payers: addEmitterRemainder(target, getRuledPayers(target, choice)) };
    case 'dispute':
      return { step: 'disputed' };
    case 'comment':
      return undefined;
  }
}

/** Returns the trimmed reason, or null. Throws if the action requires a reason and has none. */
export function validateReason({ action, reason }: Decision): string | null {
  const trimmedReason = reason?.trim() || null;
  if (trimmedReason || action === 'accept' || action === 'withdraw') return trimmedReason;
  throw new UserError('invalid', action === 'comment' ? 'A comment needs some text.' : `Give a reason to ${action}.`);
}

/** The amount that a case's history shows for a decision: the offer, or what payers other than the emitter take over. */
export function getDecisionAmount(transition: DecisionTransition, emitter: string): Money | null {
  if (transition.step === 'offered') return transition.offer;
  if (transition.step === 'disputed') return null;
  const otherPayers = transition.payers.filter(({ principal }) => principal !== emitter);
  return otherPayers.length > 0 ? sumMoney(otherPayers.map(({ amount }) => amount)) : null;
}
