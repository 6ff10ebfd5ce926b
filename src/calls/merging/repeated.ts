import { getObservedInput } from '../usage.js';
import { type CallCandidate, getCandidateOutput, isConcurrent } from './call-candidate.js';

/** Joins a principal's requests that carry the same response id, wherever they are in the trace. */
export function joinRepeated(candidates: CallCandidate[]): void {
  const identified = candidates.filter(
    ({ call, leader }) => call.level === 'request' && call.responseId !== undefined && !leader.rolledUp,
  );
  for (const group of Map.groupBy(identified, ({ call, span }) => `${call.responseId} ${span.principal}`).values()) {
    if (group.length > 1) joinSameResponse(group.sort((a, b) => a.location.index - b.location.index));
  }
}

/**
 * Some servers reuse ids, so spans that agree on no count are joined only if two libraries recorded them concurrently.
 */
function joinSameResponse(group: CallCandidate[]): void {
  const first = group.find(({ call }) => call.usage) ?? (group[0] as CallCandidate);
  const byCount = new Map<string, CallCandidate>();
  for (const candidate of group) {
    const { usage } = candidate.call;
    if (!usage || (candidate.emitter !== first.emitter && isConcurrent(first, candidate))) first.join(candidate);
    if (!usage) continue;
    const output = getCandidateOutput(candidate);
    for (const countKey of output > 0
      ? [`in ${getObservedInput(usage)}`, `out ${output}`]
      : [`in ${getObservedInput(usage)}`]) {
      byCount.get(countKey)?.join(candidate);
      byCount.set(countKey, candidate);
    }
  }
}
