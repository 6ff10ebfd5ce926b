import type { GateSettings } from '../settings/settings-schema.js';
import { countValues, createHistogram, type Histogram, listBins, mergeHistograms } from './histogram.js';
import type { Finding } from './types.js';

/** Additive sums over traces, from which the within-trace correlation of standard scores is calculated. */
export interface CorrelationSums {
  /**
   * The count of traces with two or more scores. The next three fields sum their mean score, mean square and mean
   * pairwise product.
   */
  traces: number;
  means: number;
  squares: number;
  products: number;
  spans: number;
  flags: number;
  /** For each trace with a flag before its last span, how many spans came after it. */
  spansLeft: Histogram;
  /** How many of those traces had another flag. */
  followed: number;
}

export type CorrelationMeasurement = NonNullable<Finding['correlation']>;

/** `rho` discounts a group's evidence. It equals the bound until the correlation is measured. */
export type Correlation = CorrelationMeasurement & { rho: number };

const FLAG_Z = 3;
/** Scores are clipped, so that one extreme score cannot dominate a month's correlation. */
const MAX_Z = 4;
const MIN_FOLLOW_ON_TRACES = 12;

export const calculateEffectiveSpans = (spans: number, rho: number): number => spans / (1 + (spans - 1) * rho);

/** Accumulates one trace at a time: call `add` with its standard scores in order, then `endTrace`. */
export class CorrelationCounter {
  readonly #sums = { traces: 0, means: 0, squares: 0, products: 0, spans: 0, flags: 0, followed: 0 };
  readonly #spansLeft: number[] = [];
  #count = 0;
  #sum = 0;
  #squares = 0;
  #flags = 0;
  #firstFlag = 0;

  add(z: number): void {
    const clipped = Math.max(-MAX_Z, Math.min(MAX_Z, z));
    this.#count++;
    this.#sum += clipped;
    this.#squares += clipped * clipped;
    if (z >= FLAG_Z && this.#flags++ === 0) this.#firstFlag = this.#count;
  }

  endTrace(): void {
    const sums = this.#sums;
    const count = this.#count;
    sums.spans += count;
    sums.flags += this.#flags;
    if (count >= 2) {
      sums.traces++;
      sums.means += this.#sum / count;
      sums.squares += this.#squares / count;
      sums.products += (this.#sum ** 2 - this.#squares) / (count * (count - 1));
    }
    if (this.#flags > 0 && this.#firstFlag < count) this.#spansLeft.push(count - this.#firstFlag);
    if (this.#flags > 1) sums.followed++;
    this.#count = this.#sum = this.#squares = this.#flags = 0;
  }

  getSums(): CorrelationSums {
    return { ...this.#sums, spansLeft: createHistogram(this.#spansLeft) };
  }
}

export function mergeCorrelationSums(sumsList: readonly CorrelationSums[]): CorrelationSums {
  const sumField = (key: Exclude<keyof CorrelationSums, 'spansLeft'>) =>
    sumsList.reduce((sum, sums) => sum + sums[key], 0);
  return {
    traces: sumField('traces'),
    means: sumField('means'),
    squares: sumField('squares'),
    products: sumField('products'),
    spans: sumField('spans'),
    flags: sumField('flags'),
    followed: sumField('followed'),
    spansLeft: mergeHistograms(sumsList.map((sums) => sums.spansLeft)),
  };
}

/** Pearson's correlation between two spans of one trace, pooled over traces. */
function calculatePearson({ traces, means, squares, products }: CorrelationSums): number {
  const offset = means ** 2 / traces;
  return squares - offset > 1e-9 * traces ? (products - offset) / (squares - offset) : 0;
}

/**
 * Returns the excess probability over chance that a flag is followed by another, or -1 if it cannot be measured. It
 * detects rare leaks, which Pearson's correlation misses.
 */
function calculateFollowOnRate({ spans, flags, spansLeft, followed }: CorrelationSums): number {
  const traces = countValues(spansLeft);
  if (traces < MIN_FOLLOW_ON_TRACES) return -1;
  let expectedByChance = 0;
  for (const { low, count } of listBins(spansLeft)) expectedByChance += count * (1 - (1 - flags / spans) ** low);
  // The rate is not measurable if chance alone nearly always produces another flag.
  return traces - expectedByChance >= (2 * MIN_FOLLOW_ON_TRACES) / 3
    ? (followed - expectedByChance) / (traces - expectedByChance)
    : -1;
}

export function calculateCorrelation(sums: CorrelationSums, bound: number, settings: GateSettings): Correlation {
  const { traces } = sums;
  if (traces === 0 || traces < settings.baselineTraces)
    return { measured: null, bound, exceeded: true, traces, rho: bound };
  const rho = calculatePearson(sums);
  const measured = Math.round(Math.max(rho, calculateFollowOnRate(sums)) * 1000) / 1000 + 0;
  return { measured, bound, exceeded: measured > bound, traces, rho: Math.max(0, Math.min(1, rho)) };
}
