import type { FileChunk } from '../formats/chunks.js';
import type { StorePageOptions } from '../formats/stores/page.js';
import type { DigestResult } from '../ingest/digest-job.js';
import type { SourceConfig } from './source-config.js';
import type { TimeRange } from './time-ranges.js';

/** The timeout for one request to a store, and for a pause in its response. */
export const REQUEST_TIMEOUT_MS = 120_000;

/** One version of an object in a bucket. */
export interface StoredObject {
  key: string;
  etag: string;
}

export interface SourcePage extends Partial<FileChunk>, Omit<StorePageOptions, 'range'> {
  /** Where to resume once this page is stored. It passes through Temporal, so it holds no text or response id. */
  cursor?: string | undefined;
  /** The object that the page is a part of. The object's last page has a `cursor`. */
  object?: StoredObject;
  /** Something that the store did not return. The window fails after its other pages are stored. */
  problem?: string | undefined;
}

export interface DigestedPage extends Pick<SourcePage, 'cursor' | 'object' | 'problem'> {
  batch?: DigestResult;
}

export interface ReadRequest {
  window: TimeRange;
  /** The start of the whole sync. An object that was uploaded earlier holds no span that the sync needs. */
  minUploadMs: number;
  /** The cursor of the last page that was stored. */
  cursor: string | undefined;
  /** Returns those of `objects` that may hold requested spans which are not stored yet. */
  filterUnreadObjects<T extends StoredObject>(objects: T[]): Promise<T[]>;
}

/** Reads one kind of store. Its methods throw the errors of `errors.ts`. */
export interface Connector {
  /** Checks the address and the credentials. Returns the store's retention, if it reports one. */
  probe(): Promise<{ retentionMs?: number | undefined }>;
  /** Set if the store is partitioned by upload time, so that any window may hold spans of any earlier time. */
  listUploadWindows?(range: TimeRange, nowMs: number): TimeRange[];
  readPages(request: ReadRequest): AsyncIterable<SourcePage>;
  close?(): Promise<void>;
}

export interface ConnectorContext {
  config: SourceConfig;
  secret: string | undefined;
  /** Aborts the requests in flight. */
  signal: AbortSignal;
}

export type ConnectorFactory = (context: ConnectorContext) => Connector;

export const toJsonDocument = (value: unknown) => ({
  encoding: 'json' as const,
  bytes: Buffer.from(JSON.stringify(value)),
});
