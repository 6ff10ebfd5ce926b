import { pipeline, type Transform } from 'node:stream';
import zlib from 'node:zlib';
import { UserError } from '../common/errors.js';
import { countStreamBytes } from './byte-queue.js';
import { MIB } from './limits.js';

interface DecompressOptions {
  chunkSize?: number;
  maxOutputLength?: number;
  rejectGarbageAfterEnd?: boolean;
}

export interface Compression {
  name: string;
  open(options: DecompressOptions): Transform & zlib.Zlib;
  decompress(bytes: Buffer, options: DecompressOptions): Buffer;
}

/** Makes data after the end of the stream an error, where zlib would drop it. */
const createStrictCompression = (
  name: string,
  open: Compression['open'],
  decompress: Compression['decompress'],
): Compression => ({
  name,
  open: (options) => open({ ...options, rejectGarbageAfterEnd: true }),
  decompress: (bytes, options) => decompress(bytes, { ...options, rejectGarbageAfterEnd: true }),
});

// Not strict, because the option also rejects a second gzip member.
const GZIP: Compression = { name: 'gzip', open: zlib.createGunzip, decompress: zlib.gunzipSync };
export const ZSTD = createStrictCompression('zstd', zlib.createZstdDecompress, zlib.zstdDecompressSync);
const DEFLATE = createStrictCompression('deflate', zlib.createInflate, zlib.inflateSync);
const RAW_DEFLATE = createStrictCompression('deflate', zlib.createInflateRaw, zlib.inflateRawSync);
const BROTLI = createStrictCompression('Brotli', zlib.createBrotliDecompress, zlib.brotliDecompressSync);

/** By the value of `Content-Encoding` or `grpc-encoding`. The collector also sends `deflate` under the name `zlib`. */
export const COMPRESSIONS_BY_ENCODING: ReadonlyMap<string, Compression> = new Map([
  ['gzip', GZIP],
  ['zstd', ZSTD],
  ['deflate', DEFLATE],
  ['zlib', DEFLATE],
  ['br', BROTLI],
]);

export const SUPPORTED_ENCODINGS = ['identity', ...COMPRESSIONS_BY_ENCODING.keys()];

export const createCorruptDataError = (compression: string): UserError =>
  new UserError('invalid', `the ${compression} data is truncated or corrupt`);

/** Matches a zstd frame, or the skippable frame that `pzstd` writes before one. */
export const hasZstdMagic = (bytes: Buffer): boolean => /^(28b52ffd|5.2a4d18)/.test(bytes.toString('hex', 0, 4));

export function detectCompressionByMagic(head: Buffer): Compression | undefined {
  if (head[0] === 0x1f && head[1] === 0x8b) return GZIP;
  return hasZstdMagic(head) ? ZSTD : undefined;
}

/** Deflate and Brotli have no magic number. Returns the one that decompresses `head` to something that `isExpected`. */
export async function detectCompressionByTrial(
  head: Buffer,
  isExpected: (decompressed: Buffer) => boolean,
): Promise<Compression | undefined> {
  for (const compression of [DEFLATE, BROTLI, RAW_DEFLATE]) {
    const stream = compression.open({});
    const decompressed = await new Promise<Buffer | undefined>((resolve) => {
      const onNoOutput = () => setImmediate(resolve, undefined);
      stream.on('data', resolve).on('error', onNoOutput).write(head, onNoOutput);
    });
    stream.destroy();
    if (decompressed && isExpected(decompressed)) return compression;
  }
  return undefined;
}

export async function* decompressStream(
  chunks: AsyncIterable<Buffer>,
  { name, open }: Compression,
): AsyncIterable<Buffer> {
  let inputByteCount = 0;
  const source = countStreamBytes(chunks, (bytes) => {
    inputByteCount += bytes;
  });
  // A failure reaches the reader through the stream, so the callback has nothing to do.
  const stream = pipeline(source, open({ chunkSize: MIB / 4 }), () => {});
  try {
    yield* stream;
    // zlib stops without an error at zero bytes between two members, which a crashed writer leaves, so compare byte
    // counts.
    if (stream.bytesWritten === inputByteCount) return;
  } catch (error) {
    if (!/^(Z_|ZSTD_|ERR__ERROR_|ERR_TRAILING_JUNK)/.test((error as NodeJS.ErrnoException).code ?? '')) throw error;
  }
  throw createCorruptDataError(name);
}
