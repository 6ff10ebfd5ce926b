import { UserError } from '../common/errors.js';
import { createEmptyBatch } from './batch.js';
import { decodeDocument } from './document.js';
import { type Document, splitDocuments } from './framing.js';
import { MIB } from './limits.js';
import type { Batch } from './span.js';

/** Small documents are grouped to this size, to amortize the cost of a thread hand-off and a commit. */
const CHUNK_BYTES = MIB / 2;

/** Consecutive documents of a file, not yet decoded. */
export interface FileChunk {
  documents: Document[];
  /** The index in the file of the first document. */
  startIndex: number;
}

function addMessageNumber(error: unknown, index: number): unknown {
  if (!(error instanceof UserError) || index === 0) return error;
  return new UserError(error.code, `${error.message} (at message ${index + 1})`);
}

/** Splits the bytes of one span file, in any supported format, into chunks. */
export async function* readFileChunks(stream: AsyncIterable<Buffer>): AsyncIterable<FileChunk> {
  let chunk: FileChunk = { documents: [], startIndex: 0 };
  let byteCount = 0;
  try {
    for await (const document of splitDocuments(stream)) {
      chunk.documents.push(document);
      byteCount += document.bytes.length;
      if (byteCount < CHUNK_BYTES) continue;
      yield chunk;
      chunk = { documents: [], startIndex: chunk.startIndex + chunk.documents.length };
      byteCount = 0;
    }
  } catch (error) {
    // A file of another type often fails framing first. Decoding the documents read so far gives a more precise error.
    decodeFileChunk(chunk);
    throw addMessageNumber(error, chunk.startIndex + chunk.documents.length);
  }
  if (chunk.documents.length > 0) yield chunk;
}

export function decodeFileChunk({ documents, startIndex }: FileChunk): Batch {
  const batch = createEmptyBatch();
  documents.forEach((document, index) => {
    try {
      const decoded = decodeDocument(document);
      for (const record of decoded.logs) batch.logs.push(record);
      for (const record of decoded.deadLetters) batch.deadLetters.push(record);
      for (const span of decoded.spans) batch.spans.push(span);
    } catch (error) {
      throw addMessageNumber(error, startIndex + index);
    }
  });
  return batch;
}
