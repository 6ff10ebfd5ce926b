import type { NormalizedSpan, Trace } from '../../calls/types.js';
import { findNearestAncestors, SpanTree } from '../../common/span-tree.js';

const MAX_UPSTREAM_PRINCIPALS = 16;
/** The maximum distance at which an ancestor counts as a span's caller. */
const MAX_CALLER_DEPTH = 6;

/** A span tree with constant-time queries about principals. Spans are identified by their index in the trace. */
export class TraceTree extends SpanTree {
  readonly #spans: readonly NormalizedSpan[];
  /** For each span, the nearest distinct principals among itself and its ancestors. */
  readonly #upstreamPrincipals: string[][];
  readonly #entries: number[];

  constructor({ spans, parents }: Trace) {
    super(parents);
    const isEntry = (span: number) => spans[parents[span] as number]?.principal !== spans[span]?.principal;
    this.#entries = findNearestAncestors(parents, isEntry).map((entry, span) => (isEntry(span) ? span : entry));
    this.#spans = spans;
    this.#upstreamPrincipals = new Array(spans.length);
    for (const span of this.preorder) {
      const ancestorPrincipals = this.#upstreamPrincipals[this.getParent(span)] ?? [];
      const principal = this.getPrincipal(span);
      this.#upstreamPrincipals[span] = ancestorPrincipals.includes(principal)
        ? ancestorPrincipals
        : [principal, ...ancestorPrincipals.slice(0, MAX_UPSTREAM_PRINCIPALS - 1)];
    }
  }

  getSpan(span: number): NormalizedSpan {
    return this.#spans[span] as NormalizedSpan;
  }

  getPrincipal(span: number): string {
    return this.getSpan(span).principal;
  }

  /** Returns the outermost span that `span` is connected to through spans of its own principal. */
  getEntry(span: number): number {
    return this.#entries[span] as number;
  }

  /** Whether the span or one of its ancestors belongs to `principal`. */
  isUnderPrincipal(span: number, principal: string): boolean {
    return this.#upstreamPrincipals[span]?.includes(principal) ?? false;
  }

  /** Returns the span's nearest GenAI ancestors, up to and including the first that belongs to another principal. */
  getCallers(span: number): number[] {
    const callers: number[] = [];
    let ancestor = this.getParent(span);
    for (let depth = 0; ancestor >= 0 && depth < MAX_CALLER_DEPTH; ancestor = this.getParent(ancestor), depth++) {
      const { role, principal } = this.getSpan(ancestor);
      if (role === 'plain') continue;
      callers.push(ancestor);
      if (principal !== this.getPrincipal(span)) break;
    }
    return callers;
  }
}
