import { randomUUID } from 'node:crypto';
import { UserError } from '../common/errors.js';
import type { Period } from '../common/time.js';
import type { Db } from '../database/connection.js';
import { type LockedLedger, withLedgerLock } from '../ledger/ledger-service.js';
import { requirePrincipals } from '../principals/principal-repository.js';
import { findSettings } from '../settings/settings-repository.js';
import {
  findCase,
  findRecordedDecision,
  insertCaseSteps,
  listStandingAnswerCandidates,
  markCaseAnswered,
} from './case-repository.js';
import {
  type Decision,
  evaluateDecision,
  getDecisionAmount,
  getDecisionKey,
  scaleOffer,
  validateReason,
} from './decisions.js';
import { hasHoldChangedSince, scanHolds, updateHolds } from './hold-repository.js';
import { applyHoldChanges } from './hold-service.js';
import { isAcceptableQuarantine, selectStandingAcceptances } from './standing-answers.js';
import { getAllowedActions, STEPS_BY_ACTION } from './state-machine.js';
import { addHoldToTotals } from './summary.js';
import { transitionCase } from './transition-service.js';
import type { CaseRecord } from './types.js';

/**
 * Returns the party for which `decisionId` is already recorded. After an offer the other party must decide, so an
 * operator's repeated request without `as` has to resolve to the original party.
 */
export async function findDecisionAuthor(
  db: Db,
  caseId: string,
  decisionId: string,
  parties: readonly string[],
): Promise<string | undefined> {
  return (await findRecordedDecision(db, caseId, decisionId, { parties }))?.onBehalfOf ?? undefined;
}

async function isRepeatedDecision(db: Db, { caseId, as, id, action }: Decision): Promise<boolean> {
  const recorded = await findRecordedDecision(db, caseId, id, { parties: [as] });
  if (recorded && !STEPS_BY_ACTION[action].some((step) => step === recorded.step)) {
    throw new UserError('conflict', `The decision id ${id} has been used for a different action in case ${caseId}.`);
  }
  return recorded !== undefined;
}

/** Reduces `caseRecord`, in place, to the calls that it had at `revision`. Calls that joined later move to a new case. */
async function restrictToRevision(ledger: LockedLedger, caseRecord: CaseRecord, revision: number | undefined) {
  const { trx } = ledger;
  const { id, revision: currentRevision, offer, claim } = caseRecord;
  if (revision === undefined) {
    throw new UserError('invalid', `revision is required. Case ${id} is at revision ${currentRevision}.`);
  }
  if (revision === currentRevision) return;
  // A client can be ahead of the case, as after a restore. It then only has to read the case again.
  if (revision < 1 || revision > currentRevision) {
    throw new UserError(
      'stale_revision',
      `Case ${id} has no revision ${revision}. It is at revision ${currentRevision}.`,
    );
  }
  if (await hasHoldChangedSince(trx, id, revision)) {
    const message = `A call in case ${id} has changed since revision ${revision}. Look at revision ${currentRevision}.`;
    throw new UserError('stale_revision', message);
  }
  await markCaseAnswered(trx, id);
  for await (const laterHolds of scanHolds(trx, id, revision)) {
    // Increment revision so that decisions on the previous call set are rejected as stale.
    caseRecord.revision = currentRevision + 1;
    for (const hold of laterHolds) addHoldToTotals(caseRecord, hold, -1);
    const releases = laterHolds.map((hold) => ({ hold, revision: caseRecord.revision, released: true }));
    await updateHolds(trx, releases);
    await applyHoldChanges(ledger, { added: laterHolds, changed: [], released: [] });
  }
  caseRecord.offer = scaleOffer(caseRecord.claim, { offer, claim });
}

/** Stores a decision, or throws a `UserError`. The first decision wins. Money moves when the case's workflow settles it. */
export async function recordDecision(ledger: LockedLedger, decision: Decision): Promise<CaseRecord> {
  const { trx } = ledger;
  const { caseId, action, as, actor } = decision;
  const caseRecord = await findCase(trx, caseId);
  if (await isRepeatedDecision(trx, decision)) return caseRecord;
  if (action !== 'comment' && getAllowedActions(caseRecord, as).includes(action)) {
    await restrictToRevision(ledger, caseRecord, decision.revision);
  }
  const transition = evaluateDecision(caseRecord, decision);
  const reason = validateReason(decision);
  const payerNames = decision.payers?.map(({ principal }) => principal);
  if (payerNames) await requirePrincipals(trx, payerNames);

  const revision = decision.revision ?? caseRecord.revision;
  const stepDetails = { actor, onBehalfOf: as, decisionId: getDecisionKey(as, decision.id), revision, reason };
  if (!transition) {
    await insertCaseSteps(trx, [{ caseId, step: 'commented', ...stepDetails }]);
    return caseRecord;
  }
  const amount = getDecisionAmount(transition, caseRecord.emitter);
  return transitionCase(trx, caseRecord, transition, { ...stepDetails, amount });
}

/** Runs `recordDecision` in a transaction of its own. */
export const storeDecision = (db: Db, decision: Decision): Promise<CaseRecord> =>
  withLedgerLock(db, (ledger) => recordDecision(ledger, decision));

/** Accepts the period's unanswered cases that their respondents' standing answers, or the operator's setting, cover. */
export async function applyStandingAnswers(ledger: LockedLedger, period: Period): Promise<void> {
  const candidates = await listStandingAnswerCandidates(ledger.trx, period);
  const { acceptQuarantine } = (await findSettings(ledger.trx)).settings.periods;
  const agreed = new Set(selectStandingAcceptances(candidates));
  for (const candidate of candidates) {
    if (!agreed.has(candidate) && !(acceptQuarantine && isAcceptableQuarantine(candidate))) continue;
    const { id: caseId, revision, respondent } = candidate;
    const actor = agreed.has(candidate) ? 'standing answer' : "the operator's periods.acceptQuarantine";
    // The id is random because a respondent could use up a predictable one, and so make the close fail.
    const id = randomUUID();
    await recordDecision(ledger, { id, caseId, revision, action: 'accept', as: respondent, actor });
  }
}
