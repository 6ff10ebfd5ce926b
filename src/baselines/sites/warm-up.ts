// A new series has no earlier days, so it is evaluated against its own first observations.
import { addValues, countSamples, type Histogram, mergeHistograms, selectBinsUpTo } from './histogram.js';

export type LimitCalculator = (histogram: Histogram) => number;

/** A false onset costs a site with two healthy sizes its larger one, so the evidence must be strong. */
const ONSET_SIGNIFICANCE = 0.005;
const MIN_NORMAL_SHARE = 0.75;

/** Returns the part of `histogram` to learn from: what is within `limit`, or none if too much is not. */
export function selectNormalBins(histogram: Histogram, limit: number): Histogram {
  const normal = selectBinsUpTo(histogram, limit);
  // The lower tail of a persistent regression is within the limit, and would raise the limit a little every day.
  return countSamples(normal) < MIN_NORMAL_SHARE * countSamples(histogram) ? {} : normal;
}

/** The probability that, in a random order, none of the `largeCount` large values is among the first `onset`. */
function calculateOnsetProbability(totalCount: number, largeCount: number, onset: number): number {
  let probability = 1;
  for (let index = 0; index < largeCount; index++) probability *= (totalCount - onset - index) / (totalCount - index);
  return probability;
}

/**
 * Selects the normal ones among a series' first `values`, which are in time order. Large values that are frequent from
 * the start are normal. Those that begin only after the first `seedCount` values, later than chance allows, are not.
 */
export function selectWarmUpValues(values: number[], seedCount: number, calculateLimit: LimitCalculator): Histogram {
  const seedLimit = calculateLimit(addValues({}, values.slice(0, seedCount)));
  const largeIndexes = values.flatMap((value, index) => (value > seedLimit && index >= seedCount ? [index] : []));
  const onset = largeIndexes[0];
  if (
    onset !== undefined &&
    calculateOnsetProbability(values.length, largeIndexes.length, onset) < ONSET_SIGNIFICANCE
  ) {
    const before = addValues({}, values.slice(0, onset));
    const limit = calculateLimit(before);
    const after = selectNormalBins(addValues({}, values.slice(onset)), limit);
    return mergeHistograms([selectBinsUpTo(before, limit), after]);
  }
  const all = addValues({}, values);
  return selectBinsUpTo(all, calculateLimit(all));
}
