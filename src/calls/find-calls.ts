import { withNote } from '../dialects/notes.js';
import { correctCalls, correctSpans } from './corrections/index.js';
import { buildMergedCall, buildSingleSpanCall, withGateways } from './merging/build-call.js';
import { type CandidateGroup, readCacheMarks } from './merging/cache-marks.js';
import { CallCandidate } from './merging/call-candidate.js';
import { CrossTraceMatcher } from './merging/cross-trace.js';
import { findClients } from './merging/gateways.js';
import { joinNested } from './merging/nested.js';
import { joinRepeated } from './merging/repeated.js';
import { isMarkedCached } from './merging/replays.js';
import { dropRollUps } from './merging/roll-ups.js';
import { markSharedSpans } from './merging/shared-spans.js';
import { joinSiblings } from './merging/siblings.js';
import { buildSpanLocations, hasBillableCall } from './merging/span-location.js';
import type { Call, NormalizedCall, NormalizedSpan, Trace } from './types.js';

export interface TraceRequests {
  /** The model calls, each once, in the order of their spans. */
  calls: Call[];
  /** The requests that a response cache answered, each as the call that it replaced. */
  cacheHits: Call[];
}

export function findRequests(receivedTrace: Trace): TraceRequests {
  const trace = correctSpans(receivedTrace);
  const unambiguousCalls = findUnambiguousCalls(trace) ?? (isStrayWrapper(trace) ? [] : undefined);
  const { calls, cacheHits } = unambiguousCalls
    ? { calls: unambiguousCalls, cacheHits: [] }
    : findMergedRequests(trace);
  return { calls: correctCalls(markSharedSpans(calls, trace), trace), cacheHits };
}

export const findCalls = (trace: Trace): Call[] => findRequests(trace).calls;

/** With no context manager, Vercel's SDK puts a wrapper and each of the requests that it repeats in separate traces. */
export function isStrayWrapper({ spans }: Trace): boolean {
  const onlySpan = spans.length === 1 ? spans[0] : undefined;
  return onlySpan?.call?.dialect === 'vercel' && onlySpan.role === 'agent' && onlySpan.parentSpanId === undefined;
}

/**
 * Fast path for a trace in which no two spans can describe one call: one library, no nesting, no cache hit and no
 * repeated response id. Returns undefined for any other trace.
 */
function findUnambiguousCalls({ spans, parents, spansWithDuplicates }: Trace): Call[] | undefined {
  if (spansWithDuplicates) return undefined;
  const calls: Call[] = [];
  const responseIds = new Set<string>();
  let firstCall: NormalizedCall | undefined;
  for (const [index, span] of spans.entries()) {
    const parent = parents[index] as number;
    if (parent >= 0 && spans[parent]?.call) return undefined;
    if (!hasBillableCall(span)) continue;
    const call = span.call as NormalizedCall;
    firstCall ??= call;
    if (call.level !== 'request' || call.scope !== firstCall.scope || call.dialect !== firstCall.dialect)
      return undefined;
    if (call.isGateway !== firstCall.isGateway || isMarkedCached(span)) return undefined;
    if (call.responseId !== undefined) {
      if (responseIds.has(call.responseId)) return undefined;
      responseIds.add(call.responseId);
    }
    calls.push(buildSingleSpanCall(span, index));
  }
  return calls;
}

function findMergedRequests(trace: Trace): TraceRequests {
  const candidates = buildSpanLocations(trace)
    .filter(({ span }) => hasBillableCall(span))
    .map((location) => new CallCandidate(location));

  // Each step considers one principal at a time, so no principal's spans change another's calls.
  joinNested(candidates);
  joinRepeated(candidates);
  joinSiblings(candidates);
  dropRollUps(candidates);

  const groups = Map.groupBy(candidates, (candidate) => candidate.leader);
  const clients = findClients(candidates);
  const gatewaysByClient = Map.groupBy(clients.keys(), (gateway) => clients.get(gateway));
  const matcher = new CrossTraceMatcher(trace);
  const requests: TraceRequests = { calls: [], cacheHits: [] };
  for (const client of groups.keys()) {
    if (!client.isDistinctCall || clients.has(client)) continue;
    const reports = [client, ...(gatewaysByClient.get(client) ?? [])].map(
      (leader) => groups.get(leader) as CandidateGroup,
    );
    addRequest(requests, reports, matcher);
  }
  requests.calls.sort((a, b) => (a.spanIndexes[0] as number) - (b.spanIndexes[0] as number));
  return requests;
}

/** Adds one request's spans as a call or as a cache hit, unless other spans account for it. */
function addRequest({ calls, cacheHits }: TraceRequests, groups: CandidateGroup[], matcher: CrossTraceMatcher): void {
  const { reports, mergedReplays, outcome: markedOutcome } = readCacheMarks(groups);
  const spans = reports.flat().map(({ span }) => span);
  const match = matcher.match(spans, (spans[0] as NormalizedSpan).principal);
  if (match.outcome === 'elsewhere') return;

  const [own, ...gatewayCalls] = addDuplicates(reports, match.duplicates).map(buildMergedCall) as [Call, ...Call[]];
  const call = gatewayCalls.length > 0 ? withGateways(own, gatewayCalls) : own;
  for (const _replay of mergedReplays) cacheHits.push(call);
  if (match.outcome === 'replay' || markedOutcome === 'replay') {
    cacheHits.push(call);
    return;
  }
  const note = markedOutcome ?? match.outcome ?? match.note;
  calls.push(note ? { ...call, notes: withNote(call.notes, note) } : call);
}

/** A cross-trace duplicate joins its own principal's group, or else forms a gateway's group. */
function addDuplicates(reports: CandidateGroup[], duplicates: CallCandidate[]): CandidateGroup[] {
  for (const duplicate of duplicates) {
    const own = reports.find(([{ span }]) => span.principal === duplicate.span.principal);
    if (own) own.push(duplicate);
    else reports.push([duplicate]);
  }
  return reports;
}
