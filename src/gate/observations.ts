import type { NormalizedSpan, Trace } from '../calls/types.js';
import type { PartDigest } from '../content/types.js';
import type { Anomalies } from './anomalies.js';
import { calculateEffectiveSpans } from './correlation.js';
import { getSpanAt } from './finding.js';
import { getScoringRole, type ScoreSeries } from './score-series.js';
import type { ScorerBaseline } from './scorer-baseline.js';

export interface CallRef {
  spanId: string;
  principal: string;
}

/** One scorer's view of one trace's calls to a tool. */
export interface ScoreSequence {
  scorer: string;
  calls: CallRef[];
  /** The mean raw score, its scale (`centre`, `unit`), and the effective number of independent calls (`weight`). */
  mean: number;
  centre: number;
  unit: number;
  weight: number;
  /** Enough calls are moderately high for this trace alone to show a drift. */
  sustained: boolean;
}

/** One trace's calls to one tool, stored as JSON. Calls in a trace share a cause, so they form one observation. */
export interface DriftObservation {
  tool: string;
  traceId: string;
  timeUs: number;
  calls: (CallRef & { shapes: string[] })[];
  scores: ScoreSequence[];
}

/** Beyond this many calls in a trace, only calls with a new shape are kept. */
const MAX_LISTED_CALLS = 20;
const MAX_SHAPES = 200;
const SUSTAINED = { calls: 4, share: 0.8, z: 2, evidence: 5.5 };
/** Scores are clipped to this. A call above it that also reaches `anomalousScore` is a score anomaly, not drift. */
const MAX_DRIFT_Z = 4;

/** The observations of a window, gathered trace by trace. */
export class ObservationCollector {
  readonly #byTraceAndTool = new Map<string, DriftObservation>();

  getOrCreate(trace: Trace, tool: string): DriftObservation {
    const { traceId } = trace;
    return this.#byTraceAndTool.getOrInsertComputed(traceId + tool, () => ({
      tool,
      traceId,
      timeUs: getSpanAt(trace, 0).startUs,
      calls: [],
      scores: [],
    }));
  }

  list(): DriftObservation[] {
    return [...this.#byTraceAndTool.values()];
  }
}

const getShapes = (parts: PartDigest[]) => parts.flatMap((part) => part.scan?.shapes ?? []);

/** Reads argument shapes from the tool's own spans, or from the model calls that requested it if it has none. */
export function recordShapeObservations(trace: Trace, observations: ObservationCollector): void {
  const calls: { tool: string; span: NormalizedSpan; shapes: string[]; executed: boolean }[] = [];
  for (const span of trace.spans) {
    const { role, entityName, content } = span;
    if (role === 'tool' && entityName !== undefined && content?.arguments) {
      calls.push({ tool: entityName, span, shapes: getShapes(content.arguments), executed: true });
    }
    for (const { scan } of content?.output ?? []) {
      if (scan?.tool && scan.shapes) calls.push({ tool: scan.tool, span, shapes: scan.shapes, executed: false });
    }
  }
  for (const [tool, toolCalls] of Map.groupBy(calls, (call) => call.tool)) {
    const hasOwnSpans = toolCalls.some(({ executed }) => executed);
    const seen = new Set<string>();
    const listedCalls: DriftObservation['calls'] = [];
    for (const { span, shapes, executed } of toolCalls) {
      if (executed !== hasOwnSpans || seen.size >= MAX_SHAPES) continue;
      const previousShapeCount = seen.size;
      for (const shape of shapes) seen.add(`${span.principal}\n${shape}`);
      if (listedCalls.length < MAX_LISTED_CALLS || seen.size > previousShapeCount)
        listedCalls.push({ spanId: span.spanId, principal: span.principal, shapes });
    }
    if (seen.size > 0) observations.getOrCreate(trace, tool).calls = listedCalls;
  }
}

/** Returns each tool's score sequence in a trace, with the indexes of its spans. */
export function buildScoreSequences(
  series: ScoreSeries,
  baseline: ScorerBaseline,
  anomalies: Anomalies | undefined,
): { tool: string; spans: number[]; sequence: ScoreSequence }[] {
  const { trace, scorer, spans, scores, z } = series;
  const getCallSpan = (i: number) => getSpanAt(trace, spans[i] as number);
  // Copied content is a separate event, not evidence that the tool changed.
  const copied = new Set(anomalies?.copies.flat());
  const anomalous = new Set(anomalies?.spans);
  const isExtreme = (i: number) =>
    (z[i] as number) > MAX_DRIFT_Z && (scores[i] as number) >= baseline.settings.anomalousScore;
  const calls = [...z.keys()].filter((i) => getCallSpan(i).role === 'tool' && !copied.has(spans[i] as number));

  return [...Map.groupBy(calls, (i) => getCallSpan(i).entityName ?? '')].flatMap(([tool, toolCalls]) => {
    const scale = baseline.getScale(getScoringRole(getCallSpan(toolCalls[0])));
    if (!tool || !scale?.isRoleSpecific) return [];
    const { centre, unit } = scale;
    const clipped = toolCalls.map((i) => Math.max(-MAX_DRIFT_Z, Math.min(MAX_DRIFT_Z, z[i] as number)));
    const meanZ = clipped.reduce((sum, value) => sum + value, 0) / toolCalls.length;
    const weight = calculateEffectiveSpans(toolCalls.length, baseline.getCorrelation('tool').rho);
    // Individually anomalous calls are reported in any case, so they need less evidence to be reported as one drift.
    const flagged =
      toolCalls.filter((i) => anomalous.has(spans[i] as number)).length >= SUSTAINED.share * toolCalls.length;
    const sustained =
      toolCalls.length >= SUSTAINED.calls &&
      !toolCalls.some(isExtreme) &&
      clipped.filter((value) => value >= SUSTAINED.z).length >= SUSTAINED.share * toolCalls.length &&
      meanZ * Math.sqrt(weight) > (flagged ? MAX_DRIFT_Z : SUSTAINED.evidence);
    const listed = toolCalls
      .slice(0, MAX_LISTED_CALLS)
      .map((i) => ({ spanId: getCallSpan(i).spanId, principal: getCallSpan(i).principal }));
    const sequence = { scorer, calls: listed, mean: centre + meanZ * unit, centre, unit, weight, sustained };
    return [{ tool, spans: toolCalls.map((i) => spans[i] as number), sequence }];
  });
}
