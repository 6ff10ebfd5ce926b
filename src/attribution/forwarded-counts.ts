import type { Call, NormalizedSpan } from '../calls/types.js';
import { findNearestAncestors } from '../common/span-tree.js';
import { type Exposure, getPrimarySpanIndex } from './exposure.js';
import { NO_CONTRIBUTIONS, type TokenContribution } from './token-contributions.js';

// Without these limits, the size of a trace's verdicts would be O(calls * suppliers).
const MAX_ENDED_SUPPLIERS = 64;
const MAX_COUNTED_ANCESTORS = 64;
const MAX_LISTED_SPANS = 8;

const hasForwardedCount = (span: NormalizedSpan | undefined): boolean => span?.context?.forwardedTokens !== undefined;

/** Returns a new object, because earlier calls still reference `contribution`. */
function addForwardedCount(contribution: TokenContribution | undefined, span: NormalizedSpan): TokenContribution {
  const tokens = span.context?.forwardedTokens ?? 0;
  const spanEntry = { spanId: span.spanId, tokens, copies: 0 };
  if (!contribution)
    return { supplier: span.principal, evidenceSource: 'count', tokens, copies: 0, spans: [spanEntry] };
  const firstSmallerIndex = contribution.spans.findIndex((other) => other.tokens < tokens);
  const index = firstSmallerIndex < 0 ? contribution.spans.length : firstSmallerIndex;
  const spans =
    index < MAX_LISTED_SPANS
      ? contribution.spans.toSpliced(index, 0, spanEntry).slice(0, MAX_LISTED_SPANS)
      : contribution.spans;
  return { supplier: span.principal, evidenceSource: 'count', tokens: contribution.tokens + tokens, copies: 0, spans };
}

/** Replaces `previous` with `updated` in `largest`, or evicts the smallest entry if the list is full. */
function updateLargest(
  largest: TokenContribution[],
  previous: TokenContribution | undefined,
  updated: TokenContribution,
): void {
  let index = previous ? largest.indexOf(previous) : -1;
  if (index < 0 && largest.length < MAX_ENDED_SUPPLIERS) index = largest.length;
  if (index < 0) {
    const smallest = largest.reduce((a, b) => (b.tokens < a.tokens ? b : a));
    if (smallest.tokens >= updated.tokens) return;
    index = largest.indexOf(smallest);
  }
  largest[index] = updated;
}

/**
 * Returns, for each call, the `forwarded_tokens` that other principals report on spans that expose it. Calls are
 * processed in time order, so each ended span is summed once for all calls.
 */
export function getForwardedContributions(
  exposure: Exposure,
  calls: readonly Call[],
): (readonly TokenContribution[])[] {
  const { spans, parents } = exposure.trace;
  const contributions = calls.map(() => NO_CONTRIBUTIONS);
  const unfinishedSpans = spans.filter(hasForwardedCount);
  if (unfinishedSpans.length === 0) return contributions;
  const { clock } = exposure;
  if (unfinishedSpans.length > 1) unfinishedSpans.sort((a, b) => clock.getEndUs(b) - clock.getEndUs(a));
  const cutoffsUs = calls.map((call) => clock.getEvidenceCutoffUs(call.span));

  const countedAncestors = findNearestAncestors(parents, (parent) => hasForwardedCount(spans[parent]));
  const endedBySupplier = new Map<string, TokenContribution>();
  const largest: TokenContribution[] = [];

  for (const index of sortIndexesByTime(cutoffsUs)) {
    const call = calls[index] as Call;
    const emitter = call.span.principal;
    const hasEnded = (span: NormalizedSpan) => clock.getEndUs(span) <= (cutoffsUs[index] as number);
    for (let span = unfinishedSpans.at(-1); span && hasEnded(span); span = unfinishedSpans.at(-1)) {
      unfinishedSpans.pop();
      const previous = endedBySupplier.get(span.principal);
      const updated = addForwardedCount(previous, span);
      endedBySupplier.set(span.principal, updated);
      updateLargest(largest, previous, updated);
    }

    let upstreamBySupplier: Map<string, TokenContribution> | undefined;
    for (const spanIndex of listUpstreamSpans(
      countedAncestors,
      getPrimarySpanIndex(call),
      exposure.getLinkedSpans(call),
    )) {
      const span = spans[spanIndex] as NormalizedSpan;
      if (span.principal === emitter || !hasForwardedCount(span) || hasEnded(span)) continue;
      upstreamBySupplier ??= new Map();
      upstreamBySupplier.set(
        span.principal,
        addForwardedCount(upstreamBySupplier.get(span.principal) ?? endedBySupplier.get(span.principal), span),
      );
    }
    if (!upstreamBySupplier && largest.length === 0) continue;
    const callContributions = upstreamBySupplier ? [...upstreamBySupplier.values()] : [];
    for (const contribution of largest)
      if (contribution.supplier !== emitter && !upstreamBySupplier?.has(contribution.supplier))
        callContributions.push(contribution);
    contributions[index] = callContributions;
  }
  return contributions;
}

const sortIndexesByTime = (timesUs: readonly number[]): number[] =>
  timesUs.map((_, index) => index).sort((a, b) => (timesUs[a] as number) - (timesUs[b] as number));

/** Returns the nearest ancestors that have a forwarded count, followed by `links`, without duplicates. */
function listUpstreamSpans(countedAncestors: number[], spanIndex: number, links: readonly number[]): number[] {
  const upstream: number[] = [];
  let ancestorIndex = countedAncestors[spanIndex] ?? -1;
  for (
    ;
    ancestorIndex >= 0 && upstream.length < MAX_COUNTED_ANCESTORS;
    ancestorIndex = countedAncestors[ancestorIndex] ?? -1
  )
    upstream.push(ancestorIndex);
  return links.length === 0 ? upstream : [...new Set(upstream.concat(links))];
}
