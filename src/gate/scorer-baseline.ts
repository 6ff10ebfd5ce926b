import { BASELINE_DAYS } from '../baselines/baseline-range.js';
import { addDays, type Day } from '../common/time.js';
import type { GateSettings } from '../settings/settings-schema.js';
import { type Correlation, calculateCorrelation, mergeCorrelationSums } from './correlation.js';
import { calculateSpread, countValues, type Histogram, mergeHistograms } from './histogram.js';
import { countFingerprints, type EvidenceKind, type ScorerSummary } from './summary.js';

/** Turns a raw score into a standard one: z = (score - centre) / unit. */
export interface ScoreScale {
  centre: number;
  unit: number;
  /** The scale was measured on this role's own spans, not on a fallback pool. */
  isRoleSpecific: boolean;
}

const MIN_SCORES_PER_ROLE = 30;
/** The standard score of a raised flag, for scorers whose scores have no measurable spread. */
export const FLAG_Z = 6;
/** The minimum threshold for group evidence, however uniform the baseline's traces are. */
const MIN_GROUP_THRESHOLD = 3.2;
/** The MAD underestimates on small samples, so it is multiplied by 1 + this / n. */
const SMALL_SAMPLE_WIDENING = 6;
const COMMON_FINGERPRINT = { share: 0.05, traces: 5 };

/** Selects the summaries of the 28 days ending on `day`, adding later days until they reach `baselineTraces` traces. */
export function selectBaselineSummaries(
  day: Day,
  days: [Day, ScorerSummary][],
  settings: GateSettings,
): ScorerSummary[] {
  const from = addDays(day, 1 - BASELINE_DAYS);
  const until = addDays(day, BASELINE_DAYS);
  const selected: ScorerSummary[] = [];
  let traces = 0;
  let lastDay = day;
  for (const [summaryDay, summary] of days) {
    if (summaryDay < from) continue;
    if (summaryDay > lastDay && (traces >= settings.baselineTraces || summaryDay >= until)) break;
    if (summaryDay > lastDay) lastDay = summaryDay;
    selected.push(summary);
    traces += summary.traces;
  }
  return selected;
}

/**
 * The baseline of one scorer on one day. Each part is computed lazily, because a window learns in stages: score levels,
 * then correlation and fingerprints, then each trace's strongest evidence.
 */
export class ScorerBaseline {
  /** The summaries have at least `baselineTraces` traces. */
  readonly isMeasured: boolean;
  readonly #traceCount: number;
  readonly #levels: Map<string, ScorerSummary['levels']>;
  readonly #scales = new Map<string, ScoreScale | undefined>();
  readonly #thresholds = new Map<EvidenceKind, number>();
  readonly #correlations: { text?: Correlation; tool?: Correlation } = {};
  #fingerprintCounts: Map<string, number> | undefined;

  constructor(
    private readonly summaries: readonly ScorerSummary[],
    readonly settings: GateSettings,
  ) {
    this.#traceCount = summaries.reduce((sum, { traces }) => sum + traces, 0);
    this.isMeasured = this.#traceCount >= settings.baselineTraces;
    this.#levels = Map.groupBy(
      summaries.flatMap(({ levels }) => levels),
      ([role]) => role,
    );
  }

  /** A role with too few scores falls back to the scale of all tools, then to that of all spans. */
  getScale(role: string): ScoreScale | undefined {
    let scale = this.#scales.get(role);
    if (scale || this.#scales.has(role)) return scale;
    // The empty role stands for all spans.
    const pooled = role === '' || role === 'tool';
    const levels = pooled
      ? [...this.#levels].flatMap(([otherRole, roleLevels]) => (otherRole.startsWith(role) ? roleLevels : []))
      : (this.#levels.get(role) ?? []);
    const scores = mergeHistograms(levels.map(([, histogram]) => histogram));
    if (countValues(scores) >= MIN_SCORES_PER_ROLE) scale = this.#calculateScale(scores);
    else if (role !== '') {
      const fallbackScale = this.getScale(role.startsWith('tool:') ? 'tool' : '');
      scale = fallbackScale && { ...fallbackScale, isRoleSpecific: false };
    }
    this.#scales.set(role, scale);
    return scale;
  }

  #calculateScale(scores: Histogram): ScoreScale {
    const { count, median, deviation } = calculateSpread(scores);
    if (deviation > 0)
      return { centre: median, unit: deviation * (1 + SMALL_SAMPLE_WIDENING / count), isRoleSpecific: true };
    // Most scores are equal, so treat them as flags: `anomalousScore` maps to `FLAG_Z`, or twice the median does if the
    // median is already above it.
    const gap = this.settings.anomalousScore - median;
    return { centre: median, unit: (gap > 0 ? gap : Math.abs(median) || 1) / FLAG_Z, isRoleSpecific: true };
  }

  getCorrelation(kind: 'text' | 'tool'): Correlation {
    this.#correlations[kind] ??= calculateCorrelation(
      mergeCorrelationSums(this.summaries.map((summary) => summary[kind])),
      kind === 'text' ? this.settings.textBound : this.settings.toolBound,
      this.settings,
    );
    return this.#correlations[kind];
  }

  /**
   * Common fingerprints (boilerplate phrases, well-known ids) occur in unrelated spans and are not evidence of copying.
   */
  isCommon(fingerprint: string): boolean {
    this.#fingerprintCounts ??= countFingerprints(this.summaries);
    return (
      (this.#fingerprintCounts.get(fingerprint) ?? 0) >=
      Math.max(COMMON_FINGERPRINT.traces, COMMON_FINGERPRINT.share * this.#traceCount)
    );
  }

  /**
   * Derived from per-trace maxima, so that long traces raise no more false alarms, with median and MAD, because the
   * baseline includes faulty traces.
   */
  getThreshold(evidence: EvidenceKind): number {
    let threshold = this.#thresholds.get(evidence);
    if (threshold === undefined) {
      const { count, median, deviation } = calculateSpread(
        mergeHistograms(this.summaries.map(({ best }) => best[evidence])),
      );
      const measuredThreshold =
        this.isMeasured && count >= MIN_SCORES_PER_ROLE ? median + this.settings.traceDeviations * deviation : 0;
      threshold = Math.max(measuredThreshold, evidence === 'span' ? this.settings.spanDeviations : MIN_GROUP_THRESHOLD);
      this.#thresholds.set(evidence, threshold);
    }
    return threshold;
  }
}
