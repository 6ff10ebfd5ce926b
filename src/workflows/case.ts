import {
  condition,
  continueAsNew,
  defineQuery,
  defineSignal,
  log,
  setCurrentDetails,
  setDefaultSignalHandler,
  setHandler,
  upsertSearchAttributes,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { CaseStatus } from '../activities/cases.js';
import type { BareSignal } from '../cases/signal-service.js';
import { caseActivities } from './activities.js';
import { STATE_ATTRIBUTE } from './names.js';

const { settleIfDecided, remindOrExpire, recordSignal } = caseActivities;

/** Sent after a decision or change is committed. It has no payload, because Postgres is the source of truth. */
export const wakeSignal = defineSignal('wake');
export const statusQuery = defineQuery<CaseStatus | undefined>('status');

/** What an operator can send from the Temporal UI or CLI, each with one optional JSON object. */
const BARE_SIGNALS = {
  accept: 'Accept for the respondent. Input: {"as"?, "usd"?, "reason"?, "revision"?}',
  dispute: 'Dispute for the respondent. Input: {"reason", "as"?, "revision"?}',
  withdraw: 'Withdraw for the emitter, who then pays. Input: {"reason"?, "revision"?}',
  rule: 'Rule on an escalated case. Input: {"reason", and "respondentPaysUsd", "payers" or "absorb"}',
  comment: 'Add to the history. Input: {"reason"}',
};

/** Holds one case open until it is decided, and settles it. The rules are in the activities, so this need not change. */
export async function caseWorkflow({ caseId }: { caseId: string }): Promise<CaseStatus> {
  const signals: BareSignal[] = [];
  let status: CaseStatus | undefined;
  let woken = false;
  const enqueueSignal = (name: string, input: unknown) => {
    signals.push({ id: uuid4(), name, input, revisionShown: status?.revision });
  };
  for (const [name, description] of Object.entries(BARE_SIGNALS)) {
    setHandler(defineSignal<[unknown]>(name), (input) => enqueueSignal(name, input), { description });
  }
  setHandler(
    wakeSignal,
    () => {
      woken = true;
    },
    { description: 'Re-read the case from Postgres' },
  );
  setHandler(statusQuery, () => status, { description: 'The case as last read from Postgres' });
  setDefaultSignalHandler(enqueueSignal);
  const hasWork = () => woken || signals.length > 0;

  for (;;) {
    woken = false;
    for (const signal of signals.splice(0)) await recordSignal(caseId, signal);
    const previousState = status?.state;
    status = await settleIfDecided(caseId);
    const { kind, state, revision } = status;
    if (state !== previousState) log.info(`Case is ${state}`, { fields: { caseId, kind, revision } });
    setCurrentDetails(status.story);
    const indexedState = workflowInfo().typedSearchAttributes.get(STATE_ATTRIBUTE);
    if (state !== indexedState) upsertSearchAttributes([{ key: STATE_ATTRIBUTE, value: state }]);

    if (hasWork()) continue;
    if (state === 'settled') return status;
    if (workflowInfo().continueAsNewSuggested) return continueAsNew<typeof caseWorkflow>({ caseId });

    const { alarm: timer } = status;
    if (!timer) {
      await condition(hasWork);
      continue;
    }
    const summary = `Waiting for an answer on ${status.heldUsd} USD, until the ${timer.kind} of ${timer.at.slice(0, 10)}`;
    if (!(await condition(hasWork, Math.max(timer.inMs, 1), { summary }))) await remindOrExpire(caseId);
  }
}
