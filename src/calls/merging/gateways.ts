import {
  type CallCandidate,
  getCandidateOutput,
  getDurationUs,
  hasCompatibleModel,
  hasDistinctResponseIds,
  hasSameCounts,
  hasSameInput,
  hasSameOutput,
  hasSameResponseId,
  isConcurrent,
  isUsageSum,
} from './call-candidate.js';
import { isSameRequest } from './cross-trace.js';
import { getPrincipalRoot, type SpanLocation } from './span-location.js';

/** How many changes of principal are followed upwards in search of a client. */
const MAX_HOPS = 8;

/**
 * Finds the calls that are a gateway's report of another principal's call, and maps each to its client. The client is
 * always upstream, so a span that a principal adds beside or below a call cannot change that call's owner.
 */
export function findClients(candidates: CallCandidate[]): Map<CallCandidate, CallCandidate> {
  const clients = new Map<CallCandidate, CallCandidate>();
  const byLocation = new Map(candidates.map((candidate) => [candidate.location, candidate]));
  const identified = candidates.filter(
    ({ call: normalizedCall, leader }) => normalizedCall.responseId !== undefined && leader.isDistinctCall,
  );
  const byResponse = new Map(
    identified.map((candidate) => [getResponseKey(candidate.call.responseId, candidate.location), candidate.leader]),
  );
  const longest = new Map(
    identified
      .toSorted((a, b) => getDurationUs(a) - getDurationUs(b))
      .map((candidate) => [candidate.call.responseId, candidate.leader]),
  );
  const getCaller = ({ location }: CallCandidate) => location.caller && byLocation.get(location.caller)?.leader;
  const calls = candidates.filter((candidate) => candidate.isDistinctCall);
  const rollUpCallers = new Set<CallCandidate>();
  for (const [caller, callees] of Map.groupBy(calls, getCaller))
    if (caller && isUsageSum(caller, callees)) rollUpCallers.add(caller);

  for (const call of calls) {
    const caller = getCaller(call);
    const isForeign = caller?.isDistinctCall && caller.span.principal !== call.span.principal;
    const client =
      isForeign && isRelayedCall(caller, call, rollUpCallers.has(caller))
        ? caller
        : findClientByResponseId(call, byResponse, longest);
    const payer = client && resolveRootClient(clients, client);
    if (payer && payer.span.principal !== call.span.principal) clients.set(call, payer);
  }
  for (const [call, client] of clients) clients.set(call, resolveRootClient(clients, client));
  return clients;
}

const getResponseKey = (responseId: string | undefined, { span }: SpanLocation): string =>
  `${responseId} ${span.principal}`;

/** Follows a chain of gateways to the original client, with path compression. */
function resolveRootClient(clients: Map<CallCandidate, CallCandidate>, start: CallCandidate): CallCandidate {
  let client = start;
  for (let next = clients.get(client); next; next = clients.get(client)) {
    const grandparent = clients.get(next) ?? next;
    clients.set(client, grandparent);
    client = grandparent;
  }
  return client;
}

/** Whether a call directly below another principal's call is the same request, forwarded. */
function isRelayedCall(client: CallCandidate, call: CallCandidate, isPartOfSum: boolean): boolean {
  if (client.call.level === 'aggregate') return isPartOfSum;
  if (hasSameResponseId(client, call)) return true;
  if (call.location.agentBelowCaller) return false;
  if (hasDistinctResponseIds(client, call)) {
    // A gateway may assign its own response id.
    return hasSameCounts(client, call) && (client.emitter !== call.emitter || isConcurrent(client, call));
  }
  if (hasSameCounts(client, call)) return true;
  if (!isConcurrent(client, call)) return false;
  if (!hasCompatibleModel(client, call))
    return hasSameOutput(client, call) || (!client.usage && getCandidateOutput(call) > 0);
  // A span that declares its own context is an agent's own call: a gateway has none to declare.
  return hasSameInput(client, call) || hasSameOutput(client, call) || call.span.context === undefined;
}

/** Instrumentation that does not make its span current leaves the gateway's span beside the client's, not below it. */
function findClientByResponseId(
  call: CallCandidate,
  byResponse: Map<string, CallCandidate>,
  longest: Map<string | undefined, CallCandidate>,
): CallCandidate | undefined {
  if (call.responseId === undefined) return undefined;
  let top = getPrincipalRoot(call.location);
  for (let hops = 0; top.parent && hops < MAX_HOPS; hops++) {
    const upstream = top.parent;
    const client = byResponse.get(getResponseKey(call.responseId, upstream));
    if (client && upstream.span.principal !== call.span.principal) return client;
    top = getPrincipalRoot(upstream);
  }
  // The span that led to the gateway was never exported, and only the durations show which of the two is upstream.
  const first = longest.get(call.responseId);
  if (top.parent || !first || first.location.root === top) return undefined;
  const encloses = first.span.startUs < call.span.startUs && first.span.endUs >= call.span.endUs;
  if (!encloses) return getDurationUs(first) > getDurationUs(call) && hasSameCounts(first, call) ? first : undefined;
  // A gateway span with the trace's id but no parent is weaker evidence, so it must pass the cross-trace test.
  return top.span.parentSpanId !== undefined || isSameRequest(first, call) ? first : undefined;
}
