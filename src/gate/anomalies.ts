import type { Correlation } from './correlation.js';
import {
  type CarrierSet,
  calculateGroupZ,
  calculateLogLikelihood,
  findCarrierSets,
  findTopSpans,
  getGroupCorrelation,
  mapScoresBySpan,
  type StandardScores,
} from './evidence.js';
import { getSpanAt } from './finding.js';
import { findMaxValue } from './learning.js';
import type { ScoreSeries } from './score-series.js';
import { FLAG_Z, type ScorerBaseline } from './scorer-baseline.js';

/** One scorer's anomalies in one trace, before they are grouped into events. Spans are identified by index. */
export interface Anomalies {
  scorer: string;
  /** Sets of spans that carry the same copied content, each with its origin first. */
  copies: number[][];
  /** Spans that are anomalous individually, or as the trace's top-scoring cluster. */
  spans: number[];
  /** Spans with z >= `RAISED_Z`: not anomalous, but they can join an event that other spans establish. */
  raised: number[];
  /** Spans with z >= `LIKELY_Z`: they can be an event's origin without introducing new content. */
  likely: Set<number>;
  correlation: Correlation;
}

const RAISED_Z = 1.4;
const LIKELY_Z = 2.5;

/** Reads only the scores of candidate spans, so adding normal spans to a trace does not change the result. */
export function findAnomalies(series: ScoreSeries, baseline: ScorerBaseline): Anomalies | undefined {
  const { anomalousScore } = baseline.settings;
  const standardScores =
    baseline.isMeasured && series.z.length > 0
      ? series.z
      : series.scores.map((score) => (score >= anomalousScore ? FLAG_Z : 0));
  const threshold = standardScores === series.z ? baseline.getThreshold('span') : FLAG_Z;
  if (findMaxValue(standardScores) < (series.lineage ? Math.min(LIKELY_Z, threshold) : threshold)) return undefined;

  const z = mapScoresBySpan(series, standardScores);
  const getSpansAbove = (minZ: number) => series.spans.filter((span) => (z.get(span) as number) >= minZ);
  const anomalousSpans = new Set(getSpansAbove(threshold));
  const copies = selectCopyGroups(series, z, anomalousSpans, baseline);
  const spans = anomalousSpans.size > 0 || copies.length > 0 ? [...anomalousSpans] : findCluster(series, z, baseline);
  if (spans.length === 0 && copies.length === 0) return undefined;
  const correlation = getGroupCorrelation(series, spans.concat(copies.flat()), baseline);
  return {
    scorer: series.scorer,
    copies,
    spans,
    raised: getSpansAbove(RAISED_Z),
    likely: new Set(getSpansAbove(LIKELY_Z)),
    correlation,
  };
}

/**
 * Processes carrier sets in descending likelihood, so that an id that a leak's spans share by chance is not taken as
 * its cause.
 */
function selectCopyGroups(
  series: ScoreSeries,
  z: StandardScores,
  anomalousSpans: Set<number>,
  baseline: ScorerBaseline,
): number[][] {
  const filterScored = (spans: number[]) => spans.filter((span) => z.has(span));
  const sumLikelihoods = (spans: number[]) =>
    filterScored(spans).reduce((sum, span) => sum + calculateLogLikelihood(z.get(span) as number), 0);
  const isLikely = (span: number) => (z.get(span) ?? 0) >= LIKELY_Z;
  /** The spans are jointly anomalous, and more likely as a group than their highest-scoring span alone. */
  const isSignificant = (spans: number[]) => {
    const scored = filterScored(spans);
    if (scored.length < 2 || sumLikelihoods(scored) <= findMaxValue(scored.map((span) => sumLikelihoods([span]))))
      return false;
    return (
      scored.some((span) => anomalousSpans.has(span)) ||
      calculateGroupZ(series, scored, z, baseline) >= baseline.getThreshold('carriers')
    );
  };
  const originBySpan = new Map<number, number>();

  /** Returns the spans that a set adds to the groups selected so far, with the cause first. */
  function getCopyGroup({ carriers, isDistinctive }: CarrierSet): number[] | undefined {
    const origin = carriers[0] as number;
    const cause = originBySpan.get(origin) ?? origin;
    const unassigned = carriers.filter((span) => !originBySpan.has(span));
    // A second value with its own origin is a second event, even if the same spans echo both.
    const hasOwnOrigin = isDistinctive && !originBySpan.has(origin) && isLikely(origin);
    if (isSignificant(unassigned) || (hasOwnOrigin && isSignificant(carriers))) return [cause].concat(unassigned);
    const anomalousUnassigned = unassigned.filter((span) => anomalousSpans.has(span));
    if (anomalousUnassigned.length > 1) return [cause].concat(anomalousUnassigned);

    // An anomalous span that shares content with an event joins it, and becomes its cause if it came first.
    const [singleSpan] = anomalousUnassigned;
    const assignedSpan = carriers.find((span) => originBySpan.has(span) && isLikely(span));
    if (singleSpan === undefined || assignedSpan === undefined) return undefined;
    const assignedOrigin = originBySpan.get(assignedSpan) as number;
    return singleSpan < assignedOrigin && carriers.indexOf(singleSpan) < carriers.indexOf(assignedSpan)
      ? [singleSpan, assignedOrigin]
      : [assignedOrigin, singleSpan];
  }

  const candidates = findCarrierSets(series, baseline)
    .map((set) => ({ ...set, carriers: filterSuspectCarriers(set, z) }))
    .filter(({ carriers }) => carriers.length > 1)
    .map((set) => ({ set, weight: sumLikelihoods(set.carriers), origin: set.carriers[0] as number }))
    .sort((a, b) => b.weight - a.weight || a.origin - b.origin);
  // Echoes of one value often also share wording that their origin does not have.
  const sourceByEchoes = new Map(
    candidates.flatMap(({ set, origin }) => (set.isDistinctive ? [[set.carriers.slice(1).join(), origin]] : [])),
  );
  const copies: number[][] = [];
  for (const { set } of candidates) {
    const copy = [...new Set(getCopyGroup(set))];
    if (copy.length === 0) continue;
    const source = set.isDistinctive ? undefined : sourceByEchoes.get(copy.join());
    if (source !== undefined && !originBySpan.has(source)) copy.unshift(source);
    copies.push(copy);
    for (const span of copy) originBySpan.set(span, copy[0] as number);
  }
  return copies;
}

/** An id or phrase that a normal span also repeats is not the anomaly, so only its high-scoring carriers are kept. */
function filterSuspectCarriers({ carriers, isDistinctive }: CarrierSet, z: StandardScores): number[] {
  const isOrdinary = (span: number) => (z.get(span) ?? RAISED_Z) < RAISED_Z;
  if (isDistinctive || !carriers.slice(1).some(isOrdinary)) return carriers;
  return carriers.filter((span) => (z.get(span) ?? 0) >= LIKELY_Z);
}

/**
 * Echoes that share no text appear only as several raised scores. They form one event, and only if the correlation
 * bound is exceeded.
 */
function findCluster(series: ScoreSeries, z: StandardScores, baseline: ScorerBaseline): number[] {
  const topSpans = findTopSpans(z);
  const isEligible = (span: number) => (z.get(span) as number) >= LIKELY_Z && getSpanAt(series.trace, span).content;
  if (topSpans.length === 0 || !topSpans.every(isEligible) || !getGroupCorrelation(series, topSpans, baseline).exceeded)
    return [];
  return calculateGroupZ(series, topSpans, z, baseline) >= baseline.getThreshold('cluster') ? topSpans : [];
}
