import type { BatchBuilder } from '../batch.js';
import { decodeFileChunk, type FileChunk } from '../chunks.js';
import type { Attributes, Batch, Span } from '../span.js';
import { readClickHouseJsonRow, readClickHouseMapRow } from './clickhouse.js';
import { decodeRows } from './rows.js';
import { readSigNozRow } from './signoz.js';
import { readSpendLogRow } from './spend-log.js';

/** Half-open, in milliseconds since 1970. */
export interface TimeRange {
  fromMs: number;
  toMs: number;
}

const ROW_READERS = {
  'clickhouse-map': readClickHouseMapRow,
  'clickhouse-json': readClickHouseJsonRow,
  signoz: readSigNozRow,
  'spend-log': readSpendLogRow,
} satisfies Record<string, (row: never, builder: BatchBuilder) => void>;

export type RowFormat = keyof typeof ROW_READERS;

/** How to decode a page that was fetched from a trace store. */
export interface StorePageOptions {
  /** Set if each document holds table rows, one JSON value per line. Otherwise it is in one of the file formats. */
  rowFormat?: RowFormat | undefined;
  /** The length, in bytes or characters, at which the store truncates an attribute. */
  truncationLength?: number | undefined;
  /** Records that start outside this range are excluded. */
  range?: TimeRange | undefined;
}

export interface StoreBatch extends Batch {
  /** The smallest range that contains every excluded record. */
  excludedRange?: TimeRange | undefined;
}

/** Long attributes that no rule reads. */
const UNREAD_KEY = /^(db\.(statement|query\.text)|http\.|url\.|exception\.|process\.)/;

/** Truncation inside a multi-byte character removes or replaces that character. */
const MAX_CHARACTER_BYTES = 3;

function hasTruncatedValue(attributes: Attributes, limit: number): boolean {
  for (const [key, value] of attributes) {
    if (typeof value !== 'string' || value.length > limit || UNREAD_KEY.test(key)) continue;
    if (value.length === limit) return true;
    const byteCount = Buffer.byteLength(value);
    if (byteCount > value.length && Math.abs(byteCount - limit) <= MAX_CHARACTER_BYTES) return true;
  }
  return false;
}

/** Marks the whole trace, because the text of any span is evidence for the calls that follow it. */
function markTruncatedTraces(spans: Span[], limit: number): void {
  const isTruncated = (span: Span) => [span, ...span.events].some((item) => hasTruncatedValue(item.attributes, limit));
  const traceIds = new Set(spans.filter(isTruncated).map(({ traceId }) => traceId));
  for (const span of spans) if (traceIds.has(span.traceId)) span.storeLoss = 'truncated-by-store';
}

function restrictToRange(batch: Batch, { fromMs, toMs }: TimeRange): StoreBatch {
  const excluded = { fromMs: Infinity, toMs: -Infinity };
  const isIncluded = (timeUs: number): boolean => {
    const timeMs = Math.floor(timeUs / 1000);
    if (timeMs >= fromMs && timeMs < toMs) return true;
    excluded.fromMs = Math.min(excluded.fromMs, timeMs);
    excluded.toMs = Math.max(excluded.toMs, timeMs + 1);
    return false;
  };
  const spans = batch.spans.filter(({ startUs }) => isIncluded(startUs));
  const logs = batch.logs.filter(({ timeUs }) => isIncluded(timeUs));
  return { ...batch, spans, logs, excludedRange: excluded.fromMs < excluded.toMs ? excluded : undefined };
}

export function decodeStorePage(
  chunk: FileChunk,
  { rowFormat, truncationLength, range }: StorePageOptions,
): StoreBatch {
  const batch = rowFormat ? decodeRows(chunk.documents, ROW_READERS[rowFormat]) : decodeFileChunk(chunk);
  if (truncationLength !== undefined) markTruncatedTraces(batch.spans, truncationLength);
  return range ? restrictToRange(batch, range) : batch;
}
