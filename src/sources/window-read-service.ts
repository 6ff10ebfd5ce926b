import { computeRowId } from '../common/hash.js';
import { type Db, findLedgerIdentity, type Trx, withTransaction } from '../database/connection.js';
import { BatchWriter } from '../ingest/batch-writer-service.js';
import { findIngestSettings } from '../settings/settings-repository.js';
import type { EncodedTrace } from '../traces/span-codec.js';
import type { StoredObject } from './connector.js';
import { digestWindow, openConnector } from './connector-service.js';
import { TransientSourceError } from './errors.js';
import { PageBuffer } from './page-buffer.js';
import { getSourceById, type Source } from './source-repository.js';
import {
  advanceSyncWindow,
  findObjectRecords,
  getSync,
  getSyncWindow,
  insertReceipts,
  upsertObjectRecords,
} from './sync-repository.js';
import { hasOverlap, type TimeRange } from './time-ranges.js';

const COMMIT_INTERVAL_MS = 1000;

export interface WindowReadObserver {
  signal?: AbortSignal;
  /** Called after each commit, with the cursor from which a retry resumes. */
  onCommit?(cursor: string | undefined): void;
  /** Wraps each wait for the store, which has its own timeouts. */
  waitForStore?<T>(response: Promise<T>): Promise<T>;
}

export interface WindowReadResult {
  /** The spans that this call read. */
  spanCount: number;
  /** Set if the store failed after the cursor advanced. Read the window again after this delay. */
  resumeAfterMs?: number;
}

async function removeStoredTraces(trx: Trx, sourceId: number, traces: EncodedTrace[]): Promise<EncodedTrace[]> {
  const byDigest = new Map(traces.map((trace) => [computeRowId(trace.traceId, trace.encodedSpans), trace]));
  const newDigests = await insertReceipts(trx, sourceId, [...byDigest.keys()]);
  return [...byDigest].flatMap(([digest, trace]) => (newDigests.has(digest) ? [trace] : []));
}

function createObjectFilter(db: Db, source: Source, range: TimeRange | undefined) {
  return async <T extends StoredObject>(objects: T[]): Promise<T[]> => {
    const keys = objects.map(({ key }) => key);
    const records = await findObjectRecords(db, source.id, keys);
    return objects.filter(({ key, etag }) => {
      const record = records.get(key);
      if (record?.etag !== etag) return true;
      return record.excludedRange !== undefined && (!range || hasOverlap(record.excludedRange, range));
    });
  };
}

/** Reads a window from its stored cursor. Each transaction stores spans together with the cursor that follows them. */
export async function readSyncWindow(
  db: Db,
  windowId: number,
  { signal, onCommit, waitForStore = (response) => response }: WindowReadObserver = {},
): Promise<WindowReadResult> {
  const window = await getSyncWindow(db, windowId);
  if (window.done) return { spanCount: 0 };
  const sync = await getSync(db, window.syncId);
  const source = await getSourceById(db, sync.sourceId);
  const { principal } = source.config;
  // The tail keeps whatever it finds, as a receiver does: a new object or trace may hold spans of any age.
  const range = sync.isTail ? undefined : { fromMs: sync.fromMs, toMs: sync.toMs };

  const buffer = new PageBuffer();
  let cursor = window.cursor ?? undefined;
  let spanCount = 0;
  let committedAtMs = performance.now();
  async function commit(done: boolean): Promise<void> {
    const { batch, objects, progress } = buffer.drain();
    await withTransaction(db, async (trx) => {
      await advanceSyncWindow(trx, windowId, { ...progress, done });
      if (sync.isTail) batch.encodedTraces = await removeStoredTraces(trx, source.id, batch.encodedTraces);
      await new BatchWriter(trx).write(batch, principal);
      await upsertObjectRecords(trx, source.id, objects);
    });
    cursor = progress.cursor ?? cursor;
    spanCount += progress.spanCount;
    committedAtMs = performance.now();
    onCommit?.(cursor);
  }

  const settings = await findIngestSettings(db);
  const hashKey = (await findLedgerIdentity(db)).hashKey.toString('hex');
  await using connector = await openConnector(source.config, signal);
  const request = {
    window: { fromMs: window.fromMs, toMs: window.toMs },
    minUploadMs: sync.fromMs,
    cursor,
    filterUnreadObjects: createObjectFilter(db, source, range),
  };
  const pages = digestWindow(connector, request, { principal, settings, hashKey, range })[Symbol.asyncIterator]();
  try {
    for (let next = await waitForStore(pages.next()); !next.done; next = await waitForStore(pages.next())) {
      buffer.add(next.value);
      if (buffer.isFull() || performance.now() - committedAtMs > COMMIT_INTERVAL_MS) await commit(false);
    }
  } catch (error) {
    if (!(error instanceof TransientSourceError)) throw error;
    await commit(false);
    // Progress resets the retry limit, so that a rate limit cannot exhaust it in a large window.
    if (cursor === request.cursor) throw error;
    return { spanCount, resumeAfterMs: error.retryAfterMs ?? COMMIT_INTERVAL_MS };
  }
  await commit(true);
  return { spanCount };
}
