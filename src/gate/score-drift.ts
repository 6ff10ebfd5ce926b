import type { GateSettings } from '../settings/settings-schema.js';
import { advanceCusum, calculateDriftThreshold, type Excursion } from './cusum.js';
import type { DriftObservation, ScoreSequence } from './observations.js';

/** The stored drift state of one scorer on one tool. */
export interface ScoreMonitor {
  scorer: string;
  traces: number;
  /** A raw score level accepted as normal. It applies until the rolling baseline's centre reaches it. */
  accepted?: number;
  /** The total and count of mean raw scores since the sum was last zero. */
  held: { total: number; traces: number };
  sum?: Excursion;
}

/** Caps one trace's evidence, so that a single extreme call is never a drift. */
const MAX_Z = 4;
/** The CUSUM allowance: half of the target shift, in standard deviations. */
const ALLOWANCE = 1;
/** Up to this trace count, the threshold equals `driftEvidence`. */
const BASE_TRACE_COUNT = 500;

export function updateScoreMonitor(
  monitor: ScoreMonitor,
  sequence: ScoreSequence,
  observation: DriftObservation,
  settings: GateSettings,
): void {
  const { scorer, calls, mean, centre, unit, weight, sustained } = sequence;
  const isAccepted = monitor.accepted !== undefined && monitor.accepted > centre;
  const z = ((mean - (isAccepted ? (monitor.accepted as number) : centre)) / unit) * Math.sqrt(weight);
  const threshold = calculateDriftThreshold(monitor.traces++, BASE_TRACE_COUNT, settings.driftEvidence);
  const evidence = sustained && z > MAX_Z ? threshold : Math.min(z, MAX_Z) - ALLOWANCE;
  const describe = () => ({ label: `${scorer} scores are raised`, calls });
  const onset = monitor.sum?.onset;
  monitor.sum = advanceCusum(monitor.sum, { evidence, threshold, describe }, observation);
  if (monitor.sum?.onset !== onset) monitor.held = { total: 0, traces: 0 };
  if (monitor.sum) monitor.held = { total: monitor.held.total + mean, traces: monitor.held.traces + 1 };
}
