// A client and its gateway that share neither a trace nor a response id are matched by model, token counts and time.
import { findFirstIndex } from '../../common/binary-search.js';
import { LOG_EVENT_SCOPE } from '../../formats/usage-events.js';
import type { NormalizedSpan } from '../types.js';
import {
  type CallCandidate,
  getDurationUs,
  getServiceKey,
  hasCompatibleModel,
  hasDistinctResponseIds,
  hasSameCounts,
} from './call-candidate.js';
import { CLOCK_TOLERANCE_US, compareByStart, containsInterval, isMarkedCached, MAX_CLOCK_SKEW_US } from './replays.js';

/** Bounds the search on each side of a span when thousands of calls have equal counts. */
const MAX_NEIGHBOURS = 64;
/** The time that a client may spend outside its gateway, however short the call is. */
const MIN_NETWORK_ALLOWANCE_US = 2_000_000;
/** The longest delay between a request's log event and the end of its span, which share one clock. */
const MAX_EVENT_DELAY_US = 60_000_000;

export const isLogEvent = ({ call }: Pick<NormalizedSpan, 'call'>): boolean => call?.scope === LOG_EVENT_SCOPE.name;

/** Codex's spans and log events mark only the end of a response. */
const marksEndOnly = ({ call }: CallCandidate): boolean => call.dialect === 'codex';

const getEndDistanceUs = (a: CallCandidate, b: CallCandidate): number => Math.abs(a.span.endUs - b.span.endUs);

const enclosesGateway = (client: CallCandidate, gateway: CallCandidate): boolean =>
  marksEndOnly(client)
    ? getEndDistanceUs(client, gateway) <= MIN_NETWORK_ALLOWANCE_US
    : containsInterval(client, gateway);

const compareByEnd = (a: CallCandidate, b: CallCandidate): number =>
  a.span.endUs - b.span.endUs || compareByStart(a, b);

const canBePair = (client: CallCandidate, gateway: CallCandidate): boolean =>
  getEndDistanceUs(client, gateway) <= MAX_CLOCK_SKEW_US &&
  getServiceKey(client) !== getServiceKey(gateway) &&
  hasCompatibleModel(client, gateway);

/** Durations do not depend on clock skew. */
function hasMatchingDuration(client: CallCandidate, gateway: CallCandidate): boolean {
  if (marksEndOnly(client)) return true;
  const overheadUs = getDurationUs(client) - getDurationUs(gateway);
  return overheadUs >= -CLOCK_TOLERANCE_US && overheadUs <= Math.max(getDurationUs(gateway), MIN_NETWORK_ALLOWANCE_US);
}

function listNeighbours(sortedByEnd: CallCandidate[], { span }: CallCandidate): CallCandidate[] {
  const index = findFirstIndex(sortedByEnd, (other) => other.span.endUs >= span.endUs);
  return sortedByEnd.slice(Math.max(0, index - MAX_NEIGHBOURS), index + MAX_NEIGHBOURS);
}

export interface ClientMatch {
  client: CallCandidate;
  /** The gateway's span is the only one that can be the client's request. */
  isCertain: boolean;
  /** The spans that decide the match. */
  evidence: CallCandidate[];
}

/**
 * Matches spans with equal token counts. Each result is decided by a few spans, so a trace that holds copies of those
 * reaches the same result as one that holds every span.
 */
export class CountMatcher {
  readonly clients: CallCandidate[];
  readonly gateways: CallCandidate[];

  constructor(reports: readonly CallCandidate[]) {
    const sorted = reports.toSorted(compareByEnd);
    this.clients = sorted.filter(({ call }) => !call.isGateway);
    this.gateways = sorted.filter(({ call }) => call.isGateway);
  }

  /** The span that the same program recorded for the request that `event` reports. */
  findTracedRequest(event: CallCandidate): CallCandidate | undefined {
    return listNeighbours(this.clients, event).find(
      (other) =>
        !isLogEvent(other) &&
        other.call.dialect === event.call.dialect &&
        getServiceKey(other) === getServiceKey(event) &&
        getEndDistanceUs(other, event) <= MAX_EVENT_DELAY_US &&
        hasSameCounts(other, event) &&
        hasCompatibleModel(other, event) &&
        !hasDistinctResponseIds(other, event),
    );
  }

  /** Up to two gateway spans within the client's interval. Cache hits count only if there is no other. */
  findGateways(client: CallCandidate): CallCandidate[] {
    const contained = listNeighbours(this.gateways, client).filter(
      (gateway) => enclosesGateway(client, gateway) && canBePair(client, gateway),
    );
    const forwarded = contained.filter((gateway) => !isMarkedCached(gateway));
    return (forwarded.length > 0 ? forwarded : contained).slice(0, 2);
  }

  /** Gateway spans that could be the client's on a skewed clock: none without a cache hit, which comes last. */
  findSkewedGateways(client: CallCandidate): CallCandidate[] {
    const gateways = listNeighbours(this.gateways, client).filter(
      (gateway) =>
        hasMatchingDuration(client, gateway) && canBePair(client, gateway) && !hasDistinctResponseIds(client, gateway),
    );
    const hit = gateways.find(isMarkedCached);
    const forwarded = gateways.find((gateway) => !isMarkedCached(gateway));
    return hit ? [forwarded ?? [], hit].flat() : [];
  }

  /** The shortest client span that contains the gateway's, or else one that could on a skewed clock. */
  findClient(gateway: CallCandidate): ClientMatch | undefined {
    const clients = listNeighbours(this.clients, gateway).filter((client) => canBePair(client, gateway));
    const [client] = clients
      .filter((other) => enclosesGateway(other, gateway))
      .sort((a, b) => getDurationUs(a) - getDurationUs(b));
    if (client) {
      const gateways = this.findGateways(client);
      const isCertain = gateways.length === 1 && gateways[0] === gateway && !hasDistinctResponseIds(client, gateway);
      return { client, isCertain, evidence: [client, ...gateways] };
    }
    const skewed = clients.find(
      (other) => hasMatchingDuration(other, gateway) && !hasDistinctResponseIds(other, gateway),
    );
    return skewed && { client: skewed, isCertain: false, evidence: [skewed] };
  }
}
