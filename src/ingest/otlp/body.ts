import type { Readable } from 'node:stream';
import { UserError } from '../../common/errors.js';
import { type Compression, createCorruptDataError } from '../../formats/compression.js';
import { createSizeLimitError, MAX_BODY_BYTES } from '../../formats/limits.js';
import type { Reservation } from './throttle.js';

/** The timeout for receiving a request body. Exporters time out much sooner. */
export const BODY_TIMEOUT_MS = 60_000;
/** Up to these sizes, synchronous decompression is cheaper than using the thread pool. */
const MAX_SYNC_INPUT_BYTES = 64 * 1024;
const MAX_SYNC_OUTPUT_BYTES = 512 * 1024;

/** Buffers a stream. Rejects as soon as it exceeds the size limit or `reservation` cannot grow. */
export function readBody(stream: Readable, reservation: Reservation, framingBytes = 0): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    let chunks: Buffer[] = [];
    let length = 0;
    const onData = (chunk: Buffer): void => {
      try {
        length += chunk.length;
        if (length - framingBytes > MAX_BODY_BYTES) throw createSizeLimitError(MAX_BODY_BYTES);
        reservation.growTo(length);
        chunks.push(chunk);
      } catch (error) {
        // The stream stays open, or the client would see a connection reset instead of the error response.
        stream.off('data', onData);
        chunks = [];
        reject(error);
      }
    };
    const onClose = (): void => {
      if (!stream.readableEnded) reject(new UserError('unavailable', 'the request was aborted'));
    };
    if (stream.destroyed) return reject(new UserError('unavailable', 'the request was aborted'));
    stream.on('data', onData).on('close', onClose);
    stream.on('end', () => {
      resolve(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks));
      chunks = [];
    });
  });
}

export async function decompressBody(
  body: Buffer,
  compression: Compression,
  reservation: Reservation,
): Promise<Buffer> {
  const decompressed = tryDecompressSync(body, compression);
  if (decompressed) {
    reservation.growTo(decompressed.length);
    return decompressed;
  }
  const stream = compression.open({ chunkSize: MAX_SYNC_OUTPUT_BYTES });
  try {
    return await new Promise((resolve, reject) => {
      stream.on('error', () => reject(createCorruptDataError(compression.name)));
      readBody(stream.end(body), reservation).then(resolve, reject);
    });
  } finally {
    stream.destroy();
  }
}

function tryDecompressSync(body: Buffer, { decompress }: Compression): Buffer | undefined {
  if (body.length > MAX_SYNC_INPUT_BYTES) return undefined;
  try {
    return decompress(body, { maxOutputLength: MAX_SYNC_OUTPUT_BYTES });
  } catch {
    // The streaming path handles a larger output, and reports corrupt data.
    return undefined;
  }
}
