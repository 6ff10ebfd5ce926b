import { getPeriodEnd, HOUR_MS, type Period } from '../common/time.js';
import type { Settings } from '../settings/settings-schema.js';
import { canTransition } from './state-machine.js';
import type { CaseRecord } from './types.js';

export interface CaseTimer {
  kind: 'reminder' | 'deadline';
  at: Date;
}

export const calculateDeadline = (period: Period, openedAt: Date, { deadlineHours }: Settings['cases']): Date =>
  new Date(Math.max(getPeriodEnd(period).getTime(), openedAt.getTime()) + deadlineHours * HOUR_MS);

/** Returns the next reminder or the deadline, or undefined if the case is not waiting for a party. */
export function getNextTimer(caseRecord: CaseRecord, { reminderHours }: Settings['cases']): CaseTimer | undefined {
  if (!canTransition(caseRecord, 'expired')) return undefined;
  const lastNotifiedMs = (caseRecord.remindedAt ?? caseRecord.openedAt).getTime();
  const reminderTimes = reminderHours
    .map((hours) => caseRecord.deadline.getTime() - hours * HOUR_MS)
    .filter((reminderMs) => reminderMs > lastNotifiedMs);
  if (reminderTimes.length === 0) return { kind: 'deadline', at: caseRecord.deadline };
  return { kind: 'reminder', at: new Date(Math.min(...reminderTimes)) };
}
