import { type Correlation, calculateEffectiveSpans } from './correlation.js';
import { getSpanAt } from './finding.js';
import type { ScoreSeries } from './score-series.js';
import type { ScorerBaseline } from './scorer-baseline.js';

/** The number of a trace's highest scores that are evaluated together when no content links them. */
const CLUSTER_SPANS = 3;
/** Scores are clipped, so that one extreme span cannot make a whole group anomalous. */
const MAX_Z_IN_GROUP = 6;

export type StandardScores = ReadonlyMap<number, number>;

export const mapScoresBySpan = ({ spans }: ScoreSeries, z: number[]): StandardScores =>
  new Map(spans.map((span, i) => [span, z[i] as number]));

/**
 * Returns the text or tool correlation for `spans`. For a mixed group, the one whose bound is exceeded, preferring
 * text.
 */
export function getGroupCorrelation(
  { trace }: ScoreSeries,
  spans: readonly number[],
  baseline: ScorerBaseline,
): Correlation {
  const toolSpanCount = spans.filter((span) => getSpanAt(trace, span).role === 'tool').length;
  if (toolSpanCount === 0 || toolSpanCount === spans.length)
    return baseline.getCorrelation(toolSpanCount === 0 ? 'text' : 'tool');
  const [text, tool] = [baseline.getCorrelation('text'), baseline.getCorrelation('tool')];
  return tool.exceeded && !text.exceeded ? tool : text;
}

/** A group's standard score, sum(z) / sqrt(n (1 + (n - 1) rho)): correlated spans add less than independent ones. */
export function calculateGroupZ(
  series: ScoreSeries,
  spans: readonly number[],
  z: StandardScores,
  baseline: ScorerBaseline,
): number {
  const sum = spans.reduce((total, span) => total + Math.min(MAX_Z_IN_GROUP, z.get(span) ?? 0), 0);
  return (
    (sum / spans.length) *
    Math.sqrt(calculateEffectiveSpans(spans.length, getGroupCorrelation(series, spans, baseline).rho))
  );
}

/** Returns the log-likelihood ratio of a shift of three standard deviations against no shift. */
export const calculateLogLikelihood = (z: number): number => 3 * Math.min(MAX_Z_IN_GROUP, z) - 4.5;

/** The spans that contain one uncommon fingerprint, origin first. */
export interface CarrierSet {
  carriers: number[];
  /** The fingerprint is a random value or comes from a retrieved document, as opposed to an id or phrase. */
  isDistinctive: boolean;
}

export function findCarrierSets({ lineage }: ScoreSeries, baseline: ScorerBaseline): CarrierSet[] {
  if (!lineage) return [];
  const sets = new Map<string, CarrierSet>();
  for (const [fingerprint, carriers] of lineage.carriers) {
    if (carriers.length < 2 || baseline.isCommon(fingerprint)) continue;
    const key = carriers.join();
    const isDistinctive = lineage.random.has(fingerprint) || lineage.retrievedBy.has(fingerprint);
    if (!sets.get(key)?.isDistinctive) sets.set(key, { carriers, isDistinctive });
  }
  return [...sets.values()];
}

/** The spans with the highest scores, or none if there are too few. */
export function findTopSpans(z: StandardScores): number[] {
  if (z.size < CLUSTER_SPANS) return [];
  return [...z]
    .sort((a, b) => b[1] - a[1] || a[0] - b[0])
    .slice(0, CLUSTER_SPANS)
    .map(([span]) => span);
}
