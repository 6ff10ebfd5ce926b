import { DAY_MS, getPeriodAt } from '../common/time.js';
import { getLookbackMs } from './completeness.js';
import type { SourceConfig } from './source-config.js';
import type { TimeRange } from './time-ranges.js';

/** Once a day the tail rereads this far back, for spans that arrived later than the lookback. */
export const SWEEP_MS = 3 * DAY_MS;

export interface TailState {
  config: SourceConfig;
  createdAt: Date;
  tailedToMs: number | null;
  sweptAtMs: number | null;
}

/** The first tail run starts with the period in which the source was added, so that this period can close. */
export function getTailRange({ config, createdAt, tailedToMs, sweptAtMs }: TailState, nowMs: number): TimeRange {
  const startMs = Math.max(Date.parse(getPeriodAt(createdAt)), Date.parse(config.since ?? '2000'));
  const isSweepDue = nowMs - (sweptAtMs ?? 0) >= DAY_MS;
  const rereadFromMs = tailedToMs === null ? startMs : tailedToMs - (isSweepDue ? SWEEP_MS : getLookbackMs(config));
  return { fromMs: Math.max(startMs, rereadFromMs), toMs: nowMs };
}

export const isSweep = ({ fromMs }: TimeRange, state: TailState): boolean =>
  state.tailedToMs === null || fromMs < state.tailedToMs - getLookbackMs(state.config);
