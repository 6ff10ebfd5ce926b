import type { Observation } from '../baselines/sites/observation.js';
import { type StringReader, type StringRef, type StringTable, trimTrailingZeros } from './codec-primitives.js';

/** Part of a stored record: fields may be appended, and any other change needs a migration. */
export type ObservationRow = [
  seriesId: StringRef,
  value?: number,
  offsetMs?: number,
  version?: StringRef,
  baselineId?: StringRef,
  baselineSeriesId?: StringRef,
  expected?: number,
  limit?: number,
  isFinal?: 0 | 1,
];

export const encodeObservation = (observation: Observation, ref: StringTable['ref']): ObservationRow =>
  trimTrailingZeros<ObservationRow>([
    ref(observation.seriesId),
    observation.value,
    observation.offsetMs,
    ref(observation.version || undefined),
    ref(observation.baseline?.id),
    ref(observation.baseline?.seriesId),
    observation.baseline?.expected ?? 0,
    observation.baseline?.limit ?? 0,
    observation.isFinal ? 1 : 0,
  ]);

export function decodeObservation(row: ObservationRow, reader: StringReader): Observation {
  const [seriesId, value = 0, offsetMs = 0, version, baselineId, baselineSeriesId = 0, expected = 0, limit = 0] = row;
  return {
    seriesId: reader.text(seriesId),
    value,
    offsetMs,
    version: reader.optional(version) ?? '',
    baseline: baselineId
      ? { id: reader.text(baselineId), seriesId: reader.text(baselineSeriesId), expected, limit }
      : undefined,
    isFinal: row[8] === 1,
  };
}
