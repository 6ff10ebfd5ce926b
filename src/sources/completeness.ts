// Decides which time ranges a sync has proved complete. A store returns nothing both for a range with no traffic and
// for one past its retention, so an old range counts only if the store is known to keep spans for that long.
import { DAY_MS, getPeriodRange, type Period } from '../common/time.js';
import { formatInstant } from '../common/time-format.js';
import type { SourceConfig } from './source-config.js';
import { SOURCE_TRAITS } from './source-types.js';
import { subtractRanges, type TimeRange } from './time-ranges.js';

export const DEFAULT_TAIL_SECONDS = 300;
const DEFAULT_LOOKBACK_MINUTES = 60;

/** Spans that are younger than this may not have reached the store. */
export const getLookbackMs = ({ lookbackMinutes = DEFAULT_LOOKBACK_MINUTES }: SourceConfig): number =>
  lookbackMinutes * 60_000;

const getSinceMs = ({ since }: SourceConfig): number => (since === undefined ? -Infinity : Date.parse(since));

export interface RetentionEvidence {
  /** The retention that the store reports. */
  reportedMs: number | undefined;
  /** The greatest age at which the store has returned a span. */
  observedMs: number;
}

export interface RetentionLimit {
  /** Spans before this time may be missing. */
  startMs: number;
  problem: string;
}

/** Returns the limit, if the store's retention may have removed spans from `range`. */
export function findRetentionLimit(
  config: SourceConfig,
  { reportedMs, observedMs }: RetentionEvidence,
  range: TimeRange,
  nowMs: number,
): RetentionLimit | undefined {
  const knownMs = reportedMs ?? (config.retentionDays && config.retentionDays * DAY_MS);
  const suspectedMs = SOURCE_TRAITS[config.type].suspectedRetentionDays
    .map((days) => days * DAY_MS)
    .find((ageMs) => ageMs > observedMs);
  const retentionMs = knownMs ?? suspectedMs ?? Infinity;
  const startMs = nowMs - retentionMs;
  if (Math.max(range.fromMs, getSinceMs(config)) >= Math.min(startMs, range.toMs)) return undefined;

  const days = Number((retentionMs / DAY_MS).toFixed(1));
  const problem = knownMs
    ? `the store keeps spans for ${days} days, so those before ${formatInstant(startMs)} are missing`
    : `the store returned no span from before ${formatInstant(startMs)}, and may drop or hide spans after ${days} ` +
      'days. If it keeps them longer, set --retention-days';
  return { startMs, problem };
}

/** Returns the parts of `period` that the source must have, and that no sync has proved complete. */
export function findGaps(config: SourceConfig, coverage: readonly TimeRange[], period: Period): TimeRange[] {
  const { from, until } = getPeriodRange(period);
  return subtractRanges({ fromMs: Math.max(Date.parse(from), getSinceMs(config)), toMs: Date.parse(until) }, coverage);
}

/** The state of one source for one period. */
export interface SourceCompleteness {
  name: string;
  gaps: TimeRange[];
  waiver: { actor: string; reason: string } | undefined;
}
