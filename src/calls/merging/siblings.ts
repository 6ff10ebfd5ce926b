import { getObservedInput, getOutputTokens, type Usage } from '../usage.js';
import {
  type CallCandidate,
  getCandidateOutput,
  getDurationUs,
  getOverlapUs,
  getServiceKey,
  getUncachedInput,
  hasCompatibleModel,
  hasDistinctResponseIds,
  isConcurrent,
} from './call-candidate.js';

/**
 * These bound the search when thousands of identical calls run concurrently. Such calls are then paired in start order.
 */
const MAX_QUEUES = 32;
const MAX_CANDIDATES = 32;

type PairPredicate = (previous: CallCandidate, next: CallCandidate) => boolean;

const hasMatchingInterval: PairPredicate = (a, b) =>
  getOverlapUs(a, b) * 2 >= Math.max(getDurationUs(a), getDurationUs(b));

/** The most certain pairs come first. The fewer counts agree, the more closely the times must. */
const PASSES: [countsOf: (usage: Usage) => string, fits: PairPredicate][] = [
  [(usage) => `${getObservedInput(usage)} ${getOutputTokens(usage)}`, isConcurrent],
  // One library may leave out the cached tokens that the other counts.
  [(usage) => `${getUncachedInput(usage)} ${getOutputTokens(usage)}`, isConcurrent],
  [(usage) => `${getOutputTokens(usage)}`, (a, b) => getCandidateOutput(a) > 0 && hasMatchingInterval(a, b)],
];

/** Pairs the sibling spans that different libraries in one service recorded for one call. */
export function joinSiblings(candidates: CallCandidate[]): void {
  const requests = candidates.filter((candidate) => candidate.isDistinctCall && candidate.call.level === 'request');
  for (const serviceCalls of Map.groupBy(requests, getServiceKey).values()) {
    if (serviceCalls.every(({ emitter }) => emitter === serviceCalls[0].emitter)) continue;
    serviceCalls.sort((a, b) => a.location.index - b.location.index);
    for (const [getCountKey, canPair] of PASSES) {
      const metered = serviceCalls.filter((candidate) => candidate.isDistinctCall && candidate.usage);
      const byCounts = Map.groupBy(metered, ({ usage }) => usage && getCountKey(usage));
      for (const group of byCounts.values()) if (group.length > 1) pairCandidates(group, canPair);
    }
    const remaining = serviceCalls.filter((candidate) => candidate.isDistinctCall);
    if (remaining.some(({ usage }) => !usage))
      pairCandidates(remaining, (a, b) => !(a.usage && b.usage) && hasMatchingInterval(a, b));
  }
}

/** Unpaired calls, earliest first. All calls in one queue have the same libraries and model. */
interface Queue {
  waiting: CallCandidate[];
  head: number;
}

const getQueueKey = ({ emitters, call: normalizedCall, usage }: CallCandidate): string =>
  [usage !== undefined, normalizedCall.requestModel ?? normalizedCall.responseModel, ...emitters].join('\n');

function pairCandidates(inStartOrder: CallCandidate[], canPair: PairPredicate): void {
  const queues = new Map<string, Queue>();
  for (const candidate of inStartOrder) {
    const partner = takePartner(queues, candidate, canPair);
    partner?.join(candidate);
    const call = partner ?? candidate;
    const queueKey = getQueueKey(call);
    const queue = queues.get(queueKey);
    if (queue) queue.waiting.push(call);
    else if (queues.size < MAX_QUEUES) queues.set(queueKey, { waiting: [call], head: 0 });
  }
}

/** Removes and returns the waiting call whose start and end are nearest to this one's. */
function takePartner(
  queues: Map<string, Queue>,
  candidate: CallCandidate,
  canPair: PairPredicate,
): CallCandidate | undefined {
  const { startUs, endUs } = candidate.span;
  let best: { queue: Queue; index: number; partner: CallCandidate; distance: number } | undefined;
  for (const [queueKey, queue] of queues) {
    const { waiting } = queue;
    while ((waiting[queue.head]?.span.endUs ?? startUs) < startUs) queue.head++;
    const first = waiting[queue.head];
    if (!first) queues.delete(queueKey);
    if (!first || first.emitters.some((emitter) => candidate.emitters.includes(emitter))) continue;
    for (const index of iterateSearchIndexes(queue)) {
      const partner = waiting[index] as CallCandidate;
      const distance = Math.abs(partner.span.startUs - startUs) + Math.abs(partner.span.endUs - endUs);
      if (best && distance >= best.distance) continue;
      if (
        canPair(partner, candidate) &&
        !hasDistinctResponseIds(partner, candidate) &&
        hasCompatibleModel(partner, candidate)
      ) {
        best = { queue, index, partner, distance };
      }
    }
  }
  if (!best) return undefined;
  best.queue.waiting[best.index] = best.queue.waiting[best.queue.head++] as CallCandidate;
  return best.partner;
}

/**
 * Yields the first and last indexes of the queue: a long call at the head keeps finished calls in the queue behind it.
 */
function* iterateSearchIndexes({ waiting, head }: Queue): Generator<number> {
  const split = Math.min(head + MAX_CANDIDATES, waiting.length);
  for (let index = head; index < split; index++) yield index;
  for (let index = Math.max(split, waiting.length - MAX_CANDIDATES); index < waiting.length; index++) yield index;
}
