import { withNote } from '../../dialects/notes.js';
import type { Call, Trace } from '../types.js';
import { getObservedInput, getOutputTokens } from '../usage.js';

/**
 * Marks the copies of a span that was sent under several principals' keys. One copy stays billable: that of the
 * principal whose span is its parent or that its service is named after, or else the first by name.
 */
export function markSharedSpans(calls: Call[], { spans, parents }: Trace): Call[] {
  if (calls.length < 2 || new Set(calls.map(({ span }) => span.spanId)).size === calls.length) return calls;
  const rankOwnership = ({ span, spanIndexes: [index = -1] }: Call) =>
    2 * Number(spans[parents[index] ?? -1]?.principal === span.principal) +
    Number(span.service.startsWith(span.principal));
  const getSpanKey = ({ span, usage }: Call) =>
    [
      span.spanId,
      Math.round(span.startUs / 1000),
      usage && getObservedInput(usage),
      usage && getOutputTokens(usage),
    ].join();
  const copies = new Set(
    [...Map.groupBy(calls, getSpanKey).values()].flatMap((group) =>
      group.sort((a, b) => rankOwnership(b) - rankOwnership(a)).slice(1),
    ),
  );
  return calls.map((call) => (copies.has(call) ? { ...call, notes: withNote(call.notes, 'sent-by-two-keys') } : call));
}
