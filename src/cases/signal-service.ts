import { UserError } from '../common/errors.js';
import { sanitizeLabel } from '../common/label.js';
import { OPERATOR } from '../common/operator.js';
import type { Db } from '../database/connection.js';
import { findCase, findRecordedDecision, insertCaseSteps } from './case-repository.js';
import { storeDecision } from './decision-service.js';
import { getDecisionKey } from './decisions.js';
import { getDefaultDecider } from './state-machine.js';

/** A signal that was sent to a case's workflow directly through Temporal, so its input has not been validated. */
export interface BareSignal {
  id: string;
  name: string;
  input: unknown;
  /** The revision that the workflow showed when it received the signal. */
  revisionShown: number | undefined;
}

const SIGNAL_ACTOR = 'operator, by Temporal signal';
const MAX_REASON_LENGTH = 1000;

const isSignalRecorded = async (db: Db, caseId: string, id: string): Promise<boolean> =>
  (await findRecordedDecision(db, caseId, id, { actor: SIGNAL_ACTOR })) !== undefined;

async function storeSignalDecision(db: Db, caseId: string, signal: BareSignal): Promise<void> {
  // Imported on demand: bare signals are rare, and loading the schema slows down every worker start.
  const { decisionSchema, toDecisionChoice } = await import('./decision-schema.js');
  const fields = signal.input ?? {};
  if (typeof fields !== 'object') throw new UserError('invalid', 'Its input must be a JSON object.');
  const { data: input, error } = decisionSchema.safeParse({ ...fields, action: signal.name });
  if (error) {
    throw new UserError('invalid', error.issues.map((issue) => `${issue.path.join('.')} ${issue.message}`).join('; '));
  }
  // After an offer the default party changes, so a repeated id must be recognized for any party.
  if (input.id !== undefined && input.as === undefined && (await isSignalRecorded(db, caseId, input.id))) return;
  const caseRecord = await findCase(db, caseId);
  await storeDecision(db, {
    ...toDecisionChoice(input, input.as ?? getDefaultDecider(caseRecord, input.action)),
    id: input.id ?? signal.id,
    caseId,
    revision: input.revision ?? signal.revisionShown ?? caseRecord.revision,
    actor: SIGNAL_ACTOR,
    reason: input.reason,
  });
}

/** Stores a bare signal as the operator's decision, once. One that is not valid is recorded as `signal_ignored`. */
export async function recordSignal(db: Db, caseId: string, signal: BareSignal): Promise<void> {
  if (await isSignalRecorded(db, caseId, signal.id)) return;
  try {
    await storeSignalDecision(db, caseId, signal);
  } catch (error) {
    if (!(error instanceof UserError) || error.code === 'not_found') throw error;
    const reason = `${sanitizeLabel(signal.name)}: ${error.message}`
      .replace(/[\0\p{Surrogate}]/gu, '?')
      .slice(0, MAX_REASON_LENGTH);
    const decisionId = getDecisionKey(OPERATOR, signal.id);
    await insertCaseSteps(db, [{ caseId, step: 'signal_ignored', actor: SIGNAL_ACTOR, decisionId, reason }]);
  }
}
