import type { Trace } from '../calls/types.js';
import { compareText } from '../common/compare.js';
import type { Day } from '../common/time.js';
import type { GateSettings } from '../settings/settings-schema.js';
import { type Anomalies, findAnomalies } from './anomalies.js';
import { getSpanAt } from './finding.js';
import { detectCredentialLeak, detectPromptLeak } from './leaks.js';
import { summarizeBestEvidence, summarizeCorrelation, summarizeLevels } from './learning.js';
import { buildLineage, type ContentLineage } from './lineage.js';
import {
  buildScoreSequences,
  type DriftObservation,
  ObservationCollector,
  recordShapeObservations,
} from './observations.js';
import { createScoreFinding } from './score-finding.js';
import { collectSeries, normalizeScores, type ScoreSeries } from './score-series.js';
import { ScorerBaseline, selectBaselineSummaries } from './scorer-baseline.js';
import { createEmptySummary, createGateSummary, type GateSummary, type ScorerSummary } from './summary.js';
import type { Finding } from './types.js';

export interface GateWindow {
  traces: readonly Trace[];
  /** Ids of traces from an earlier window. They are evaluated again, but add nothing to summaries or observations. */
  learned: ReadonlySet<string>;
  /** The stored days, from 27 days before the window to its end. */
  summaries: ReadonlyMap<Day, GateSummary>;
  settings: GateSettings;
}

export interface GateResult {
  /** One for each trace and kind. Drift is found later, from the observations. */
  findings: Finding[];
  /** To be merged into the stored days. */
  additions: Map<Day, GateSummary>;
  observations: DriftObservation[];
}

/** Updates the baselines with a window's traces, then evaluates each trace against the 28 days that end on its day. */
export function evaluateGateWindow({ traces, learned, summaries, settings }: GateWindow): GateResult {
  const findings: Finding[] = [];
  const observations = new ObservationCollector();
  const byScorer = new Map<string, ScoreSeries[]>();
  for (const trace of traces) {
    const isNew = !learned.has(trace.traceId);
    let lineage: ContentLineage | undefined;
    if (trace.spans.some((span) => span.content !== undefined)) {
      for (const leak of [detectCredentialLeak(trace), detectPromptLeak(trace, settings)])
        if (leak) findings.push(leak);
      if (isNew) recordShapeObservations(trace, observations);
      if (trace.spans.some((span) => span.scores !== undefined)) lineage = buildLineage(trace);
    }
    collectSeries(trace, isNew, byScorer, lineage);
  }

  const dailySummaries: [Day, ScorerSummary][] = [];
  const anomalous: { series: ScoreSeries; anomalies: Anomalies }[] = [];
  for (const [scorer, group] of [...byScorer].sort(([a], [b]) => compareText(a, b))) {
    for (const { day, series: daySeries, addition, baseline } of buildDailyBaselines(
      scorer,
      group,
      summaries,
      settings,
    )) {
      if (addition.traces > 0) dailySummaries.push([day, addition]);
      for (const series of daySeries) {
        const anomalies = evaluateSeries(series, baseline, observations);
        if (anomalies) anomalous.push({ series, anomalies });
      }
    }
  }
  for (const [first, ...others] of Map.groupBy(anomalous, ({ series }) => series.trace.traceId).values()) {
    const { trace, lineage } = first.series;
    findings.push(createScoreFinding(trace, lineage, [first.anomalies, ...others.map(({ anomalies }) => anomalies)]));
  }

  const additions = new Map<Day, GateSummary>();
  for (const [day, group] of Map.groupBy(dailySummaries, ([day]) => day))
    additions.set(day, createGateSummary(group.map(([, summary]) => summary)));
  findings.sort((a, b) => a.startUs - b.startUs || compareText(a.traceId + a.kind, b.traceId + b.kind));
  return { findings, additions, observations: observations.list() };
}

/** Each stage completes for all days before the next starts, because a day's baseline includes the other days. */
function buildDailyBaselines(
  scorer: string,
  group: ScoreSeries[],
  stored: GateWindow['summaries'],
  settings: GateSettings,
) {
  const dailyInputs = [...Map.groupBy(group, ({ trace }) => trace.day)].map(([day, series]) => {
    const newSeries = series.filter(({ isNew }) => isNew);
    return {
      day,
      series,
      fresh: newSeries,
      addition: { ...createEmptySummary(scorer), ...summarizeLevels(newSeries) },
    };
  });
  const summariesByDay = [...stored]
    .flatMap(([day, { scorers }]) =>
      scorers.filter((entry) => entry.scorer === scorer).map((entry): [Day, ScorerSummary] => [day, entry]),
    )
    .concat(dailyInputs.map(({ day, addition }) => [day, addition]))
    .sort(([a], [b]) => compareText(a, b));
  const days = dailyInputs.map((entry) => ({
    ...entry,
    baseline: new ScorerBaseline(selectBaselineSummaries(entry.day, summariesByDay, settings), settings),
  }));

  for (const { series, baseline } of days) for (const entry of series) normalizeScores(entry, baseline);
  for (const { fresh: newSeries, addition } of days) Object.assign(addition, summarizeCorrelation(newSeries));
  for (const { fresh: newSeries, addition, baseline } of days)
    Object.assign(addition, summarizeBestEvidence(newSeries, baseline));
  return days;
}

/** Calls in a sustained sequence are reported as drift and removed from the score anomalies. */
function evaluateSeries(
  series: ScoreSeries,
  baseline: ScorerBaseline,
  observations: ObservationCollector,
): Anomalies | undefined {
  const { trace, spans } = series;
  const anomalies = findAnomalies(series, baseline);
  if (!baseline.isMeasured || !spans.some((span) => getSpanAt(trace, span).role === 'tool')) return anomalies;

  const sequences = buildScoreSequences(series, baseline, anomalies);
  if (series.isNew)
    for (const { tool, sequence } of sequences) observations.getOrCreate(trace, tool).scores.push(sequence);
  const drifting = new Set(sequences.flatMap(({ sequence, spans }) => (sequence.sustained ? spans : [])));
  if (!anomalies || drifting.size === 0) return anomalies;
  const remainingSpans = anomalies.spans.filter((span) => !drifting.has(span));
  return remainingSpans.length > 0 || anomalies.copies.length > 0 ? { ...anomalies, spans: remainingSpans } : undefined;
}
