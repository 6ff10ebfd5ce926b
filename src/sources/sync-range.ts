import { UserError } from '../common/errors.js';
import { DAY_MS, type Day } from '../common/time.js';
import type { TimeRange } from './time-ranges.js';

const MAX_SYNC_DAYS = 1100;

/** Validates the half-open range of days that a user requests. */
export function toSyncRange(from: Day, to: Day, nowMs = Date.now()): TimeRange {
  const range = { fromMs: Date.parse(from), toMs: Date.parse(to) };
  if (range.fromMs >= range.toMs) {
    throw new UserError('invalid', `to (${to}) must be after from (${from}): the range does not include its last day.`);
  }
  if (range.fromMs > nowMs) throw new UserError('invalid', `from (${from}) must not be in the future.`);
  const dayCount = Math.ceil((Math.min(range.toMs, nowMs) - range.fromMs) / DAY_MS);
  if (dayCount <= MAX_SYNC_DAYS) return range;
  throw new UserError('too_large', `A range is limited to ${MAX_SYNC_DAYS} days, got ${dayCount}.`);
}
