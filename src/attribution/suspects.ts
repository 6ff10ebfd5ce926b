import type { Call, NormalizedSpan } from '../calls/types.js';
import { walkDepthFirst } from '../common/span-tree.js';
import { type Exposure, getPrimarySpanIndex } from './exposure.js';

/**
 * Finds each call's second suspect, if it has one: a foreign principal with no span among the call's ancestors or links, and
 * with a span that ended before the call started. Principals are ranked by their first end time. The traversal
 * maintains a segment tree of the minimum rank that is not on the current path, so each span and link costs O(log
 * principals).
 */
export function findSecondSuspects(exposure: Exposure, calls: readonly Call[]): Map<Call, NormalizedSpan> {
  const { spans, parents } = exposure.trace;
  const firstEndedSpans = exposure.getFirstEndedSpans();
  const principalCount = firstEndedSpans.length;
  const ranks = new Map(firstEndedSpans.map((span, rank) => [span.principal, rank]));
  const spansOnPath = new Int32Array(principalCount);
  const minRankTree = new Int32Array(2 * principalCount).fill(principalCount);

  function updateRank(rank: number, delta: number): void {
    spansOnPath[rank] = (spansOnPath[rank] ?? 0) + delta;
    minRankTree[principalCount + rank] = spansOnPath[rank] === 0 ? rank : principalCount;
    for (let node = (principalCount + rank) >> 1; node > 0; node >>= 1) {
      minRankTree[node] = Math.min(
        minRankTree[2 * node] ?? principalCount,
        minRankTree[2 * node + 1] ?? principalCount,
      );
    }
  }
  function updateSpan(spanIndex: number, delta: number): void {
    const rank = ranks.get((spans[spanIndex] as NormalizedSpan).principal);
    if (rank !== undefined) updateRank(rank, delta);
  }
  for (let rank = 0; rank < principalCount; rank++) updateRank(rank, 0);

  const callBySpanIndex = new Map(calls.map((call) => [getPrimarySpanIndex(call), call]));
  const suspects = new Map<Call, NormalizedSpan>();
  function enterSpan(spanIndex: number): void {
    updateSpan(spanIndex, 1);
    const call = callBySpanIndex.get(spanIndex);
    if (!call) return;
    const links = exposure.getLinkedSpans(call);
    for (const link of links) updateSpan(link, 1);
    const suspect = firstEndedSpans[minRankTree[1] ?? principalCount];
    if (suspect && exposure.hasEndedBefore(suspect, call)) suspects.set(call, suspect);
    for (const link of links) updateSpan(link, -1);
  }
  walkDepthFirst(parents, enterSpan, (spanIndex) => updateSpan(spanIndex, -1));
  return suspects;
}
