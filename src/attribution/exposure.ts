import type { Call, NormalizedSpan, Trace } from '../calls/types.js';
import { findNearestAncestors } from '../common/span-tree.js';
import { SpanClock } from './span-clock.js';

/** Span ids are unique only per principal, so a link can match several spans. This limits how many. */
const MAX_SPANS_PER_LINK = 8;
const NO_SPANS: readonly number[] = [];
const AGENT_ROLES = new Set<NormalizedSpan['role']>(['agent', 'tool', 'retrieval']);

/**
 * A non-GenAI span whose principal was guessed from `service.name` (an API gateway, a database client) exposes no call.
 */
export const canExpose = (span: NormalizedSpan): boolean => span.role !== 'plain' || span.principalFrom !== 'guessed';

/**
 * Finds gateway principals: those that only report other principals' calls, with no call, agent span or context
 * attribute of their own.
 */
function findRelayPrincipals({ spans }: Trace, calls: readonly Call[]): Set<string> {
  const relays = new Set<string>();
  for (const call of calls) {
    for (const index of call.spanIndexes) {
      const { principal } = spans[index] as NormalizedSpan;
      if (principal !== call.span.principal) relays.add(principal);
    }
  }
  if (relays.size === 0) return relays;
  for (const { span } of calls) relays.delete(span.principal);
  for (const { principal, role, context } of spans) if (context || AGENT_ROLES.has(role)) relays.delete(principal);
  return relays;
}

/** Returns the id of one span of each gateway that reported `call`, in this trace or another. */
export function findGatewaySpanIds({ spans, spansWithDuplicates = [] }: Trace, call: Call): string[] {
  const callSpans = call.spanIndexes.map((index) => spans[index] as NormalizedSpan);
  const isSameResponse = ({ call: report }: NormalizedSpan) =>
    report?.responseId !== undefined && callSpans.some((span) => span.call?.responseId === report.responseId);
  return (call.gateways ?? []).flatMap(({ principal }) => {
    const span =
      callSpans.find((candidate) => candidate.principal === principal) ??
      spansWithDuplicates.find((candidate) => candidate.principal === principal && isSameResponse(candidate));
    return span?.spanId ?? [];
  });
}

export const getPrimarySpanIndex = (call: Call): number => call.spanIndexes[0] ?? -1;

/**
 * Finds the spans of other principals that could have contributed to a call. Indexes are built lazily, since most
 * traces need none.
 */
export class Exposure {
  #clock: SpanClock | undefined;
  #foreignAncestors: number[] | undefined;
  #getFirstEndedSpans: NormalizedSpan[] | undefined;
  #spansById: Map<string, number[]> | undefined;

  constructor(
    readonly trace: Trace,
    private readonly calls: readonly Call[],
  ) {}

  get clock(): SpanClock {
    this.#clock ??= new SpanClock(this.trace);
    return this.#clock;
  }

  hasEndedBefore(span: NormalizedSpan, call: Call): boolean {
    return this.clock.getEndUs(span) <= this.clock.getExposureCutoffUs(call.span);
  }

  /** Returns the nearest foreign ancestor or link, or else the first foreign span that ended before the call. */
  findExposingSpan(call: Call): NormalizedSpan | undefined {
    const nearest = this.findNearestForeignSpan(call);
    if (nearest) return nearest;
    const earliest = this.getFirstEndedSpans().find((span) => span.principal !== call.span.principal);
    return earliest && this.hasEndedBefore(earliest, call) ? earliest : undefined;
  }

  findForeignAncestor(call: Call): NormalizedSpan | undefined {
    const { spans, parents } = this.trace;
    this.#foreignAncestors ??= findNearestAncestors(
      findNearestAncestors(parents, (parent) => canExpose(spans[parent] as NormalizedSpan)),
      (parent, child) => spans[parent]?.principal !== spans[child]?.principal,
    );
    return spans[this.#foreignAncestors[getPrimarySpanIndex(call)] ?? -1];
  }

  /**
   * Returns the nearest foreign ancestor or linked span. A link has distance 1, so only a direct parent takes
   * precedence.
   */
  findNearestForeignSpan(call: Call): NormalizedSpan | undefined {
    const { spans, parents } = this.trace;
    const ancestor = this.findForeignAncestor(call);
    if (ancestor && call.spanIndexes.some((index) => spans[parents[index] ?? -1] === ancestor)) return ancestor;
    let latest: NormalizedSpan | undefined;
    for (const index of this.getLinkedSpans(call)) {
      const span = spans[index] as NormalizedSpan;
      if (span.principal === call.span.principal || !canExpose(span)) continue;
      if (!latest || span.endUs > latest.endUs) latest = span;
    }
    return latest ?? ancestor;
  }

  /** Returns the sorted indexes of this trace's spans that the emitter's own spans of `call` link to. */
  getLinkedSpans(call: Call): readonly number[] {
    let linked: Set<number> | undefined;
    for (const index of call.spanIndexes) {
      const span = this.trace.spans[index];
      if (!span?.links || span.principal !== call.span.principal) continue;
      linked ??= new Set();
      for (const { traceId, spanId } of span.links) {
        if (traceId !== this.trace.traceId) continue;
        for (const target of this.#findSpansById(spanId)) linked.add(target);
      }
    }
    return linked ? [...linked].sort((a, b) => a - b) : NO_SPANS;
  }

  /**
   * Returns each principal's first span to end, sorted by end time. Gateways are excluded: relaying one call does not
   * expose a later one.
   */
  getFirstEndedSpans(): readonly NormalizedSpan[] {
    if (this.#getFirstEndedSpans) return this.#getFirstEndedSpans;
    const firstByPrincipal = new Map<string, NormalizedSpan>();
    const compareEnds = (a: NormalizedSpan, b: NormalizedSpan) => this.clock.getEndUs(a) - this.clock.getEndUs(b);
    for (const span of this.trace.spans) {
      if (canExpose(span) && compareEnds(span, firstByPrincipal.getOrInsert(span.principal, span)) < 0) {
        firstByPrincipal.set(span.principal, span);
      }
    }
    if (firstByPrincipal.size > 1)
      for (const relay of findRelayPrincipals(this.trace, this.calls)) firstByPrincipal.delete(relay);
    this.#getFirstEndedSpans = [...firstByPrincipal.values()].sort(compareEnds);
    return this.#getFirstEndedSpans;
  }

  #findSpansById(spanId: string): readonly number[] {
    if (!this.#spansById) {
      this.#spansById = new Map();
      for (const [index, span] of this.trace.spans.entries()) {
        const sameId = this.#spansById.getOrInsert(span.spanId, []);
        if (sameId.length < MAX_SPANS_PER_LINK) sameId.push(index);
      }
    }
    return this.#spansById.get(spanId) ?? NO_SPANS;
  }
}
