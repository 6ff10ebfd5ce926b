import { type Day, toDay } from '../common/time.js';
import type { CallRef, DriftObservation } from './observations.js';

/** Counts of traces by day, oldest first. */
export type DayCounts = [day: Day, traces: number][];

/** A CUSUM of drift evidence since it was last zero. Stored as JSON. */
export interface Excursion {
  evidence: number;
  label: string;
  onset: { traceId: string; timeUs: number; calls: CallRef[] };
  /** The traces that added evidence. */
  drifted: DayCounts;
  /** It crossed the threshold, and is part of the tool's finding. */
  reported: boolean;
}

export interface CusumStep {
  /** The log-likelihood ratio of this trace: positive when it looks drifted. */
  evidence: number;
  threshold: number;
  /** Called only when an excursion starts. */
  describe(): { label: string; calls: CallRef[] };
}

const MAX_DAYS = 90;
const MAX_CALLS = 20;

/**
 * Raises the threshold with traffic: a busy tool has more chances of a false alarm, and also accumulates evidence
 * faster.
 */
export const calculateDriftThreshold = (traceCount: number, baseTraceCount: number, driftEvidence: number): number =>
  driftEvidence + 2 * Math.log(Math.max(1, traceCount / baseTraceCount));

export function incrementDayCount(days: DayCounts, day: Day): void {
  const existing = days.findLast(([entryDay]) => entryDay === day);
  if (existing) existing[1]++;
  else {
    days.push([day, 1]);
    days.sort(([a], [b]) => (a < b ? -1 : 1));
    if (days.length > MAX_DAYS) days.shift();
  }
}

/** Advances Page's CUSUM. Mutates and returns the excursion, or returns undefined when the sum falls to zero. */
export function advanceCusum(
  current: Excursion | undefined,
  step: CusumStep,
  observation: DriftObservation,
): Excursion | undefined {
  // The cap lets the sum return to zero soon after a long drift ends.
  const evidence = Math.min((current?.evidence ?? 0) + step.evidence, 3 * step.threshold);
  if (evidence <= 0) return undefined;
  let excursion = current;
  // Restart the onset at a strong step if only a little noise had accumulated before it.
  if (!excursion || (!excursion.reported && excursion.evidence < step.evidence / 3)) {
    const { label, calls } = step.describe();
    const { traceId, timeUs } = observation;
    const onsetCalls = calls.slice(0, MAX_CALLS).map(({ spanId, principal }) => ({ spanId, principal }));
    excursion = { evidence, label, onset: { traceId, timeUs, calls: onsetCalls }, drifted: [], reported: false };
  }
  excursion.evidence = evidence;
  if (step.evidence > 0) incrementDayCount(excursion.drifted, toDay(observation.timeUs));
  if (evidence >= step.threshold) excursion.reported = true;
  return excursion;
}
