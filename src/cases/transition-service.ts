import type { Trx } from '../database/connection.js';
import { emitEvents } from '../notifications/event-repository.js';
import { insertCaseSteps, type NewCaseStep, saveCases } from './case-repository.js';
import { createCaseEvents } from './events.js';
import { applyTransition, type CaseTransition } from './state-machine.js';
import { type CaseRecord, SYSTEM_ACTOR } from './types.js';

/**
 * Applies `transition`, and stores the case, its history step and its event. The caller holds the ledger lock.
 * `stepDetails` defaults to the system actor and the case's current revision.
 */
export async function transitionCase(
  trx: Trx,
  caseRecord: CaseRecord,
  transition: CaseTransition,
  stepDetails: Partial<Omit<NewCaseStep, 'caseId' | 'step'>> = {},
): Promise<CaseRecord> {
  const { step } = transition;
  const updatedCase = applyTransition(caseRecord, transition);
  const { id: caseId, revision } = updatedCase;
  await saveCases(trx, [updatedCase]);
  await insertCaseSteps(trx, [{ caseId, step, actor: SYSTEM_ACTOR, revision, ...stepDetails }]);
  await emitEvents(trx, createCaseEvents(step, updatedCase));
  return updatedCase;
}
