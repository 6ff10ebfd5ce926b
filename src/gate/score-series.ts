import type { NormalizedSpan, Trace } from '../calls/types.js';
import { memoizeByName } from '../common/memoize.js';
import { getSpanAt } from './finding.js';
import type { ContentLineage } from './lineage.js';
import type { ScorerBaseline } from './scorer-baseline.js';

/** One scorer's scores in one trace, in the order of its spans. */
export interface ScoreSeries {
  scorer: string;
  trace: Trace;
  /** False for a trace that an earlier window learned from. */
  isNew: boolean;
  /** Indexes in the trace. */
  spans: number[];
  scores: number[];
  /** Standard scores. Empty while the scorer has too few scores to have a scale. */
  z: number[];
  /** Absent when the trace has no recorded content. */
  lineage: ContentLineage | undefined;
}

const getToolRole = memoizeByName((tool) => `tool:${tool}`);

/** Scores are compared among spans of the same role. Each named tool is a separate role. */
export const getScoringRole = ({ role, entityName }: NormalizedSpan): string =>
  role === 'tool' && entityName !== undefined ? getToolRole(entityName) : role;

/** Appends the trace's series to `byScorer`, one per scorer. */
export function collectSeries(
  trace: Trace,
  isNew: boolean,
  byScorer: Map<string, ScoreSeries[]>,
  lineage: ContentLineage | undefined,
): void {
  const { spans } = trace;
  for (let index = 0; index < spans.length; index++) {
    const { scores } = spans[index] as NormalizedSpan;
    if (!scores) continue;
    for (const [scorer, score] of scores) {
      const scorerSeries = byScorer.getOrInsert(scorer, []);
      let series = scorerSeries[scorerSeries.length - 1];
      if (series?.trace !== trace) {
        series = { scorer, trace, isNew, spans: [], scores: [], z: [], lineage };
        scorerSeries.push(series);
      }
      series.spans.push(index);
      series.scores.push(score);
    }
  }
}

/** Far beyond any threshold, and small enough that sums and squares stay finite. */
const MAX_Z = 1000;

export function normalizeScores(series: ScoreSeries, baseline: ScorerBaseline): void {
  const { trace, spans, scores, z } = series;
  for (let i = 0; i < spans.length; i++) {
    const scale = baseline.getScale(getScoringRole(getSpanAt(trace, spans[i] as number)));
    if (!scale) return;
    z.push(Math.max(-MAX_Z, Math.min(MAX_Z, ((scores[i] as number) - scale.centre) / scale.unit)));
  }
}
