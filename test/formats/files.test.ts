import { mkdir, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import {
  brotliCompressSync,
  createZipArchiveSync,
  deflateRawSync,
  deflateSync,
  gzipSync,
  ZipEntry,
  zstdCompressSync,
} from 'node:zlib';
import * as fc from 'fast-check';
import { afterAll, afterEach, describe, expect, test, vi } from 'vitest';
import { encodeOtlpLogs, encodeOtlpSpans, joinLengthPrefixed } from '../../bench/traffic/otlp-encoder.js';
import type { Span } from '../../src/formats/span.js';
import { buildChatSpan, buildSpan, START_US } from '../support/spans.js';
import { spanArbitrary } from './arbitraries.js';
import { collectBatches, readContent, readFiles, readStream } from './support.js';

const encodeJson = (spans: Span[]) => encodeOtlpSpans(spans, 'json').toString();
const encodeProtobuf = (spans: Span[]) => encodeOtlpSpans(spans, 'protobuf');
const indentJson = (text: string) => JSON.stringify(JSON.parse(text), null, '\t');
const encodeEach = <T>(spans: Span[], encode: (spans: Span[]) => T) => spans.map((item) => encode([item]));
const createZip = (files: Record<string, Buffer | string>) =>
  Buffer.concat([
    ...createZipArchiveSync(Object.entries(files).map(([name, data]) => ZipEntry.createSync(name, Buffer.from(data)))),
  ]);

const FORMAT_WRITERS: Record<string, (spans: Span[]) => Buffer | string> = {
  'one object': encodeJson,
  'pretty, with a BOM, CRLF and blank lines': (spans) =>
    `\ufeff\r\n${indentJson(encodeJson(spans))}\n\n`.replaceAll('\n', '\r\n'),
  'pretty, after an empty line': (spans) => `\n${indentJson(encodeJson(spans))}`,
  'an array': (spans) => indentJson(`[${encodeEach(spans, encodeJson).join()}]`),
  'lines, from files joined with cat': (spans) => `{}\n${encodeEach(spans, encodeJson).join('\n\n\ufeff')}`,
  'Jaeger API v3': (spans) => `{"result":${encodeJson(spans)}}`,
  'Tempo v1': (spans) =>
    encodeJson(spans)
      .replace('"resourceSpans"', '"batches"')
      .replaceAll('"scopeSpans"', '"instrumentationLibrarySpans"'),
  'Tempo v2': (spans) => `{"trace":${encodeJson(spans)},"metrics":{}}`,
  protobuf: encodeProtobuf,
  'length-prefixed protobuf': (spans) => joinLengthPrefixed([Buffer.alloc(0), ...encodeEach(spans, encodeProtobuf)]),
  'length-prefixed JSON': (spans) => joinLengthPrefixed(encodeEach(spans, encodeJson).map((text) => Buffer.from(text))),
  'gzip of protobuf': (spans) => gzipSync(encodeProtobuf(spans)),
  'gzip in several members': (spans) => Buffer.concat(encodeEach(spans, encodeJson).map((text) => gzipSync(text))),
  'deflate of JSON': (spans) => deflateSync(encodeJson(spans)),
  'raw deflate of protobuf': (spans) => deflateRawSync(encodeProtobuf(spans)),
  'raw deflate of JSON with a BOM': (spans) => deflateRawSync(`\ufeff${encodeJson(spans)}`),
  'Brotli of JSON': (spans) => brotliCompressSync(encodeJson(spans)),
  'Brotli of length-prefixed protobuf': (spans) => brotliCompressSync(joinLengthPrefixed([encodeProtobuf(spans)])),
  'ZIP of several files, as macOS writes it': (spans) =>
    createZip({
      'export/': '',
      'export/a.pb': encodeProtobuf(spans.slice(0, 1)),
      'export/b.json.gz': gzipSync(encodeJson(spans.slice(1))),
      'export/.DS_Store': 'Bud1',
      '__MACOSX/export/._a.pb': 'Mac OS X',
    }),
};

describe('formats', () => {
  test.each(Object.entries(FORMAT_WRITERS))('%s, in chunks of any size', async (_, write) => {
    await fc.assert(
      fc.property(fc.array(spanArbitrary, { minLength: 1, maxLength: 3 }), fc.nat(300), async (spans, chunk) => {
        expect(await readContent(write(spans), chunk + 1)).toEqual({ spans, logs: [], deadLetters: [] });
      }),
      { seed: 3, numRuns: 20 },
    );
  });

  test.each(Object.entries(FORMAT_WRITERS))('%s is rejected when truncated', async (_, write) => {
    const bytes = Buffer.from(write([buildChatSpan({ id: 1 }), buildChatSpan({ id: 2 })]));
    await expect(readContent(bytes.subarray(0, -12))).rejects.toThrow('truncated');
  });

  test('protobuf is not taken for JSON when its first length reads as a bracket', async () => {
    for (let length = 0; length < 60; length++) {
      const spans = [{ ...buildSpan({ name: 'x'.repeat(length) }), resource: new Map() }];
      expect((await readContent(encodeProtobuf(spans))).spans).toEqual(spans);
    }
  });

  test.each(['protobuf', 'json'] as const)('spans and logs share a file of %s', async (encoding) => {
    const { traceId, spanId, attributes, resource } = buildSpan();
    const logs = [{ traceId, spanId, attributes, resource, name: 'gen_ai.choice', timeUs: START_US, body: 'Hi' }];
    const file = Buffer.concat([encodeOtlpLogs(logs, encoding), encodeOtlpSpans([buildChatSpan()], encoding)]);
    expect(await readContent(file)).toEqual({ spans: [buildChatSpan()], logs, deadLetters: [] });
  });

  test('messages compressed with zstd, as the collector writes them', async () => {
    const messages = [encodeProtobuf([buildChatSpan({ id: 1 })]), encodeJson([buildChatSpan({ id: 2 })])].map((item) =>
      zstdCompressSync(item),
    );
    expect((await readContent(joinLengthPrefixed(messages))).spans).toEqual([
      buildChatSpan({ id: 1 }),
      buildChatSpan({ id: 2 }),
    ]);
    await expect(readContent(joinLengthPrefixed([messages[0].subarray(0, -9)]))).rejects.toThrow('truncated');
  });

  test('a file compressed with zstd, in several frames', async () => {
    const frames = [1, 2].map((id) => zstdCompressSync(`${encodeJson([buildChatSpan({ id })])}\n`));
    expect((await readContent(Buffer.concat(frames))).spans).toEqual([
      buildChatSpan({ id: 1 }),
      buildChatSpan({ id: 2 }),
    ]);
  });

  test('reports a trace that Tempo marks as partial', async () => {
    const { deadLetters } = await readContent(`{"trace":${encodeJson([buildChatSpan()])},"status":"PARTIAL"}`);
    expect(deadLetters).toEqual([{ reason: 'Tempo left some spans out of this export' }]);
  });

  test.each(['protobuf', 'json'] as const)(
    'yields batches incrementally from an endless stream of %s',
    async (encoding) => {
      const message = encodeOtlpSpans([buildChatSpan(), buildChatSpan()], encoding);
      let sent = 0;
      async function* generateEndlessStream() {
        for (; ; sent += 2) yield message;
      }
      let received = 0;
      for await (const batch of readStream(generateEndlessStream())) {
        received += batch.spans.length;
        expect(sent - received).toBeLessThan(10);
        if (received >= 6000) break;
      }
      expect(received).toBeGreaterThanOrEqual(6000);
    },
  );
});

describe('paths', async () => {
  const root = await mkdtemp(join(tmpdir(), 'spanledger-files-'));
  afterAll(() => rm(root, { recursive: true }));
  afterEach(() => vi.restoreAllMocks());

  async function writeTestFile(name: string, content: Buffer | string): Promise<string> {
    const path = join(root, name);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, content);
    return path;
  }

  test('reads a directory in name order, ignores file extensions, and reports progress', async () => {
    await writeTestFile('month/b/misnamed.json', encodeProtobuf([buildChatSpan({ id: 2 })]));
    await writeTestFile('month/a.pb', encodeJson([buildChatSpan({ id: 1 })]));
    await writeTestFile('month/just-rotated.jsonl', '');
    await writeTestFile('month/.DS_Store', 'Bud1');
    await symlink(join(root, 'month'), join(root, 'month/b/loop'));
    const progress = vi.fn();
    const { spans } = await collectBatches(readFiles([join(root, 'month')], progress));
    expect(spans).toEqual([buildChatSpan({ id: 1 }), buildChatSpan({ id: 2 })]);
    const total = encodeProtobuf([buildChatSpan({ id: 2 })]).length + encodeJson([buildChatSpan({ id: 1 })]).length;
    expect(progress).toHaveBeenLastCalledWith(total, total);
  });

  test('reads standard input', async () => {
    vi.spyOn(process, 'stdin', 'get').mockReturnValue(
      Readable.from([gzipSync(encodeJson([buildChatSpan()]))]) as never,
    );
    expect((await collectBatches(readFiles(['-']))).spans).toEqual([buildChatSpan()]);
  });

  const line = encodeJson([buildChatSpan()]);
  test.each([
    ['', 'it is empty'],
    ['\n \n', 'the file contains no spans'],
    ['{"resourceSpans":[]}', 'the file contains no spans'],
    ['secret,plan\n1,2', 'not a span file'],
    ['{"secret":"plan"}', 'not a span file'],
    ['{"resourceMetrics":[]}', 'not a span file'],
    ['{"resourceSpans": secret}', 'the JSON is truncated or malformed'],
    [`${line}\n${line.slice(0, 90)}`, 'the file is truncated inside a JSON object (at message 2)'],
    [`[${line}`, 'the file is truncated inside a JSON array'],
    [`${line}\nsecret`, 'a JSON object is followed by data that is not one'],
    [gzipSync(line).subarray(0, 60), 'the gzip data is truncated or corrupt'],
    [Buffer.concat([gzipSync(line), Buffer.alloc(9), gzipSync(line)]), 'the gzip data is truncated or corrupt'],
    [Buffer.from(`\ufeff${line}`, 'utf16le'), 'the file is UTF-16 text: save it as UTF-8'],
    [zstdCompressSync(line).subarray(0, 60), 'the zstd data is truncated or corrupt'],
    [
      Buffer.concat([zstdCompressSync(line), Buffer.alloc(9), zstdCompressSync(line)]),
      'the zstd data is truncated or corrupt',
    ],
    [Buffer.from('28b52ffdffffffffffffffffffff', 'hex'), 'the zstd data is truncated or corrupt'],
    [Buffer.concat([deflateSync(line), deflateSync(line)]), 'the deflate data is truncated or corrupt'],
    [Buffer.concat([brotliCompressSync(line), Buffer.alloc(9)]), 'the Brotli data is truncated or corrupt'],
    [createZip({ 'a.json': `${line}secret` }), 'a JSON object is followed by data that is not one (in a.json)'],
    [Buffer.from('0affffffff0712', 'hex'), 'a message is larger than the limit of 256 MiB'],
  ])('names the file and the cause (%#)', async (content, cause) => {
    const path = await writeTestFile('bad', content);
    const error = await collectBatches(readFiles([path])).catch((caught) => caught);
    expect(error.name).toBe('UserError');
    expect(error.message).toContain(`Cannot read ${path}: ${cause}`);
    expect(error.message).not.toContain('secret');
  });

  test('detects a missing file before reading any', async () => {
    const batches = readFiles([await writeTestFile('good', line), join(root, 'absent')])[Symbol.asyncIterator]();
    await expect(batches.next()).rejects.toThrow(`Cannot read ${join(root, 'absent')}: no such file or directory`);
  });

  test('rejects a directory with no spans', async () => {
    await mkdir(join(root, 'bare'));
    await expect(collectBatches(readFiles([join(root, 'bare')]))).rejects.toThrow('No spans were found in');
  });
});
