import { isRootSeries } from './series.js';

/** The part of a baseline version that a verdict depends on. */
export interface AppliedBaseline {
  /** The id of the stored version. */
  id: string;
  /** The observation's own series, or the ancestor whose baseline it borrowed. */
  seriesId: string;
  expected: number;
  /** A value above this is anomalous. */
  limit: number;
}

/** One measurement of a call, or of a principal's part of a trace. It is dated by the day of its trace. */
export interface Observation {
  seriesId: string;
  /** 0 for a later call that added nothing, which needs no baseline and is not learned from. */
  value: number;
  /** Milliseconds since the start of the trace's day. */
  offsetMs: number;
  /** The emitter's `service.version`, or an empty string. */
  version: string;
  baseline: AppliedBaseline | undefined;
  /** The call is in a decided case or a closed period, so it keeps `baseline`. */
  isFinal: boolean;
}

/** `unknown` means that there is no baseline that can decide. */
export function testObservation({ seriesId, value, baseline }: Observation): 'normal' | 'anomalous' | 'unknown' {
  if (value === 0) return 'normal';
  if (!baseline) return 'unknown';
  if (value <= baseline.limit) return 'normal';
  // A service's other call sites can show that a size is ordinary, but not that it is wrong for a new site.
  return isRootSeries(baseline.seriesId) && baseline.seriesId !== seriesId ? 'unknown' : 'anomalous';
}

export type BaselineOutcome = Omit<AppliedBaseline, 'id'> | undefined;

/** Whether a verdict on `value` can differ between two baselines. */
export function canChangeVerdict(value: number, before: BaselineOutcome, after: BaselineOutcome): boolean {
  if (!before || !after) return before !== after;
  if (value <= Math.min(before.limit, after.limit)) return false;
  return before.seriesId !== after.seriesId || before.expected !== after.expected || before.limit !== after.limit;
}
