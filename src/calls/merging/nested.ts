import {
  type CallCandidate,
  getCandidateOutput,
  hasCompatibleModel,
  hasDistinctResponseIds,
  hasSameCounts,
  hasSameInput,
  hasSameOutput,
  hasSameResponseId,
  isConcurrent,
  isUsageSum,
} from './call-candidate.js';

/** Joins each request to the requests of its own principal directly inside it, from the innermost outwards. */
export function joinNested(candidates: CallCandidate[]): void {
  const byEnclosingCall = Map.groupBy(
    candidates.filter(
      ({ location, call }) => !location.hasToolBetween && !location.hasAgentBetween && call.level !== 'aggregate',
    ),
    ({ location }) => location.enclosingCall,
  );
  for (const outer of candidates.toReversed()) {
    const inner = outer.call.level === 'request' ? byEnclosingCall.get(outer.location) : undefined;
    if (!inner) continue;
    for (const detail of inner) if (detail.call.level === 'detail') outer.join(detail);
    const requests = inner.filter((candidate) => candidate.call.level === 'request');
    if (requests.length > 0) joinInner(outer, requests);
  }
}

function joinInner(outer: CallCandidate, inner: CallCandidate[]): void {
  // A sum may carry the response id of its last part, so it is recognised first.
  if (inner.filter((request) => request.usage).length > 1 && isUsageSum(outer, inner)) {
    outer.rolledUp = true;
    return;
  }
  const duplicate = inner.findLast((request) => isDuplicate(outer, request));
  const wrapped = duplicate ? [duplicate] : inner.filter((request) => isWrapped(outer, request));
  const hasUsage = wrapped.some((request) => request.usage);
  if (wrapped.some((request) => request.rolledUp)) outer.rolledUp = true;
  else if (wrapped.length > 1 && (hasUsage || !outer.usage)) outer.rolledUp = true;
  else for (const request of wrapped) outer.join(request);
}

/** Whether the two have the same response id or the same token counts. */
function isDuplicate(outer: CallCandidate, inner: CallCandidate): boolean {
  if (hasSameResponseId(outer, inner)) return true;
  // A leaked context makes a library's next call the child of its previous call.
  if (outer.emitter === inner.emitter && (hasDistinctResponseIds(outer, inner) || !isConcurrent(outer, inner))) {
    return false;
  }
  if (hasSameCounts(outer, inner)) return true;
  return hasSameOutput(outer, inner) && hasCompatibleModel(outer, inner) && !hasDistinctResponseIds(outer, inner);
}

/**
 * A request cannot issue another to the same model while it runs, so the outer span is a wrapper with its own counts.
 */
function isWrapped(outer: CallCandidate, inner: CallCandidate): boolean {
  if (hasDistinctResponseIds(outer, inner) || !isConcurrent(outer, inner)) return false;
  if (!outer.usage) return hasCompatibleModel(outer, inner) || getCandidateOutput(inner) > 0;
  const sameEmitter = outer.emitter === inner.emitter && outer.span.name === inner.span.name;
  return hasCompatibleModel(outer, inner) && (!inner.usage || !sameEmitter || hasSameInput(outer, inner));
}
