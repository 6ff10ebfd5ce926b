import { createDigester } from '../calls/content-digester.js';
import { mapConcurrently } from '../common/map-concurrently.js';
import { type Db, findLedgerIdentity } from '../database/connection.js';
import type { ProgressCallback } from '../formats/files.js';
import type { Batch } from '../formats/span.js';
import { findIngestSettings } from '../settings/settings-repository.js';
import { BatchWriter } from './batch-writer-service.js';
import { type DigestedBatch, digestBatch } from './digest.js';
import { digestFiles } from './digest-threads.js';

/** Reading continues until this many batches are waiting to be written. */
const MAX_BATCHES_IN_FLIGHT = 16;

export interface ImportResult {
  /** The number of spans and log records accepted, including duplicates. */
  accepted: number;
  setAside: number;
}

async function storeBatches(db: Db, batches: AsyncIterable<DigestedBatch>): Promise<ImportResult> {
  const writer = new BatchWriter(db);
  const result = { accepted: 0, setAside: 0 };
  const write = (batch: DigestedBatch) => writer.write(batch, undefined).then(() => batch);
  for await (const { recordCount, deadLetters } of mapConcurrently(batches, write, MAX_BATCHES_IN_FLIGHT)) {
    result.accepted += recordCount - deadLetters.length;
    result.setAside += deadLetters.length;
  }
  return result;
}

/** Stores the spans of these files as pending. Idempotent, so a failed import can be repeated. */
export async function importFiles(db: Db, paths: string[], onProgress?: ProgressCallback): Promise<ImportResult> {
  const settings = await findIngestSettings(db);
  return storeBatches(db, digestFiles(paths, settings, (await findLedgerIdentity(db)).hashKey, onProgress));
}

/** Like `importFiles`, for spans that are already in memory. */
export async function importBatches(db: Db, batches: AsyncIterable<Batch> | Iterable<Batch>): Promise<ImportResult> {
  const settings = await findIngestSettings(db);
  const digester = createDigester((await findLedgerIdentity(db)).hashKey);
  const digest = (batch: Batch) => digestBatch(batch, { principal: undefined, settings, digester });
  return storeBatches(db, mapConcurrently(batches, digest, 1));
}
