import { CorrelationCounter } from './correlation.js';
import { calculateGroupZ, findCarrierSets, findTopSpans, mapScoresBySpan } from './evidence.js';
import { getSpanAt } from './finding.js';
import { createHistogram } from './histogram.js';
import { getScoringRole, type ScoreSeries } from './score-series.js';
import type { ScorerBaseline } from './scorer-baseline.js';
import type { ScorerSummary } from './summary.js';

// Each function takes one scorer's new series for one day, and requires a baseline that includes the results of the
// functions before it.

export function summarizeLevels(seriesList: ScoreSeries[]): Pick<ScorerSummary, 'traces' | 'levels'> {
  const byRole = new Map<string, number[]>();
  for (const { trace, spans, scores } of seriesList) {
    for (let i = 0; i < spans.length; i++) {
      const role = getScoringRole(getSpanAt(trace, spans[i] as number));
      byRole.getOrInsert(role, []).push(scores[i] as number);
    }
  }
  return { traces: seriesList.length, levels: [...byRole].map(([role, scores]) => [role, createHistogram(scores)]) };
}

export function summarizeCorrelation(seriesList: ScoreSeries[]): Pick<ScorerSummary, 'text' | 'tool' | 'atoms'> {
  const [text, tool] = [new CorrelationCounter(), new CorrelationCounter()];
  const fingerprintCounts = new Map<string, number>();
  for (const { trace, spans, z, lineage } of seriesList) {
    for (let i = 0; i < z.length; i++)
      (getSpanAt(trace, spans[i] as number).role === 'tool' ? tool : text).add(z[i] as number);
    text.endTrace();
    tool.endTrace();
    if (!lineage) continue;
    for (const [fingerprint, carriers] of lineage.carriers)
      if (carriers.length > 1) fingerprintCounts.set(fingerprint, (fingerprintCounts.get(fingerprint) ?? 0) + 1);
  }
  return { text: text.getSums(), tool: tool.getSums(), atoms: [...fingerprintCounts] };
}

export function findMaxValue(values: readonly number[]): number {
  let max = Number.NEGATIVE_INFINITY;
  for (const value of values) if (value > max) max = value;
  return max;
}

export function summarizeBestEvidence(
  seriesList: ScoreSeries[],
  baseline: ScorerBaseline,
): Pick<ScorerSummary, 'best'> {
  const span: number[] = [];
  const carriers: number[] = [];
  const cluster: number[] = [];
  for (const series of seriesList) {
    if (series.z.length === 0) continue;
    span.push(findMaxValue(series.z));
    if (!series.lineage) continue;
    const z = mapScoresBySpan(series, series.z);
    const sets = findCarrierSets(series, baseline)
      .map((set) => set.carriers.filter((carrier) => z.has(carrier)))
      .filter((scored) => scored.length > 1);
    if (sets.length > 0) carriers.push(findMaxValue(sets.map((set) => calculateGroupZ(series, set, z, baseline))));
    const topSpans = findTopSpans(z);
    if (topSpans.length > 0) cluster.push(calculateGroupZ(series, topSpans, z, baseline));
  }
  return {
    best: { span: createHistogram(span), carriers: createHistogram(carriers), cluster: createHistogram(cluster) },
  };
}
