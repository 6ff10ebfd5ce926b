import type { TimeRange } from '../formats/stores/page.js';

export type { TimeRange };

export const isEmptyRange = ({ fromMs, toMs }: TimeRange): boolean => fromMs >= toMs;

export const hasOverlap = (a: TimeRange, b: TimeRange): boolean => a.fromMs < b.toMs && b.fromMs < a.toMs;

/** Returns the union as sorted, disjoint, non-adjacent ranges. */
export function mergeRanges(ranges: readonly TimeRange[]): TimeRange[] {
  const merged: TimeRange[] = [];
  for (const { fromMs, toMs } of ranges.filter((range) => !isEmptyRange(range)).sort((a, b) => a.fromMs - b.fromMs)) {
    const last = merged.at(-1);
    if (last && fromMs <= last.toMs) last.toMs = Math.max(last.toMs, toMs);
    else merged.push({ fromMs, toMs });
  }
  return merged;
}

/** Returns the parts of `range` that none of `removed` contains. */
export function subtractRanges(range: TimeRange, removed: readonly TimeRange[]): TimeRange[] {
  const remaining: TimeRange[] = [];
  let { fromMs } = range;
  for (const hole of mergeRanges(removed)) {
    remaining.push({ fromMs, toMs: Math.min(hole.fromMs, range.toMs) });
    fromMs = Math.max(fromMs, hole.toMs);
  }
  return [...remaining, { fromMs, toMs: range.toMs }].filter((part) => !isEmptyRange(part));
}

/** Splits `range` at each multiple of `widthMs`. */
export function splitRange(range: TimeRange, widthMs: number): TimeRange[] {
  const parts: TimeRange[] = [];
  for (let { fromMs } = range; fromMs < range.toMs;) {
    const toMs = Math.min((Math.floor(fromMs / widthMs) + 1) * widthMs, range.toMs);
    parts.push({ fromMs, toMs });
    fromMs = toMs;
  }
  return parts;
}

export const toIsoTime = (timeMs: number): string => new Date(timeMs).toISOString();
