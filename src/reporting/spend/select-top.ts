/** Returns the first `limit` of the integers from 1 to `count` that `isIncluded` accepts, without sorting them all. */
export function selectTop(
  count: number,
  limit: number,
  isIncluded: (item: number) => boolean,
  compare: (a: number, b: number) => number,
): number[] {
  let candidates: number[] = [];
  let threshold: number | undefined;
  for (let item = 1; item <= count; item++) {
    if (!isIncluded(item) || (threshold !== undefined && compare(item, threshold) > 0)) continue;
    if (candidates.push(item) < 2 * limit + 100) continue;
    candidates = candidates.sort(compare).slice(0, limit);
    threshold = candidates.at(-1);
  }
  return candidates.sort(compare).slice(0, limit);
}
