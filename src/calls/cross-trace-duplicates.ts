// A gateway that does not continue its client's trace reports the same call in a trace of its own, and a response cache
// repeats a call in later traces. Each such trace receives a copy of the other traces' spans that decide its call, its
// cross-trace duplicates, so that it can still be evaluated alone.
import { CallCandidate } from './merging/call-candidate.js';
import { classifyReports, MAX_SPANS_PER_RESPONSE } from './merging/replays.js';
import { createCrossTraceLocation, hasBillableCall } from './merging/span-location.js';
import { isUniqueId, toResponseKey } from './response-id.js';
import type { NormalizedSpan } from './types.js';

export const isCrossTraceDuplicate = (copy: NormalizedSpan): boolean => copy.role === 'duplicate';

/** Whether the span is a trace's own report of one request. */
export const isRequestSpan = (span: NormalizedSpan): boolean =>
  span.call?.level === 'request' && !isCrossTraceDuplicate(span) && hasBillableCall(span);

/** Spans that may report one response share a key, however far apart they are in time. */
export function getResponseKey(span: NormalizedSpan): number | undefined {
  const id = span.call?.responseId;
  return id && isUniqueId(id) && isRequestSpan(span) ? toResponseKey(id) : undefined;
}

const getOriginTraceId = (copy: NormalizedSpan): string =>
  (isCrossTraceDuplicate(copy) && copy.links?.[0]?.traceId) || copy.traceId;

/** Copies only the call fields of `span`, as a duplicate stored in trace `traceId`. */
export const toCrossTraceDuplicate = (span: NormalizedSpan, traceId: string): NormalizedSpan => ({
  traceId,
  spanId: span.spanId,
  parentSpanId: undefined,
  name: '',
  startUs: span.startUs,
  endUs: span.endUs,
  failed: span.failed,
  principal: span.principal,
  principalFrom: span.principalFrom,
  service: span.service,
  role: 'duplicate',
  entityName: undefined,
  sampled: false,
  links: [{ traceId: getOriginTraceId(span), spanId: span.spanId }],
  call: span.call,
  context: undefined,
  scores: undefined,
  ancestor: undefined,
  content: undefined,
});

/** One report for each distinct request span or duplicate in `copies`, with its original trace id. */
export function createReports(copies: readonly NormalizedSpan[]): CallCandidate[] {
  const spans = copies
    .filter((copy) => isCrossTraceDuplicate(copy) || isRequestSpan(copy))
    .map((copy) => toCrossTraceDuplicate(copy, getOriginTraceId(copy)));
  const distinct =
    new Set(spans.map((span) => span.spanId)).size === spans.length
      ? spans
      : [...new Map(spans.map((span) => [JSON.stringify(span), span])).values()];
  return distinct.map((span) => new CallCandidate(createCrossTraceLocation(span)));
}

/** Groups reports by response id, where that id can identify a response across traces. */
export const groupByResponse = (reports: readonly CallCandidate[]): CallCandidate[][] => [
  ...Map.groupBy(
    reports.filter(({ responseId }) => responseId && isUniqueId(responseId)),
    ({ responseId }) => responseId,
  ).values(),
];

export interface ResponsePairing {
  duplicates: NormalizedSpan[];
  /** The traces to compare later reports with. More than `MAX_SPANS_PER_RESPONSE` of them means a reused id. */
  traceIds: string[];
}

/** Returns the duplicates to add to each trace, given spans that share a response key. */
export function pairResponseReports(spans: readonly NormalizedSpan[]): ResponsePairing {
  const duplicates: NormalizedSpan[] = [];
  const originalTraceIds: string[] = [];
  for (const reports of groupByResponse(createReports(spans))) {
    const { originals, replays } = classifyReports(reports);
    // One more than the limit is enough for each trace to see that the id is reused.
    const shared = originals.slice(0, MAX_SPANS_PER_RESPONSE + 1);
    originalTraceIds.push(...shared.map(({ span }) => span.traceId));
    const evidenceByTrace = new Map(reports.map(({ span }) => [span.traceId, new Set(shared)]));
    for (const [replay, witness] of replays) {
      evidenceByTrace.get(replay.span.traceId)?.add(witness);
      // A marked gateway span must learn that its client reports the cache hit, so that it is counted once.
      if (replays.get(witness) === witness) evidenceByTrace.get(witness.span.traceId)?.add(replay);
    }
    for (const [traceId, evidence] of evidenceByTrace)
      for (const { span } of evidence)
        if (span.traceId !== traceId) duplicates.push(toCrossTraceDuplicate(span, traceId));
  }
  const traceCount = Math.max(new Set(originalTraceIds).size, MAX_SPANS_PER_RESPONSE);
  return {
    duplicates,
    traceIds: [...new Set([...originalTraceIds, ...spans.map((span) => span.traceId)])].slice(0, traceCount),
  };
}
