/**
 * A scale-free histogram. A bin is a 32-bit float with its last `shift` bits dropped, where `shift` is the smallest
 * value that leaves at most `MAX_BINS` bins. The result is therefore independent of how the values were split and
 * merged.
 */
export interface Histogram {
  shift: number;
  /** Ascending. */
  bins: number[];
  counts: number[];
}

export interface Spread {
  count: number;
  median: number;
  /** 1.4826 times the median absolute deviation. It is 0 when most of the numbers are equal. */
  deviation: number;
}

const MAX_BINS = 256;
const MAX_MAGNITUDE = 3e38;

const float = new Float32Array(1);
const bits = new Int32Array(float.buffer);

/** Turns a float's bits into an integer that sorts as the float does, and back again. */
const toSortableBits = (word: number) => (word < 0 ? word ^ 0x7fffffff : word);

function toSortKey(value: number): number {
  float[0] = Math.max(-MAX_MAGNITUDE, Math.min(MAX_MAGNITUDE, value)) + 0;
  return toSortableBits(bits[0] as number);
}

function fromSortKey(key: number): number {
  bits[0] = toSortableBits(key);
  return Number.isFinite(float[0]) ? (float[0] as number) : Math.sign(key) * MAX_MAGNITUDE;
}

export function createHistogram(values: readonly number[]): Histogram {
  const keys = new Int32Array(values.length);
  for (let i = 0; i < values.length; i++) keys[i] = toSortKey(values[i] as number);
  return buildBins(keys.sort(), undefined, 0);
}

export function mergeHistograms(histograms: readonly Histogram[]): Histogram {
  const shift = histograms.reduce((maxShift, histogram) => Math.max(maxShift, histogram.shift), 0);
  const totals = new Map<number, number>();
  for (const histogram of histograms) {
    histogram.bins.forEach((bin, i) => {
      const key = bin >> (shift - histogram.shift);
      totals.set(key, (totals.get(key) ?? 0) + (histogram.counts[i] as number));
    });
  }
  const keys = Int32Array.from(totals.keys()).sort();
  return buildBins(
    keys,
    Array.from(keys, (key) => totals.get(key) as number),
    shift,
  );
}

function buildBins(keys: Int32Array, weights: number[] | undefined, shift: number): Histogram {
  // Two neighbours fall into one bin once the highest bit in which they differ is dropped.
  const boundariesByBit = new Int32Array(33);
  for (let i = 1; i < keys.length; i++) {
    (boundariesByBit[32 - Math.clz32((keys[i] as number) ^ (keys[i - 1] as number))] as number)++;
  }
  let droppedBits = 0;
  let binCount = keys.length - (boundariesByBit[0] as number);
  while (binCount > MAX_BINS) binCount -= boundariesByBit[++droppedBits] as number;

  const histogram: Histogram = { shift: shift + droppedBits, bins: [], counts: [] };
  let lastIndex = -1;
  for (let i = 0; i < keys.length; i++) {
    const bin = (keys[i] as number) >> droppedBits;
    if (lastIndex < 0 || bin !== histogram.bins[lastIndex]) {
      lastIndex = histogram.bins.push(bin) - 1;
      histogram.counts.push(0);
    }
    (histogram.counts[lastIndex] as number) += weights?.[i] ?? 1;
  }
  return histogram;
}

export const countValues = ({ counts }: Histogram): number => counts.reduce((sum, count) => sum + count, 0);

/** Returns each bin's minimum value, maximum value and count. */
export function listBins({ shift, bins, counts }: Histogram): { low: number; high: number; count: number }[] {
  return bins.map((bin, i) => ({
    low: fromSortKey(bin << shift),
    high: fromSortKey(((bin + 1) << shift) - 1),
    count: counts[i] as number,
  }));
}

export function calculateSpread(histogram: Histogram): Spread {
  const bins = listBins(histogram);
  const count = countValues(histogram);
  const [first, last] = [bins[0], bins.at(-1)];
  if (!first || !last) return { count, median: 0, deviation: 0 };
  const mode = bins.find((bin) => bin.count > count / 2);
  if (mode) return { count, median: (mode.low + mode.high) / 2, deviation: 0 };

  // Assumes a uniform distribution within a bin.
  const countUpTo = (value: number) => {
    let total = 0;
    for (const bin of bins) {
      if (value >= bin.high) total += bin.count;
      else return value > bin.low ? total + (bin.count * (value - bin.low)) / (bin.high - bin.low) : total;
    }
    return total;
  };
  const median = bisect(first.low, last.high, (value) => countUpTo(value) >= count / 2);
  const coversHalf = (distance: number) => countUpTo(median + distance) - countUpTo(median - distance) > count / 2;
  return { count, median, deviation: 1.4826 * bisect(0, last.high - first.low, coversHalf) };
}

/**
 * Returns the smallest float in [low, high] that satisfies `predicate`. It bisects sort keys, so a very large score
 * costs no precision.
 */
function bisect(low: number, high: number, predicate: (value: number) => boolean): number {
  let [from, to] = [toSortKey(low), toSortKey(high)];
  while (from < to) {
    const middle = Math.floor((from + to) / 2);
    if (predicate(fromSortKey(middle))) to = middle;
    else from = middle + 1;
  }
  return fromSortKey(from);
}
