import { encodeOtlpSpans } from '../../bench/traffic/otlp-encoder.js';
import { checkBatches } from '../../src/check/check-files.js';
import { DAY_MS, toDay } from '../../src/common/time.js';
import type { Span } from '../../src/formats/span.js';
import { runDigestJob } from '../../src/ingest/digest-job.js';
import { digestSource } from '../../src/sources/direct-read-service.js';
import type { SourceConfig } from '../../src/sources/source-config.js';
import { toSyncRange } from '../../src/sources/sync-range.js';

/** Noon UTC, `dayCount` days ago. */
export const getNoonUs = (dayCount: number): number =>
  ((Math.floor(Date.now() / DAY_MS) - dayCount) * DAY_MS + DAY_MS / 2) * 1000;

/** The half-open range of days in which `spans` start. */
export function getDayRange(spans: readonly Span[]): { from: string; to: string } {
  const times = spans.map(({ startUs }) => startUs).sort((a, b) => a - b);
  return { from: toDay(times[0] as number), to: toDay((times.at(-1) as number) + DAY_MS * 1000) };
}

/** Computes the report for `spans` as an OTLP request. */
export async function checkOtlp(spans: readonly Span[]) {
  const documents = [{ encoding: 'protobuf' as const, bytes: encodeOtlpSpans(spans, 'protobuf') }];
  const { report } = await checkBatches(async function* (settings, hashKey) {
    yield await runDigestJob({
      documents,
      startIndex: 0,
      principal: undefined,
      settings,
      hashKey: hashKey.toString('hex'),
    });
  });
  return report;
}

/** Computes the report for a range of a store, as `check` does. */
export async function checkSource(config: SourceConfig, { from, to }: { from: string; to: string }) {
  const range = toSyncRange(from, to);
  return (await checkBatches((settings, hashKey) => digestSource(config, range, settings, hashKey))).report;
}
