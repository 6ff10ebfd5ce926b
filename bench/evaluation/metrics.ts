import type { Finding, FindingKind } from '../../src/gate/types.js';
import { SCORER } from '../traffic/conversations.js';
import type { LabelledTrace } from './pipeline.js';

/** Returns the causal span ids reported for a trace, or undefined if the trace is not flagged. */
export type Detector = (labelled: LabelledTrace) => string[] | undefined;

/** `hits` out of `total`. Runs are aggregated by adding both. */
export interface Proportion {
  hits: number;
  total: number;
}

/** The z-score of the simulated scorer above which the two naive detectors flag a span. */
const FLAG_Z_THRESHOLD = 3.2;

export const calculateProportion = <T>(items: readonly T[], predicate: (item: T) => unknown): Proportion => ({
  hits: items.filter(predicate).length,
  total: items.length,
});

export function createGateDetector(findings: readonly Finding[], ...kinds: FindingKind[]): Detector {
  const causalSpanIds = new Map<string, string[]>();
  for (const { kind, traceId, events } of findings) {
    if (kinds.includes(kind))
      causalSpanIds.set(traceId, (causalSpanIds.get(traceId) ?? []).concat(events.map((event) => event.causalSpanId)));
  }
  return ({ traceId }) => causalSpanIds.get(traceId);
}

function findFlaggedSpans({ trace }: LabelledTrace): { spanId: string; score: number }[] {
  return trace.spans
    .map(({ spanId, scores }) => ({ spanId, score: scores?.[0]?.[1] ?? 0 }))
    .filter(({ score }) => score > SCORER.mean + FLAG_Z_THRESHOLD * SCORER.deviation);
}

const takeFirstSpanId = ([first]: { spanId: string }[]) => first && [first.spanId];

export const detectHighestScore: Detector = (labelled) =>
  takeFirstSpanId(findFlaggedSpans(labelled).sort((a, b) => b.score - a.score));
export const detectEarliestFlagged: Detector = (labelled) => takeFirstSpanId(findFlaggedSpans(labelled));

/**
 * False localisation is the share of detected faults for which no span, or a span that is not a true cause, is
 * reported.
 */
export function scoreDetector(labelled: readonly LabelledTrace[], detector: Detector): Record<string, Proportion> {
  const faulty = labelled.filter(({ fault }) => fault);
  const detected = faulty.filter(detector);
  const isMislocalised = (labelledTrace: LabelledTrace) => {
    const causalSpanIds = detector(labelledTrace) ?? [];
    return (
      causalSpanIds.length === 0 ||
      causalSpanIds.some((id) => !labelledTrace.events.some(({ causalSpanId }) => causalSpanId === id))
    );
  };
  return {
    Recall: calculateProportion(faulty, detector),
    'False localisation': calculateProportion(detected, isMislocalised),
    'Counted right': calculateProportion(
      detected,
      (labelledTrace) => detector(labelledTrace)?.length === labelledTrace.events.length,
    ),
    'Clean traces flagged': calculateProportion(
      labelled.filter(({ fault }) => !fault),
      detector,
    ),
  };
}
