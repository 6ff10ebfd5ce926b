import { addDateNote } from '../calls/call-date.js';
import type { Digester } from '../calls/content-digester.js';
import { createDimensionReader } from '../calls/dimensions.js';
import { normalizeLogRecord, normalizeSpan } from '../calls/normalize.js';
import type { NormalizedSpan } from '../calls/types.js';
import { UserError } from '../common/errors.js';
import { joinContentDigests } from '../content/join-digests.js';
import type { ContentDigest } from '../content/types.js';
import { countBatchRecords } from '../formats/batch.js';
import type { Batch, InvalidRecord } from '../formats/span.js';
import type { IngestSettings, PrincipalSettings } from '../settings/settings-schema.js';
import { type EncodedTrace, encodeSpansByTrace } from '../traces/span-codec.js';

export interface DigestContext {
  /** The principal whose key sent the batch. Undefined for files and collectors, which may send for any principal. */
  principal: string | undefined;
  settings: IngestSettings;
  digester: Digester;
}

/** A batch whose text has been replaced with digests. */
export interface DigestedBatch {
  encodedTraces: EncodedTrace[];
  deadLetters: InvalidRecord[];
  /** The number of spans and log records received, including duplicates and dead letters. */
  recordCount: number;
  /** The number of valid spans. */
  spanCount: number;
}

/**
 * Merges each span's log records into one copy. Equal records in one batch are repeated messages, not a duplicate
 * delivery.
 */
function joinLogs(logs: NormalizedSpan[]): NormalizedSpan[] {
  return [...Map.groupBy(logs, (log) => log.traceId + log.spanId + log.principal).values()].map((records) => {
    const digests = records.sort((a, b) => a.startUs - b.startUs).flatMap((record) => record.content ?? []);
    const scores = records.flatMap((record) => record.scores ?? []);
    const content = digests.length > 0 ? joinContentDigests(digests) : undefined;
    return { ...records[0], content, scores: scores.length > 0 ? scores : undefined };
  });
}

/** Keeps only allow-listed fields, replaces text with digests, and encodes the spans grouped by trace. */
export async function digestBatch(
  batch: Batch,
  { principal, settings, digester }: DigestContext,
): Promise<DigestedBatch> {
  const deadLetters = [...batch.deadLetters];
  function normalizeAll<T extends { traceId: string; spanId: string }>(
    items: T[],
    digests: (ContentDigest | undefined)[],
    normalize: (item: T, principal: string | undefined, settings: PrincipalSettings) => NormalizedSpan,
  ): NormalizedSpan[] {
    const normalizedSpans: NormalizedSpan[] = [];
    for (const [index, item] of items.entries()) {
      try {
        const normalizedSpan = normalize(item, principal, settings.principals);
        normalizedSpan.content = digests[index];
        normalizedSpans.push(normalizedSpan);
      } catch (error) {
        // Any other error's message might quote the span.
        const reason = error instanceof UserError ? error.message : 'its attributes could not be read';
        deadLetters.push({ traceId: item.traceId, spanId: item.spanId, reason });
      }
    }
    return normalizedSpans;
  }

  const readDimensions = createDimensionReader(settings.dimensions, digester.hashDimensionValue);
  const spans = normalizeAll(batch.spans, await digester.digest(batch.spans), (span) => {
    const normalizedSpan = normalizeSpan(span, principal, settings.principals);
    readDimensions(span, normalizedSpan);
    if (principal === undefined) normalizedSpan.mappingVersion = settings.mappingVersion;
    return normalizedSpan;
  });
  const receivedUs = Date.now() * 1000;
  for (const span of spans) addDateNote(span, receivedUs);
  const logs =
    batch.logs.length > 0 ? normalizeAll(batch.logs, await digester.digestLogs(batch.logs), normalizeLogRecord) : [];
  const copies = spans.concat(joinLogs(logs.filter((log) => log.content || log.scores)));
  return {
    encodedTraces: encodeSpansByTrace(copies),
    deadLetters,
    recordCount: countBatchRecords(batch),
    spanCount: spans.length,
  };
}
