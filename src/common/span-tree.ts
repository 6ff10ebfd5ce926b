// Ancestry queries on a trace. Spans are identified by index, and `parents[index]` is the parent's index, or -1 for a
// root. `parents` must have no cycles. Nothing here recurses, since a trace can be tens of thousands of spans deep.

const UNRESOLVED = -2;

/** Lists every span after its parent, and otherwise in index order. */
export function listParentsFirst(parents: readonly number[]): number[] {
  const order: number[] = [];
  const isListed = parents.map(() => false);
  const unlistedPath: number[] = [];
  for (let start = 0; start < parents.length; start++) {
    for (let span = start; span >= 0 && !isListed[span]; span = parents[span] as number) unlistedPath.push(span);
    for (let span = unlistedPath.pop(); span !== undefined; span = unlistedPath.pop()) {
      isListed[span] = true;
      order.push(span);
    }
  }
  return order;
}

/**
 * Returns each span's nearest matching ancestor, or -1. `isMatch` tests one parent-child edge, and a span whose edge
 * does not match inherits its parent's result, so the total time is linear at any depth.
 */
export function findNearestAncestors(
  parents: readonly number[],
  isMatch: (parent: number, child: number) => boolean,
): number[] {
  const nearest = parents.map(() => UNRESOLVED);
  for (let start = 0; start < parents.length; start++) {
    let top = start;
    while (nearest[top] === UNRESOLVED) {
      const parent = parents[top] as number;
      if (parent < 0 || isMatch(parent, top)) nearest[top] = parent;
      else top = parent;
    }
    for (let span = start; span !== top; span = parents[span] as number) nearest[span] = nearest[top] as number;
  }
  return nearest;
}

/** Calls `enter` before a span's descendants and `leave` after them. Roots and siblings are visited in index order. */
export function walkDepthFirst(
  parents: readonly number[],
  enter: (span: number) => void,
  leave?: (span: number) => void,
): void {
  const firstChild = parents.map(() => -1);
  const nextSibling = parents.map(() => -1);
  let firstRoot = -1;
  for (let span = parents.length - 1; span >= 0; span--) {
    const parent = parents[span] as number;
    nextSibling[span] = parent < 0 ? firstRoot : (firstChild[parent] as number);
    if (parent < 0) firstRoot = span;
    else firstChild[parent] = span;
  }

  for (let span = firstRoot; span >= 0;) {
    enter(span);
    let next = firstChild[span] as number;
    for (; next < 0 && span >= 0; span = parents[span] as number) {
      leave?.(span);
      next = nextSibling[span] as number;
    }
    span = next;
  }
}

/** A preorder index that answers ancestor tests in constant time. */
export class SpanTree {
  /** Every span, each before its descendants. */
  readonly preorder: number[] = [];
  readonly #parents: readonly number[];
  readonly #position: Int32Array;
  /** The preorder position that follows each span's last descendant. */
  readonly #subtreeEnd: Int32Array;

  constructor(parents: readonly number[]) {
    this.#parents = parents;
    this.#position = new Int32Array(parents.length);
    this.#subtreeEnd = new Int32Array(parents.length);
    walkDepthFirst(
      parents,
      (span) => {
        this.#position[span] = this.preorder.push(span) - 1;
      },
      (span) => {
        this.#subtreeEnd[span] = this.preorder.length;
      },
    );
  }

  getParent(span: number): number {
    return this.#parents[span] as number;
  }

  /** Returns the span's index in `preorder`. */
  getPosition(span: number): number {
    return this.#position[span] as number;
  }

  /** Whether `inner` is `outer` or one of its descendants. */
  contains(outer: number, inner: number): boolean {
    const position = this.getPosition(inner);
    return position >= this.getPosition(outer) && position < (this.#subtreeEnd[outer] as number);
  }
}
