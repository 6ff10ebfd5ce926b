// Detects a file's format from its first bytes, and splits it into documents that can be decoded independently.
import { UserError } from '../common/errors.js';
import type { Encoding } from './batch.js';
import { ByteQueue } from './byte-queue.js';
import {
  createCorruptDataError,
  decompressStream,
  detectCompressionByMagic,
  detectCompressionByTrial,
  hasZstdMagic,
  ZSTD,
} from './compression.js';
import { JsonScanner } from './json.js';
import { createSizeLimitError, MAX_DOCUMENT_BYTES, MAX_DOCUMENT_JSON_VALUES } from './limits.js';
import { createCorruptProtobufError, WireReader } from './wire-reader.js';
import { hasZipMagic, mapZipEntries } from './zip.js';

export interface Document {
  encoding: Encoding;
  bytes: Buffer;
}

const HEAD_BYTES = 1024;
/** A Brotli stream can start with many kilobytes of code tables. */
const COMPRESSED_HEAD_BYTES = 128 * 1024;
const UTF8_BOM = Buffer.from('efbbbf', 'hex');
const UTF16_BOMS = [Buffer.from('fffe', 'hex'), Buffer.from('feff', 'hex')];
/** The tag with which an export request starts. It is also a line feed. */
const REQUEST_TAG = 0x0a;

const getCharCode = (character: string): number => character.charCodeAt(0);
const startsWith = (bytes: Buffer, magic: Buffer): boolean => magic.equals(bytes.subarray(0, magic.length));
const isSpace = (byte: number): boolean => byte === 0x20 || byte === 0x0a || byte === 0x0d || byte === 0x09;
const createInvalidInputError = (message: string): UserError => new UserError('invalid', message);

export const createUnknownFormatError = (): UserError =>
  createInvalidInputError('not a span file (OTLP as JSON or protobuf, or a Jaeger, Tempo or Langfuse export in JSON)');

/** JSON holds no control characters, and OTLP's tags are full of them. */
const isBinary = (bytes: Buffer): boolean =>
  bytes.subarray(0, HEAD_BYTES).some((byte) => byte < 0x20 && !isSpace(byte));

const isSpanFileStart = (head: Buffer): boolean =>
  isBinary(head)
    ? head[0] === REQUEST_TAG || isLengthPrefixed(head)
    : /^\s*[[{]/.test(head.toString('utf8', 0, HEAD_BYTES));

export async function* splitDocuments(source: AsyncIterable<Buffer>): AsyncIterable<Document> {
  const queue = new ByteQueue(source);
  await queue.fill(HEAD_BYTES);
  if (hasZipMagic(queue.bytes)) yield* mapZipEntries(queue, (chunks) => splitFile(new ByteQueue(chunks)));
  else yield* splitFile(queue);
}

async function decompressIfNeeded(queue: ByteQueue): Promise<ByteQueue> {
  await queue.fill(HEAD_BYTES);
  let compression = detectCompressionByMagic(queue.bytes);
  if (!compression && isBinary(queue.bytes)) {
    await queue.fill(COMPRESSED_HEAD_BYTES);
    compression = await detectCompressionByTrial(queue.bytes.subarray(0, COMPRESSED_HEAD_BYTES), isSpanFileStart);
  }
  return compression ? new ByteQueue(decompressStream(queue.readRemaining(), compression)) : queue;
}

async function* splitFile(file: ByteQueue): AsyncIterable<Document> {
  const queue = await decompressIfNeeded(file);
  await queue.fill(HEAD_BYTES);
  const head = queue.bytes;
  if (UTF16_BOMS.some((bom) => startsWith(head, bom)))
    throw createInvalidInputError('the file is UTF-16 text: save it as UTF-8');

  if (isBinary(head) && head[0] === REQUEST_TAG) yield* readProtobufFields(queue);
  else if (isBinary(head) && isLengthPrefixed(head)) yield* readPrefixedMessages(queue);
  else yield* readJsonObjects(queue);
}

function isLengthPrefixed(head: Buffer): boolean {
  if (head.length < 4 || head.readUInt32BE() > MAX_DOCUMENT_BYTES) return false;
  const message = head.subarray(4);
  return (
    head.readUInt32BE() === 0 || message[0] === REQUEST_TAG || message[0] === getCharCode('{') || hasZstdMagic(message)
  );
}

async function takeMessage(queue: ByteQueue, length: number): Promise<Buffer> {
  if (length > MAX_DOCUMENT_BYTES) throw createSizeLimitError(MAX_DOCUMENT_BYTES);
  if (!(await queue.fill(length))) throw createInvalidInputError('the file is truncated inside a message');
  return queue.take(length);
}

/**
 * A request is a list of resources, and each resource alone is a valid request, so plain protobuf can be streamed too.
 */
async function* readProtobufFields(queue: ByteQueue): AsyncIterable<Document> {
  const maxHeaderBytes = 6;
  while ((await queue.fill(maxHeaderBytes)) || queue.bytes.length > 0) {
    const header = Buffer.alloc(16);
    queue.bytes.copy(header, 0, 0, maxHeaderBytes);
    const reader = new WireReader(header);
    if (reader.readVarint() !== REQUEST_TAG) throw createCorruptProtobufError();
    yield { encoding: 'protobuf', bytes: await takeMessage(queue, reader.readVarint() + reader.pos) };
  }
}

async function* readPrefixedMessages(queue: ByteQueue): AsyncIterable<Document> {
  while (await queue.fill(1)) {
    const message = await takeMessage(queue, (await takeMessage(queue, 4)).readUInt32BE());
    const bytes = hasZstdMagic(message) ? decompressZstdMessage(message) : message;
    if (bytes[0] === getCharCode('{')) {
      new JsonScanner(MAX_DOCUMENT_JSON_VALUES).scan(bytes);
      yield { encoding: 'json', bytes };
    } else if (bytes.length > 0) yield { encoding: 'protobuf', bytes };
  }
}

/** The collector compresses each message separately, so the zstd program cannot decompress the file as a whole. */
function decompressZstdMessage(message: Buffer): Buffer {
  try {
    const bytes = ZSTD.decompress(message, { maxOutputLength: MAX_DOCUMENT_BYTES });
    if (bytes.length > 0) return bytes;
  } catch (error) {
    if (error instanceof RangeError) throw createSizeLimitError(MAX_DOCUMENT_BYTES);
  }
  throw createCorruptDataError('zstd');
}

/** Yields consecutive objects, at the top level or as array items, regardless of line breaks. */
async function* readJsonObjects(queue: ByteQueue): AsyncIterable<Document> {
  let inArray = false;
  let hasObject = false;
  while (await queue.fill(1)) {
    const byte = queue.bytes[0] as number;
    if (byte === getCharCode('{')) {
      yield { encoding: 'json', bytes: await takeObject(queue) };
      hasObject = true;
    } else if (isSpace(byte)) {
      const next = queue.bytes.findIndex((other) => !isSpace(other));
      queue.take(next < 0 ? queue.bytes.length : next);
    } else if (byte === getCharCode(inArray ? ']' : '[')) {
      inArray = !inArray;
      queue.take(1);
    } else if (inArray && byte === getCharCode(',')) {
      queue.take(1);
    } else if ((await queue.fill(UTF8_BOM.length)) && startsWith(queue.bytes, UTF8_BOM)) {
      // Not only at the start: files are often joined with cat.
      queue.take(UTF8_BOM.length);
    } else {
      throw hasObject
        ? createInvalidInputError('a JSON object is followed by data that is not one')
        : createUnknownFormatError();
    }
  }
  if (inArray) throw createInvalidInputError('the file is truncated inside a JSON array');
}

async function takeObject(queue: ByteQueue): Promise<Buffer> {
  const scanner = new JsonScanner(MAX_DOCUMENT_JSON_VALUES);
  const parts: Buffer[] = [];
  let length = 0;
  while (await queue.fill(1)) {
    const end = scanner.scan(queue.bytes);
    const part = queue.take(end < 0 ? queue.bytes.length : end);
    length += part.length;
    if (length > MAX_DOCUMENT_BYTES) throw createSizeLimitError(MAX_DOCUMENT_BYTES);
    if (end >= 0) return parts.length === 0 ? part : Buffer.concat([...parts, part]);
    parts.push(part);
  }
  throw createInvalidInputError('the file is truncated inside a JSON object');
}
