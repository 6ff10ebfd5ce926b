// Finds the cross-trace duplicates of calls that share no response id, by their token counts.
import { createReports, isRequestSpan, toCrossTraceDuplicate } from './cross-trace-duplicates.js';
import type { CallCandidate } from './merging/call-candidate.js';
import { CountMatcher, isLogEvent } from './merging/count-matcher.js';
import { MAX_CLOCK_SKEW_US } from './merging/replays.js';
import type { NormalizedSpan } from './types.js';
import { getObservedInput, getOutputTokens } from './usage.js';

const INPUT_RANGE = 2 ** 30;
const OUTPUT_RANGE = 2 ** 22;

/** Spans with equal counts share a key. Keys are stored: changing them needs a migration. */
export function getCountKey(span: NormalizedSpan): number | undefined {
  const usage = span.call?.usage;
  if (!usage || !isRequestSpan(span)) return undefined;
  return (getObservedInput(usage) % INPUT_RANGE) * OUTPUT_RANGE + (getOutputTokens(usage) % OUTPUT_RANGE);
}

/** The index entry of one span. A span's match is in its own time slot or an adjacent one. */
export type CountEntry = [countKey: number, slot: number, isGateway: boolean, responseKey: number];

/** The response key of an entry that no trace or response id links to a client. */
export const UNLINKED_RESPONSE_KEY = -1;

export function createCountEntries(span: NormalizedSpan, responseKey = 0): CountEntry[] {
  const key = getCountKey(span);
  if (key === undefined) return [];
  const slot = Math.floor(span.endUs / MAX_CLOCK_SKEW_US);
  const entry: CountEntry = [key, slot, span.call?.isGateway ?? false, responseKey];
  // A log event with no trace context can be a gateway's client, and like a gateway can repeat another trace's span.
  return isLogEvent(span) && span.parentSpanId === undefined
    ? [entry, [key, slot, true, UNLINKED_RESPONSE_KEY]]
    : [entry];
}

/** Returns the duplicates to add to each trace, given spans that share a count key. */
export function createCountDuplicates(spans: readonly NormalizedSpan[]): NormalizedSpan[] {
  const matcher = new CountMatcher(createReports(spans));
  const clientTraceIds = new Set(matcher.clients.map(({ span }) => span.traceId));
  const clientResponseIds = new Set(matcher.clients.flatMap(({ responseId }) => responseId ?? []));
  // A gateway span that shares a trace or a response id with a client is already matched.
  const unlinked = new Set(
    matcher.gateways.filter(
      ({ span, responseId }) => !clientTraceIds.has(span.traceId) && !clientResponseIds.has(responseId ?? ''),
    ),
  );
  const duplicates: NormalizedSpan[] = [];
  const addDuplicates = ({ span: { traceId } }: CallCandidate, evidence: readonly CallCandidate[]) => {
    for (const { span } of evidence)
      if (span.traceId !== traceId) duplicates.push(toCrossTraceDuplicate(span, traceId));
  };
  for (const event of matcher.clients.filter(isLogEvent)) {
    const request = matcher.findTracedRequest(event);
    if (request) addDuplicates(event, [request]);
  }
  for (const gateway of unlinked) addDuplicates(gateway, matcher.findClient(gateway)?.evidence ?? []);
  for (const client of unlinked.size > 0 ? matcher.clients : []) {
    const contained = matcher.findGateways(client);
    const gateways = contained.length > 0 ? contained : matcher.findSkewedGateways(client);
    if (gateways.some((gateway) => unlinked.has(gateway))) addDuplicates(client, gateways);
  }
  return duplicates;
}
