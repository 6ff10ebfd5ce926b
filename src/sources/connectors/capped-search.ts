import { formatCount } from '../../common/format.js';
import { formatRange } from '../../common/time-format.js';
import { isEmptyRange, type TimeRange } from '../time-ranges.js';

export interface SearchResult<T> {
  items: T[];
  /** The store may have more items in the range than it returned. */
  isCapped: boolean;
}

export interface CappedSearch<T> {
  /** The precision of the store's time filter. */
  minWidthMs: number;
  limit: number;
  /** The limit for a range that cannot be halved. */
  maxLimit: number;
  search(range: TimeRange, limit: number): Promise<SearchResult<T>>;
}

/** Searches a store that cannot page. Halves each range whose result is capped, and yields the parts in time order. */
export async function* searchByHalving<T>(
  range: TimeRange,
  options: CappedSearch<T>,
): AsyncIterable<{ range: TimeRange; items: T[]; problem?: string }> {
  if (isEmptyRange(range)) return;
  const { minWidthMs, limit, maxLimit, search } = options;
  const middleMs = Math.floor((range.fromMs + range.toMs) / 2 / minWidthMs) * minWidthMs;
  const canHalve = middleMs > range.fromMs;
  const { items, isCapped } = await search(range, canHalve ? limit : maxLimit);
  if (!isCapped) yield { range, items };
  else if (canHalve) {
    yield* searchByHalving({ ...range, toMs: middleMs }, options);
    yield* searchByHalving({ ...range, fromMs: middleMs }, options);
  } else {
    const problem = `the store capped a search of ${formatRange(range)} at ${formatCount(items.length)} results`;
    yield { range, items, problem };
  }
}
