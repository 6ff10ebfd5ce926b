import { isCrossTraceDuplicate } from '../calls/cross-trace-duplicates.js';
import type { NormalizedSpan } from '../calls/types.js';
import { formatCount } from '../common/format.js';
import type { DeadLetterEntry } from '../traces/dead-letters.js';
import {
  ENCODED_BYTES_PER_SPAN,
  type EncodedTrace,
  encodeNormalizedSpans,
  MIN_TRACE_WEIGHT,
} from '../traces/span-codec.js';

/** The limit is per principal, so that one principal cannot displace another's spans from a trace. */
export const MAX_SPANS_IN_TRACE = 200_000;

/** Keeps the first copies up to the limit, and dead-letters the rest. Returns the same array if all fit. */
export function applySpanLimit(
  traceId: string,
  copies: NormalizedSpan[],
): { copies: NormalizedSpan[]; deadLetters: DeadLetterEntry[] } {
  const deadLetters: DeadLetterEntry[] = [];
  if (copies.length <= MAX_SPANS_IN_TRACE) return { copies, deadLetters };
  const reason = `a principal may have ${formatCount(MAX_SPANS_IN_TRACE)} spans in one trace`;
  const byPrincipal = Map.groupBy(copies, (copy) => (isCrossTraceDuplicate(copy) ? undefined : copy.principal));
  for (const [principal, spans] of byPrincipal) {
    if (principal === undefined || spans.length <= MAX_SPANS_IN_TRACE) continue;
    const excess = spans.splice(MAX_SPANS_IN_TRACE);
    const pack = encodeNormalizedSpans(excess);
    deadLetters.push({ principal, traceId, spanId: undefined, reason, spans: excess.length, pack });
  }
  return { copies: [...byPrincipal.values()].flat(), deadLetters };
}

/**
 * A row's size in spans, for `reconcile.windowSpans`. `insertWindows` computes the same value in SQL. Rows that hold
 * only cross-trace duplicates count as 0, because `check` and a ledger batch them differently.
 */
export function getRowWeight({ spanCount, encodedSpans }: EncodedTrace): number {
  if (spanCount === 0) return 0;
  return Math.max(spanCount, Math.floor(Buffer.byteLength(encodedSpans) / ENCODED_BYTES_PER_SPAN), MIN_TRACE_WEIGHT);
}
