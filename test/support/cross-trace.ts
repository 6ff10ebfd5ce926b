import { assembleTrace } from '../../src/calls/assemble-trace.js';
import { createCountDuplicates, getCountKey } from '../../src/calls/count-duplicates.js';
import { getResponseKey, pairResponseReports } from '../../src/calls/cross-trace-duplicates.js';
import { findRequests, type TraceRequests } from '../../src/calls/find-calls.js';
import type { NormalizedSpan } from '../../src/calls/types.js';

/** Pairs the spans across traces as a ledger does, and evaluates each trace alone. */
export function findRequestsAcrossTraces(spans: NormalizedSpan[]): TraceRequests {
  const groupByKey = (getKey: (span: NormalizedSpan) => number | undefined) =>
    [...Map.groupBy(spans, getKey)].flatMap(([key, group]) => (key === undefined ? [] : [group]));
  const copies = [
    ...spans,
    ...groupByKey(getResponseKey).flatMap((group) => pairResponseReports(group).duplicates),
    ...groupByKey(getCountKey).flatMap(createCountDuplicates),
  ];
  const traces = [...Map.groupBy(copies, (copy) => copy.traceId).values()].map(assembleTrace).map(findRequests);
  return { calls: traces.flatMap(({ calls }) => calls), cacheHits: traces.flatMap(({ cacheHits }) => cacheHits) };
}
