/** Counts by logarithmic bin. Histograms can be added and subtracted exactly, in any order. */
export type Histogram = Record<number, number>;

/** A bin spans 2% of its value. */
const BINS_PER_LOG_UNIT = 50;

export const toBin = (value: number): number => Math.ceil(Math.log(value) * BINS_PER_LOG_UNIT);

/** Returns the largest integer in `bin`. */
export const getBinMax = (bin: number): number => Math.floor(Math.exp(bin / BINS_PER_LOG_UNIT));

export function addToBin(histogram: Histogram, bin: number, count: number): void {
  const total = (histogram[bin] ?? 0) + count;
  if (total === 0) delete histogram[bin];
  else histogram[bin] = total;
}

/** Adds each of `values`, which must be >= 1, to `histogram` with the weight `sign`. */
export function addValues(histogram: Histogram, values: Iterable<number>, sign: 1 | -1 = 1): Histogram {
  for (const value of values) addToBin(histogram, toBin(value), sign);
  return histogram;
}

export function mergeHistograms(histograms: Iterable<Histogram | undefined>): Histogram {
  const merged: Histogram = {};
  for (const histogram of histograms) for (const bin in histogram) addToBin(merged, +bin, histogram[+bin] as number);
  return merged;
}

/** Lists the bins in ascending order, each by its largest value. */
export const listBins = (histogram: Histogram): [value: number, count: number][] =>
  Object.entries(histogram).map(([bin, count]) => [getBinMax(Number(bin)), count]);

export const countSamples = (histogram: Histogram): number =>
  Object.values(histogram).reduce((total, count) => total + count, 0);

export const selectBinsUpTo = (histogram: Histogram, limit: number): Histogram =>
  Object.fromEntries(Object.entries(histogram).filter(([bin]) => getBinMax(Number(bin)) <= limit));

/** Returns the nearest-rank quantile, or 0 for an empty histogram. */
export function calculateQuantile(histogram: Histogram, quantile: number): number {
  let remainingCount = countSamples(histogram) * quantile;
  for (const [value, count] of listBins(histogram)) {
    remainingCount -= count;
    if (remainingCount <= 1e-9) return value;
  }
  return 0;
}
