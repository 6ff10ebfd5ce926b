import type { EchoLink } from './finding.js';

/** Spans that currently form one event. */
export interface SpanGroup {
  causal: number;
  spans: Map<number, EchoLink>;
  /** The strongest relation that joins the spans. Undefined for a single span. */
  basis: 'copy' | 'ancestor' | 'ambient' | undefined;
}

/** Disjoint groups of a trace's spans, by index. */
export class SpanGroups {
  readonly #bySpan = new Map<number, SpanGroup>();

  has(span: number): boolean {
    return this.#bySpan.has(span);
  }

  /** Returns the span's group, creating a singleton if it has none. */
  getOrCreate(span: number): SpanGroup {
    return this.#bySpan.getOrInsertComputed(span, () => ({
      causal: span,
      spans: new Map([[span, 'witnessed']]),
      basis: undefined,
    }));
  }

  /** Makes the group of `echo` part of the event that `cause` belongs to. */
  join(cause: number, echo: number, link: EchoLink, basis?: SpanGroup['basis']): void {
    const [first, second] = [this.getOrCreate(cause), this.getOrCreate(echo)];
    if (first === second) return;
    if (link === 'inferred') for (const span of second.spans.keys()) second.spans.set(span, link);
    // Union by size keeps the total cost at O(n log n).
    const [larger, smaller] = first.spans.size >= second.spans.size ? [first, second] : [second, first];
    for (const [span, spanLink] of smaller.spans) {
      larger.spans.set(span, spanLink);
      this.#bySpan.set(span, larger);
    }
    larger.basis = first.basis ?? basis ?? second.basis;
    larger.causal = first.causal;
  }

  /** In order of their causal spans. */
  list(): SpanGroup[] {
    return [...new Set(this.#bySpan.values())].sort((a, b) => a.causal - b.causal);
  }
}
