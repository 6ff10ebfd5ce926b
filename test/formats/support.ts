import { Readable } from 'node:stream';
import { PbfWriter } from 'pbf';
import { mapConcurrently } from '../../src/common/map-concurrently.js';
import { countBatchRecords, createEmptyBatch } from '../../src/formats/batch.js';
import { decodeFileChunk, type FileChunk, readFileChunks } from '../../src/formats/chunks.js';
import { mapFiles, type ProgressCallback } from '../../src/formats/files.js';
import type { Batch } from '../../src/formats/span.js';

async function decodeChunk(chunk: FileChunk) {
  const batch = decodeFileChunk(chunk);
  return { ...batch, recordCount: countBatchRecords(batch) };
}

export const readStream = (chunks: AsyncIterable<Buffer>) => mapConcurrently(readFileChunks(chunks), decodeChunk, 1);
export const readFiles = (paths: string[], onProgress?: ProgressCallback) =>
  mapFiles(paths, decodeChunk, { onProgress, ahead: 3 });

export async function collectBatches(batches: AsyncIterable<Batch>): Promise<Batch> {
  const combined = createEmptyBatch();
  for await (const { spans, logs, deadLetters } of batches) {
    combined.spans = combined.spans.concat(spans);
    combined.logs = combined.logs.concat(logs);
    combined.deadLetters = combined.deadLetters.concat(deadLetters);
  }
  return combined;
}

/** Reads a file's content as it would arrive in chunks of this size. */
export function readContent(content: Buffer | string | object, chunkBytes = 65_536): Promise<Batch> {
  const bytes = Buffer.isBuffer(content)
    ? content
    : Buffer.from(typeof content === 'string' ? content : JSON.stringify(content));
  const chunks: Buffer[] = [];
  for (let offset = 0; offset < bytes.length; offset += chunkBytes)
    chunks.push(bytes.subarray(offset, offset + chunkBytes));
  return collectBatches(readStream(Readable.from(chunks)));
}

/** A length-delimited protobuf field, for messages that the encoder would not write. */
export function encodeField(fieldNumber: number, ...parts: Uint8Array[]): Buffer {
  const writer = new PbfWriter();
  writer.writeBytesField(fieldNumber, Buffer.concat(parts));
  return Buffer.from(writer.finish());
}
