import { computeRowId } from '../../common/hash.js';
import type { Day } from '../../common/time.js';
import type { AttributionSettings } from '../../settings/settings-schema.js';
import { calculateQuantile, countSamples, type Histogram } from './histogram.js';
import { getMeasure } from './series.js';

/** Observations that were accepted as normal. */
export interface TrainingSet {
  histogram: Histogram;
  fromDay: Day;
  lastDay: Day;
}

/** The statistics that set a series' limit. */
export interface Estimate {
  median: number;
  /** The 90th percentile, or the size that the emitter accepted as normal if that is larger. */
  expected: number;
  /** The largest value that the spread of the training set makes plausible. */
  tailLimit: number;
}

/** One immutable version of a series' baseline. `id` is a hash of its content. */
export interface SiteBaseline extends TrainingSet, Estimate {
  id: string;
  seriesId: string;
}

export type Thresholds = Pick<AttributionSettings, 'spanRatio' | 'minExcessTokens'>;

const EXPECTED_QUANTILE = 0.9;
/** The z-score of `EXPECTED_QUANTILE`. */
const EXPECTED_Z = 1.28;
const TAIL_DEVIATIONS = 4;
/** Added before taking logarithms, so that small differences among small values do not widen the spread. */
const TOKEN_OFFSET = 50;
const MAX_TAIL_LIMIT = 1e12;
const ID_DIGITS = 16;

const countsTokens = (seriesId: string): boolean => getMeasure(seriesId) !== 'spans';

/** Fits a log-normal distribution through the median and the 90th percentile. */
export function estimateSeries(seriesId: string, histogram: Histogram, minExpected = 0): Estimate {
  const offset = countsTokens(seriesId) ? TOKEN_OFFSET : 1;
  const median = calculateQuantile(histogram, 0.5);
  const upper = calculateQuantile(histogram, EXPECTED_QUANTILE);
  const sigma = Math.log((upper + offset) / (median + offset)) / EXPECTED_Z;
  // A small sample often underestimates sigma, so the limit allows for its standard error.
  const deviations = TAIL_DEVIATIONS * (1 + 1.5 / Math.sqrt(countSamples(histogram)));
  const tailLimit = Math.min((median + offset) * Math.exp(deviations * sigma), MAX_TAIL_LIMIT);
  return { median, expected: Math.max(upper, minExpected), tailLimit: Math.round(tailLimit) };
}

/** Returns the largest value that is normal. */
export function calculateLimit(seriesId: string, { expected, tailLimit }: Estimate, thresholds: Thresholds): number {
  const minExcess = countsTokens(seriesId) ? thresholds.minExcessTokens : 1;
  return Math.max(Math.floor(expected * thresholds.spanRatio), expected + minExcess - 1, tailLimit);
}

export function createSiteBaseline(seriesId: string, trainingSet: TrainingSet, estimate: Estimate): SiteBaseline {
  const { histogram, fromDay, lastDay } = trainingSet;
  const { median, expected, tailLimit } = estimate;
  const id = computeRowId(seriesId, histogram, fromDay, lastDay, expected, tailLimit).slice(0, ID_DIGITS);
  return { id, seriesId, histogram, fromDay, lastDay, median, expected, tailLimit };
}
