import { findFirstIndex } from '../../common/binary-search.js';
import {
  type CallCandidate,
  getCandidateOutput,
  getServiceKey,
  hasCompatibleModel,
  hasDifferentVendors,
  isUsageSum,
  sumCandidateOutputs,
} from './call-candidate.js';
import { getPrincipalRoot, type SpanLocation } from './span-location.js';

/**
 * Drops each agent or wrapper span that repeats the usage of its own principal's calls. Its counts may be a sum, the
 * last step or a running total, so they are compared only where the tree is ambiguous. A span that holds the only usage
 * is kept.
 */
export function dropRollUps(candidates: CallCandidate[]): void {
  if (
    !candidates.some(
      ({ call: normalizedCall, location }) => normalizedCall.level === 'aggregate' || location.hasAgentBetween,
    )
  )
    return;
  const byEnclosingCall = Map.groupBy(
    candidates.filter(({ call: normalizedCall }) => normalizedCall.level !== 'detail'),
    ({ location }) => location.enclosingCall,
  );
  const metered = candidates.filter(
    (candidate) => candidate.isDistinctCall && candidate.usage && candidate.call.level === 'request',
  );
  const timelines = new Map(
    [...Map.groupBy(metered, getServiceKey)].map(([service, calls]) => [service, new Timeline(calls)]),
  );

  for (const outer of candidates.toReversed()) {
    const descendants = byEnclosingCall.get(outer.location) ?? [];
    const direct = descendants.filter(({ location }) => !location.hasToolBetween);
    if (outer.call.level !== 'aggregate') {
      // A span with a model is treated as a request, unless the calls of the agents below it sum to its counts.
      const agents = direct.filter(
        ({ location, call: normalizedCall }) => location.hasAgentBetween || normalizedCall.level === 'aggregate',
      );
      if (outer.isDistinctCall && !outer.hasFollowers && agents.length > 0) outer.rolledUp = isUsageSum(outer, agents);
      continue;
    }
    outer.rolledUp =
      direct.some((inner) => accountsForUsage(inner, outer)) ||
      (getCandidateOutput(outer) > 0 && getCandidateOutput(outer) === sumCandidateOutputs(descendants)) ||
      (outer.usage === undefined && direct.length > 0) ||
      (timelines.get(getServiceKey(outer))?.accountsForUsage(outer) ?? false);
    if (outer.rolledUp) continue;
    for (const inner of direct)
      if (!inner.leader.usage && !inner.rolledUp && hasCompatibleModel(outer, inner)) outer.join(inner);
  }
}

/** Neither an embedding nor a call to another vendor's model accounts for an agent's output. */
const accountsForUsage = (inner: CallCandidate, outer: CallCandidate): boolean =>
  inner.rolledUp ||
  (inner.leader.usage !== undefined &&
    (getCandidateOutput(inner.leader) > 0 || getCandidateOutput(outer) === 0) &&
    !hasDifferentVendors(inner, outer));

const MAX_BRANCHES = 16;

/** One service's calls by time, for finding those that ran inside an agent's span but are not linked below it. */
class Timeline {
  readonly #starts: number[];
  readonly #outputBefore = [0];
  readonly #responseIds: Set<string | undefined>;
  /** The top of each branch whose parent is missing or another principal's, with one of its calls. */
  readonly #detached: [top: SpanLocation, call: CallCandidate][];

  constructor(calls: CallCandidate[]) {
    calls.sort((a, b) => a.location.index - b.location.index);
    this.#starts = calls.map(({ span }) => span.startUs);
    for (const call of calls) this.#outputBefore.push((this.#outputBefore.at(-1) as number) + getCandidateOutput(call));
    this.#responseIds = new Set(calls.map((call) => call.responseId));
    this.#detached = [
      ...new Map(
        calls.filter((call) => getCandidateOutput(call) > 0).map((call) => [getPrincipalRoot(call.location), call]),
      ),
    ]
      .filter(([top]) => top.span.parentSpanId !== undefined)
      .sort(([a], [b]) => a.index - b.index);
  }

  accountsForUsage(outer: CallCandidate): boolean {
    const { startUs, endUs } = outer.span;
    if (outer.responseId !== undefined && this.#responseIds.has(outer.responseId)) return true;

    const getOutputBefore = (timeUs: number) =>
      this.#outputBefore[findFirstIndex(this.#starts, (startTimeUs) => startTimeUs >= timeUs)] as number;
    if (
      getCandidateOutput(outer) > 0 &&
      getCandidateOutput(outer) === getOutputBefore(endUs + 1) - getOutputBefore(startUs)
    )
      return true;

    // A branch with the same parent as the agent's branch is its sibling, so it cannot be a descendant.
    const agentParentId = getPrincipalRoot(outer.location).span.parentSpanId;
    const from = findFirstIndex(this.#detached, ([top]) => top.span.startUs >= startUs);
    return this.#detached
      .slice(from, from + MAX_BRANCHES)
      .some(
        ([{ span }, call]) =>
          span.startUs < endUs && span.parentSpanId !== agentParentId && hasCompatibleModel(outer, call),
      );
  }
}
