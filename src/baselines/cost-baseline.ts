import type { NormalizedSpan, Trace } from '../calls/types.js';
import type { Money } from '../common/money.js';
import type { AttributionSettings } from '../settings/settings-schema.js';

/** Trace count by log-cost bin. Summaries can be added and subtracted exactly, in any order. */
export type CostSummary = Record<number, number>;

/** The median and robust standard deviation of log cost over `traces` traces. */
export interface CostBaseline {
  of: 'agent' | 'fleet';
  traces: number;
  median: number;
  spread: number;
}

/** The trace outlier detector's result, with the baseline that it used. */
export interface TraceScore {
  z: number;
  outlier: boolean;
  baseline: CostBaseline;
}

type Bin = [value: number, traces: number];

/** A bin spans 1% of cost, which changes z by about 0.05 at the default `minSpread`. */
const BINS_PER_LOG_UNIT = 100;
/** Scales the MAD of a normal distribution to its standard deviation. */
const MAD_TO_SPREAD = 1.4826;

/** The natural log of a cost in picodollars. */
const toLogCost = (cost: Money): number => Math.log(Math.max(Number(cost), 1));

/** Returns the baseline key of a trace: its outermost agent, or else the first service with a GenAI span. */
export function getRootAgent({ spans, parents }: Trace): string {
  let root: NormalizedSpan | undefined;
  for (let index = spans.findIndex((span) => span.role === 'agent'); index >= 0; index = parents[index] ?? -1) {
    if (spans[index]?.role === 'agent') root = spans[index];
  }
  if (root) return `${root.principal}/${root.entityName ?? root.service}`;
  const first = spans.find((span) => span.role !== 'plain') ?? spans[0];
  return first ? `${first.principal}/${first.service}` : '';
}

/** Zero-cost traces are excluded: log(0) is undefined, and enough of them would make every paid trace an outlier. */
export function summarizeCosts(costs: Money[]): CostSummary {
  const summary: CostSummary = {};
  for (const cost of costs) {
    if (cost <= 0n) continue;
    const bin = Math.round(toLogCost(cost) * BINS_PER_LOG_UNIT);
    summary[bin] = (summary[bin] ?? 0) + 1;
  }
  return summary;
}

const toBins = (summary: CostSummary): Bin[] => Object.entries(summary).map(([bin, traces]) => [Number(bin), traces]);

export function mergeCosts(summaries: CostSummary[]): CostSummary {
  const merged: CostSummary = {};
  for (const summary of summaries) {
    for (const bin in summary) {
      const traces = (merged[bin] ?? 0) + (summary[bin] ?? 0);
      if (traces === 0) delete merged[bin];
      else merged[bin] = traces;
    }
  }
  return merged;
}

/** Negates every count, so that merging the result subtracts these traces. */
export const negateCosts = (summary: CostSummary): CostSummary =>
  Object.fromEntries(toBins(summary).map(([bin, traces]) => [bin, -traces]));

function calculateMedian(bins: Bin[], traces: number): number {
  let cumulativeCount = 0;
  let lower: number | undefined;
  for (const [value, count] of bins.sort((a, b) => a[0] - b[0])) {
    cumulativeCount += count;
    if (cumulativeCount * 2 >= traces) lower ??= value;
    if (cumulativeCount * 2 > traces) return ((lower ?? value) + value) / 2;
  }
  return 0;
}

function calculateBaseline(
  scope: CostBaseline['of'],
  summary: CostSummary,
  settings: AttributionSettings,
): CostBaseline | undefined {
  const bins = toBins(summary).filter(([, count]) => count > 0);
  const traces = bins.reduce((total, [, count]) => total + count, 0);
  if (traces === 0 || traces < settings.minBaselineTraces) return undefined;
  const median = calculateMedian(bins, traces);
  const deviations = bins.map(([bin, count]): Bin => [Math.abs(bin - median), count]);
  const spread = (MAD_TO_SPREAD * calculateMedian(deviations, traces)) / BINS_PER_LOG_UNIT;
  return { of: scope, traces, median: median / BINS_PER_LOG_UNIT, spread: Math.max(spread, settings.minSpread) };
}

/**
 * Returns the root agent's baseline, else the fleet's; undefined if both have fewer than `minBaselineTraces` traces.
 */
export const calculateCostBaseline = (
  agent: CostSummary,
  fleet: CostSummary,
  settings: AttributionSettings,
): CostBaseline | undefined =>
  calculateBaseline('agent', agent, settings) ?? calculateBaseline('fleet', fleet, settings);

export function scoreTrace(cost: Money, baseline: CostBaseline, settings: AttributionSettings): TraceScore {
  // `spread` is 0 only if `minSpread` is 0.
  const z = (toLogCost(cost) - baseline.median) / (baseline.spread || 1 / BINS_PER_LOG_UNIT);
  return { z, outlier: z > settings.outlierZ, baseline };
}
