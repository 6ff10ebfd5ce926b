import { toUsd } from '../common/money.js';
import type { LedgerEvent } from '../notifications/events.js';
import { serializePayers } from './payers.js';
import type { CaseTransition } from './state-machine.js';
import { summarizeCase } from './summary.js';
import type { CaseRecord } from './types.js';

type EventStep = CaseTransition['step'] | 'opened';

/** A decision that sets the payers emits no event of its own: `CaseSettled` follows when the money has moved. */
const EVENT_TYPE_BY_STEP: Partial<Record<EventStep, LedgerEvent['type']>> = {
  opened: 'CaseOpened',
  offered: 'CaseOffered',
  disputed: 'CaseEscalated',
  expired: 'CaseEscalated',
  reminded: 'CaseReminded',
  released: 'CaseSettled',
  settled: 'CaseSettled',
};

/** Returns the event, if any, that `step` emits. `caseRecord` is the case after that step. */
export function createCaseEvents(step: EventStep, caseRecord: CaseRecord): LedgerEvent[] {
  const type = EVENT_TYPE_BY_STEP[step];
  if (!type) return [];
  const data = {
    ...summarizeCase(caseRecord),
    deadline: caseRecord.deadline.toISOString(),
    offerUsd: caseRecord.offer === null ? undefined : toUsd(caseRecord.offer),
    outcome: caseRecord.outcome ?? undefined,
    payers: type === 'CaseSettled' ? serializePayers(caseRecord.payers ?? []) : undefined,
  };
  return [{ type, data }];
}
