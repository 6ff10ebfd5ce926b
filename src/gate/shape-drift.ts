import type { GateSettings } from '../settings/settings-schema.js';
import { advanceCusum, calculateDriftThreshold, type Excursion } from './cusum.js';
import type { DriftObservation } from './observations.js';

/** The stored frequency of one shape at one argument path. */
interface ShapeMonitor {
  shape: string;
  /** The shape is a new format of a known argument, which rarely occurs by chance. */
  isRecast: boolean;
  /** The baseline: `seen` of the `traces` that called the tool had the shape. */
  seen: number;
  traces: number;
  /** Counts since the sum was last zero. They are added to the baseline when it returns to zero. */
  held: { seen: number; traces: number };
  sum?: Excursion;
  /**
   * The shape is part of an open finding, so `held` stays out of the baseline until the finding is accepted or
   * dismissed.
   */
  reported?: boolean;
}

/**
 * One principal's calls to a tool. Each principal has its own baseline, because teams can give different tools the same
 * name.
 */
export interface CallerMonitor {
  principal: string;
  traces: number;
  shapes: ShapeMonitor[];
}

const MAX_SHAPES = 200;
/**
 * A shape is monitored for a rise if its rate is at most `rise`, and for a fall if its absence rate is at most `fall`.
 */
const MAX_MONITORED_RATE = { rise: 0.2, fall: 0.03 };
/** A floor on the baseline rate, so that one unusual call is never a drift. */
const MIN_RATE = 0.005;
const DRIFT_RATE = 0.3;
/** Up to this trace count, the threshold equals `driftEvidence`. */
const BASE_TRACE_COUNT = 80;
/** Shapes that any argument has occasionally. */
const GENERIC_SHAPE = / is (?:free text|empty|null)$/;
export const MISSING_SHAPE_TEXT = ' is no longer ';

export function updateShapeMonitors(
  caller: CallerMonitor,
  calls: DriftObservation['calls'],
  observation: DriftObservation,
  settings: GateSettings,
): void {
  const observedShapes = new Set(calls.flatMap(({ shapes }) => shapes));
  const newShapes = new Set(observedShapes);
  for (const { shape } of caller.shapes) newShapes.delete(shape);
  for (const shape of newShapes) {
    const path = shape.slice(0, shape.indexOf(' is ') + 1);
    const isRecast =
      !GENERIC_SHAPE.test(shape) &&
      caller.shapes.some((existing) => existing.seen > 0 && existing.shape.startsWith(path));
    caller.shapes.push({ shape, isRecast, seen: 0, traces: caller.traces, held: { seen: 0, traces: 0 } });
  }
  const threshold = calculateDriftThreshold(caller.traces++, BASE_TRACE_COUNT, settings.driftEvidence);

  for (const monitor of caller.shapes) {
    const { shape, held } = monitor;
    const isObserved = observedShapes.has(shape);
    const rates = monitor.traces >= settings.driftBaselineTraces ? calculateRates(monitor) : undefined;
    held.traces++;
    if (isObserved) held.seen++;
    if (rates) {
      const { rises, usual, drifted } = rates;
      const evidence = Math.log(isObserved === rises ? drifted / usual : (1 - drifted) / (1 - usual));
      const describe = () =>
        rises
          ? { label: shape, calls: calls.filter(({ shapes }) => shapes.includes(shape)) }
          : { label: shape.replace(' is ', MISSING_SHAPE_TEXT), calls };
      monitor.sum = advanceCusum(monitor.sum, { evidence, threshold, describe }, observation);
    } else monitor.sum = undefined;
    if (monitor.sum?.reported) monitor.reported = true;
    if (!monitor.sum && !monitor.reported) resetShapeMonitor(monitor, 'learn');
  }
  if (caller.shapes.length > MAX_SHAPES) {
    const getRetentionScore = ({ seen, held, sum }: ShapeMonitor) => seen + held.seen + (sum?.evidence ?? 0);
    caller.shapes = caller.shapes.sort((a, b) => getRetentionScore(b) - getRetentionScore(a)).slice(0, MAX_SHAPES);
  }
}

/**
 * Returns the rate of the rarer outcome (shape present or absent) without and with drift, or undefined if that outcome
 * is too common to monitor.
 */
function calculateRates({ seen, traces, held, isRecast, reported }: ShapeMonitor) {
  const rises = seen < traces / 2;
  const [baselineCount, pendingCount] = rises ? [seen, held.seen] : [traces - seen, held.traces - held.seen];
  const rate = Math.max(MIN_RATE, (baselineCount + 0.5) / (traces + 1));
  if (rate > (rises ? MAX_MONITORED_RATE.rise : MAX_MONITORED_RATE.fall)) return undefined;
  const drifted = Math.max(DRIFT_RATE, 3 * rate);
  if (isRecast || reported) return { rises, usual: rate, drifted };
  // A short baseline may have missed an optional argument by chance, so the no-drift rate also includes the pending
  // traces.
  const usual = Math.max(rate, (baselineCount + pendingCount + 0.5) / (traces + held.traces + 1));
  const adaptedDriftRate = Math.max(drifted, (pendingCount + 4 * drifted) / (held.traces + 4));
  return adaptedDriftRate > 1.5 * usual ? { rises, usual, drifted: adaptedDriftRate } : undefined;
}

/**
 * Resets the sum. The pending counts are added to the baseline (`learn`), dropped (`forget`) or replace it (`adopt`).
 */
export function resetShapeMonitor(monitor: ShapeMonitor, pendingAction: 'learn' | 'forget' | 'adopt'): void {
  if (pendingAction === 'adopt') monitor.seen = monitor.traces = 0;
  if (pendingAction !== 'forget') {
    monitor.seen += monitor.held.seen;
    monitor.traces += monitor.held.traces;
  }
  monitor.held.seen = monitor.held.traces = 0;
  monitor.sum = monitor.reported = undefined;
}
