/** Binary search for the first item that satisfies `predicate`, which all later items must satisfy too. */
export function findFirstIndex<T>(sorted: readonly T[], predicate: (item: T) => boolean): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (predicate(sorted[middle] as T)) high = middle;
    else low = middle + 1;
  }
  return low;
}
