import { LRUCache } from 'lru-cache';
import { createDigester, type Digester } from '../calls/content-digester.js';
import { createThreadEntry } from '../common/threads.js';
import type { Signal } from '../formats/batch.js';
import { decodeFileChunk, type FileChunk } from '../formats/chunks.js';
import type { Document } from '../formats/framing.js';
import { decodeOtlp } from '../formats/otlp.js';
import { decodeStorePage, type StoreBatch, type StorePageOptions } from '../formats/stores/page.js';
import type { IngestSettings } from '../settings/settings-schema.js';
import { type DigestedBatch, digestBatch } from './digest.js';

/** Bytes to decode and digest: a chunk of a file or, if `signal` is set, the single document of an OTLP request. */
export interface DigestJob extends FileChunk {
  signal?: Signal;
  /** Set for a page that was fetched from a store. */
  store?: StorePageOptions;
  principal: string | undefined;
  settings: IngestSettings;
  /** The ledger's key for content hashes, in hex. */
  hashKey: string;
}

export type DigestResult = DigestedBatch & Pick<StoreBatch, 'excludedRange'>;

// Digesters are reused because their caches make resent conversation history cheap to digest.
const digesters = new LRUCache<string, Digester>({
  max: 2,
  memoMethod: (hashKey) => createDigester(Buffer.from(hashKey, 'hex')),
});

export async function runDigestJob({
  documents,
  startIndex,
  signal,
  store,
  principal,
  settings,
  hashKey,
}: DigestJob): Promise<DigestResult> {
  // A Buffer reaches a thread as a plain Uint8Array.
  const buffers = documents.map(({ encoding, bytes }) => ({
    encoding,
    bytes: Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length),
  }));
  const { bytes, encoding } = buffers[0] as Document;
  const chunk = { documents: buffers, startIndex };
  const batch: StoreBatch = signal
    ? decodeOtlp(bytes, signal, encoding)
    : store
      ? decodeStorePage(chunk, store)
      : decodeFileChunk(chunk);
  const digested = await digestBatch(batch, { principal, settings, digester: digesters.memo(hashKey) });
  return batch.excludedRange ? { ...digested, excludedRange: batch.excludedRange } : digested;
}

export default createThreadEntry(runDigestJob);
