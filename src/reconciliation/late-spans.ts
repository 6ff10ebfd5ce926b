import { Exposure, getPrimarySpanIndex } from '../attribution/exposure.js';
import type { Verdict } from '../attribution/types.js';
import { isCrossTraceDuplicate } from '../calls/cross-trace-duplicates.js';
import type { Call, NormalizedSpan, Trace } from '../calls/types.js';
import { getCallKey } from '../common/call-key.js';
import { findNearestAncestors } from '../common/span-tree.js';
import type { WindowTrace } from './types.js';

/** The senders of a trace's late spans, and how those spans are tied to each call. */
export class LateSpans {
  readonly senders = new Set<string>();
  readonly #trace: Trace;
  readonly #exposure: Exposure;
  /** Spans with a new id, and spans that gained log records. A changed copy of a known span is not new. */
  readonly #newSpanKeys = new Set<string>();
  readonly #newSpanSenders = new Set<string>();
  readonly #keySenders = new Set<string>();
  /** For each span, the root of its tree, or -1 if it is one. */
  readonly #roots: number[];
  readonly #principalsByRoot = new Map<number, Set<string>>();
  readonly #newAncestors: number[];
  /** For each new span, the nearest new ancestor of another principal. */
  readonly #foreignNewAncestors: number[];
  #countedKeys: Set<string> | undefined;

  constructor({ trace, lateCopies = [], previous }: WindowTrace, calls: readonly Call[]) {
    const { spans, parents } = trace;
    this.#trace = trace;
    this.#exposure = new Exposure(trace, calls);
    const knownIds = new Set(previous?.trace.spans.map((span) => span.spanId));
    const spanKeys = new Set(spans.map(getCallKey));
    const ownersById = Map.groupBy(spans, (span) => span.spanId);
    for (const copy of lateCopies) {
      if (isCrossTraceDuplicate(copy)) continue;
      // A collector's copy joins the span that a key sent, whichever principal it names.
      const owner = spanKeys.has(getCallKey(copy)) ? copy : (ownersById.get(copy.spanId)?.[0] ?? copy);
      const sender = copy.principalFrom === 'key' ? copy : owner;
      this.senders.add(sender.principal);
      if (copy.principalFrom === 'key') this.#keySenders.add(copy.principal);
      if (copy.role !== 'log' && knownIds.has(copy.spanId)) continue;
      this.#newSpanKeys.add(getCallKey(sender));
      this.#newSpanSenders.add(sender.principal);
    }
    this.#roots = findNearestAncestors(parents, (parent) => parents[parent] === -1);
    for (const [index, { principal }] of spans.entries()) {
      this.#principalsByRoot.getOrInsertComputed(this.#getRoot(index), () => new Set()).add(principal);
    }
    this.#newAncestors = findNearestAncestors(parents, (parent) => this.#isNew(parent));
    this.#foreignNewAncestors = findNearestAncestors(
      this.#newAncestors,
      (parent, child) => spans[parent]?.principal !== spans[child]?.principal,
    );
  }

  hasNewSpanFrom(principal: string): boolean {
    return this.#newSpanSenders.has(principal);
  }

  /** Whether the principal's late spans came from a file or collector, which may speak for any principal. */
  isRelayed(principal: string): boolean {
    return this.senders.has(principal) && !this.#keySenders.has(principal);
  }

  /** Whether `principal` has a span under the same root as `call`. */
  sharesRoot(call: Call, principal: string): boolean {
    return this.#principalsByRoot.get(this.#getRoot(getPrimarySpanIndex(call)))?.has(principal) ?? false;
  }

  /** Lists the principals whose new spans are the call's own, its ancestors or its links, or supplied its text. */
  listTiedSenders(call: Call, { split }: Verdict): string[] {
    const ancestor = this.#newAncestors[getPrimarySpanIndex(call)] ?? -1;
    const indexes = [ancestor, this.#foreignNewAncestors[ancestor] ?? -1, ...this.#exposure.getLinkedSpans(call)];
    const senders = indexes.filter((index) => this.#isNew(index)).map((index) => this.#getSpan(index).principal);
    if (
      call.spanIndexes.some((index) => this.#isNew(index) && this.#getSpan(index).principal === call.span.principal)
    ) {
      senders.push(call.span.principal);
    }
    if (!call.content && !call.context?.manifest) return senders;
    // A forwarded count also lists its span as inherited, but any sender can state one.
    const countedKeys = this.#getCountedKeys();
    for (const { supplier, spanId } of split?.inherited ?? []) {
      const key = getCallKey({ spanId, principal: supplier });
      if (this.#newSpanKeys.has(key) && !countedKeys.has(key)) senders.push(supplier);
    }
    return senders;
  }

  #getCountedKeys(): Set<string> {
    this.#countedKeys ??= new Set(
      this.#trace.spans.filter((span) => span.context?.forwardedTokens !== undefined).map(getCallKey),
    );
    return this.#countedKeys;
  }

  #getSpan(index: number): NormalizedSpan {
    return this.#trace.spans[index] as NormalizedSpan;
  }

  #getRoot(index: number): number {
    const root = this.#roots[index] ?? -1;
    return root < 0 ? index : root;
  }

  #isNew(index: number): boolean {
    return index >= 0 && this.#newSpanKeys.has(getCallKey(this.#getSpan(index)));
  }
}
