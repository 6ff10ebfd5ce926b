import { compareText } from '../common/compare.js';
import { toDay } from '../common/time.js';
import { isCrossTraceDuplicate } from './cross-trace-duplicates.js';
import { resolveCopies } from './span-copies.js';
import type { NormalizedSpan, Trace } from './types.js';

const compareTraceOrder = (a: NormalizedSpan, b: NormalizedSpan): number =>
  a.startUs - b.startUs || compareText(a.spanId, b.spanId) || compareText(a.principal, b.principal);

/** Builds a trace from every copy received of its spans and log records. With only log records it has no spans. */
export function assembleTrace(copies: NormalizedSpan[]): Trace {
  let spans = copies.toSorted(compareTraceOrder);
  const earliest = spans[0];
  if (!earliest) throw new Error('a trace needs at least one span or log record');

  const spansWithDuplicates = spans.some(isCrossTraceDuplicate) ? spans : undefined;
  if (spansWithDuplicates) spans = spans.filter((span) => !isCrossTraceDuplicate(span));

  let indexes = indexById(spans);
  if (indexes.size < spans.length || spans.some((span) => span.role === 'log')) {
    spans = [...Map.groupBy(spans, (span) => span.spanId).values()]
      .flatMap((received) => (received.length === 1 && received[0].role !== 'log' ? received : resolveCopies(received)))
      .sort(compareTraceOrder);
    indexes = indexById(spans);
  }
  const parents = findParents(spans, indexes);
  breakCycles(spans, parents);
  return { traceId: earliest.traceId, spans, parents, day: toDay((spans[0] ?? earliest).startUs), spansWithDuplicates };
}

/** The first span that has each id. */
function indexById(spans: NormalizedSpan[]): Map<string, number> {
  const indexes = new Map<string, number>();
  for (let index = spans.length - 1; index >= 0; index--) indexes.set((spans[index] as NormalizedSpan).spanId, index);
  return indexes;
}

/**
 * If principals share a span id, the parent is the span of the child's own principal, so no other can insert itself
 * between them.
 */
function findParents(spans: NormalizedSpan[], indexes: Map<string, number>): number[] {
  const indexByIdAndPrincipal =
    indexes.size < spans.length
      ? new Map(spans.map((span, index) => [span.spanId + span.principal, index]))
      : undefined;
  return spans.map(({ parentSpanId, principal }) =>
    parentSpanId === undefined
      ? -1
      : (indexByIdAndPrincipal?.get(parentSpanId + principal) ?? indexes.get(parentSpanId) ?? -1),
  );
}

/** Breaks each cycle at its earliest edge between two principals, or else above its earliest span. */
function breakCycles(spans: NormalizedSpan[], parents: number[]): void {
  if (parents.every((parent, index) => parent < index)) return;
  const reachedFrom = new Int32Array(parents.length).fill(-1);
  const getParent = (index: number) => parents[index] as number;
  for (let start = 0; start < parents.length; start++) {
    let index = start;
    for (; index >= 0 && reachedFrom[index] === -1; index = getParent(index)) reachedFrom[index] = start;
    if (index < 0 || reachedFrom[index] !== start) continue;

    const cycle = [index];
    for (let next = getParent(index); next !== index; next = getParent(next)) cycle.push(next);
    const crossings = cycle.filter((member) => spans[member]?.principal !== spans[getParent(member)]?.principal);
    parents[(crossings.length > 0 ? crossings : cycle).reduce((a, b) => Math.min(a, b))] = -1;
  }
}
