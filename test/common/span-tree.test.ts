import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { findNearestAncestors, listParentsFirst, SpanTree, walkDepthFirst } from '../../src/common/span-tree.js';

/** Random forests in which a parent's index can be higher than its child's. */
const forests = fc.array(fc.record({ rank: fc.nat(), choice: fc.nat() }), { maxLength: 30 }).map((spans) => {
  const order = [...spans.keys()].sort((a, b) => spans[a].rank - spans[b].rank);
  const parents = spans.map(() => -1);
  for (const [position, span] of order.entries())
    parents[span] = order[(spans[span].choice % (position + 1)) - 1] ?? -1;
  return parents;
});

const listAncestors = (parents: number[], span: number): number[] =>
  parents[span] < 0 ? [] : [parents[span], ...listAncestors(parents, parents[span])];

const assertForForests = (check: (parents: number[]) => void) => fc.assert(fc.property(forests, check), { seed: 1 });

test('listParentsFirst lists each span once, after its parent', () =>
  assertForForests((parents) => {
    const order = listParentsFirst(parents);
    expect(order.toSorted((a, b) => a - b)).toEqual([...parents.keys()]);
    for (const span of order) expect(order.indexOf(parents[span])).toBeLessThan(order.indexOf(span));
  }));

test('findNearestAncestors matches a search of each ancestor list', () =>
  assertForForests((parents) => {
    const isMatch = (span: number) => span % 3 === 0;
    expect(findNearestAncestors(parents, isMatch)).toEqual(
      parents.map((_, span) => listAncestors(parents, span).find(isMatch) ?? -1),
    );
  }));

test('walkDepthFirst matches a recursive traversal', () =>
  assertForForests((parents) => {
    const listVisits = (parent: number): string[] =>
      parents.flatMap((other, span) =>
        other === parent ? [`enter ${span}`, ...listVisits(span), `leave ${span}`] : [],
      );
    const visits: string[] = [];
    walkDepthFirst(
      parents,
      (span) => visits.push(`enter ${span}`),
      (span) => visits.push(`leave ${span}`),
    );
    expect(visits).toEqual(listVisits(-1));
  }));

test('SpanTree.contains is true for a span and its ancestors only', () =>
  assertForForests((parents) => {
    const tree = new SpanTree(parents);
    for (const inner of parents.keys()) {
      const containing = [...parents.keys()].filter((outer) => tree.contains(outer, inner));
      expect(new Set(containing)).toEqual(new Set([inner, ...listAncestors(parents, inner)]));
    }
  }));

test('a chain of 200,000 spans does not overflow the stack', () => {
  const parents = Array.from({ length: 200_000 }, (_, span) => (span === 199_999 ? -1 : span + 1));
  expect(listParentsFirst(parents).at(-1)).toBe(0);
  expect(findNearestAncestors(parents, (parent) => parent === 199_999)[0]).toBe(199_999);
  expect(new SpanTree(parents).contains(199_999, 0)).toBe(true);
});
