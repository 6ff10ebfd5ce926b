import { type CallCandidate, isConcurrent } from './call-candidate.js';
import { getRecorderKey, isMarkedCached, isTrustedFor } from './replays.js';

/** One principal's spans of one call. */
export type CandidateGroup = [CallCandidate, ...CallCandidate[]];

export interface CacheMarks {
  /** The spans of the request, without those of replays that were merged into it by their response id. */
  reports: CandidateGroup[];
  /** One span for each of those replays. */
  mergedReplays: CallCandidate[];
  outcome?: 'replay' | 'cache-disputed';
}

/** Interprets the response cache marks on one call's spans. `reports` has the client's first, then each gateway's. */
export function readCacheMarks(reports: CandidateGroup[]): CacheMarks {
  const candidates = reports.flat();
  const marked = candidates.filter(isMarkedCached);
  const [first] = marked;
  if (!first) return { reports, mergedReplays: [] };

  const recorded = candidates.filter(
    (other) => other.call.level === 'request' && getRecorderKey(other) === getRecorderKey(first),
  );
  if (recorded.some((other) => !isMarkedCached(other) && !isConcurrent(other, first))) {
    const unmarked = reports.map((group, index) =>
      index === 0 && group.every(isMarkedCached) ? group : group.filter((other) => !isMarkedCached(other)),
    );
    return {
      reports: unmarked.filter((group): group is CandidateGroup => group.length > 0),
      mergedReplays: recorded.filter(isMarkedCached),
    };
  }
  const { principal } = (candidates[0] as CallCandidate).span;
  const gatewayReports = reports.slice(1).flat();
  // A client cannot cancel usage that a gateway reports, and a gateway's own key cannot cancel a client's.
  const isDisputed =
    !marked.some(({ span }) => isTrustedFor(span, principal)) ||
    (gatewayReports.some(({ usage }) => usage) && !gatewayReports.some(isMarkedCached));
  return { reports, mergedReplays: [], outcome: isDisputed ? 'cache-disputed' : 'replay' };
}
