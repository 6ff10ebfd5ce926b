// Corrupts valid input in every format. The outcome must be a UserError or well-formed spans, and nothing else.
// FUZZ_RUNS sets the number of cases per target, and FUZZ_SEED the seed.
import { constants, gzipSync, zstdCompressSync } from 'node:zlib';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { encodeOtlpLogs, encodeOtlpSpans, joinLengthPrefixed } from '../../bench/traffic/otlp-encoder.js';
import { UserError } from '../../src/common/errors.js';
import { MAX_TIME_US, MIN_TIME_US } from '../../src/formats/limits.js';
import { decodeOtlp } from '../../src/formats/otlp.js';
import type { Batch } from '../../src/formats/span.js';
import { buildChatSpan } from '../support/spans.js';
import { logArbitrary, spanArbitrary } from './arbitraries.js';
import { jaegerTrace, observation } from './sample-exports.js';
import { readContent } from './support.js';

const seed = Number(process.env.FUZZ_SEED ?? 9);
const settings = { seed, numRuns: Number(process.env.FUZZ_RUNS ?? 300) };
const timeout = 30_000 + settings.numRuns * 10;

const spans = [buildChatSpan(), ...(await fc.sample(spanArbitrary, { seed, numRuns: 2 }))];
const logs = await fc.sample(logArbitrary, { seed, numRuns: 3 });
const protobuf = encodeOtlpSpans(spans, 'protobuf');
const json = encodeOtlpSpans(spans, 'json');
const langfuse = { trace: { id: 't', metadata: {} }, observations: [observation, { ...observation, metadata: {} }] };

function corruptBytes(original: Buffer): fc.Arbitrary<Buffer> {
  const edit = fc.tuple(fc.nat(original.length), fc.nat(3), fc.uint8Array({ maxLength: 3 }), fc.boolean());
  return fc.array(fc.noBias(edit), { minLength: 1, maxLength: 3 }).map((edits) =>
    edits.reduce((bytes, [offset, removed, added, overwrite]) => {
      return Buffer.concat([
        bytes.subarray(0, offset),
        added,
        bytes.subarray(offset + (overwrite ? added.length : removed)),
      ]);
    }, original),
  );
}

/** Valid JSON in which one value is replaced by an arbitrary one. */
function replaceJsonValue(original: unknown): fc.Arbitrary<Buffer> {
  let count = 0;
  JSON.stringify(original, (_, value) => (++count ? value : undefined));
  const replacementArbitrary = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom(undefined, { toString: 1 }, [null], '1e999'),
  );
  return fc.tuple(fc.noBias(fc.integer({ min: 2, max: count })), replacementArbitrary).map(([target, replacement]) => {
    let seen = 0;
    return Buffer.from(JSON.stringify(original, (_, value) => (++seen === target ? replacement : value)));
  });
}

function isWellFormed({ spans, logs }: Batch): boolean {
  const isTime = (timeUs: number) => Number.isInteger(timeUs) && timeUs >= MIN_TIME_US && timeUs < MAX_TIME_US;
  return (
    [...spans, ...logs, ...spans.flatMap((span) => span.links)].every(({ traceId, spanId }) =>
      /^[0-9a-f]{32} [0-9a-f]{16}$/.test(`${traceId} ${spanId}`),
    ) &&
    [...logs, ...spans.flatMap((span) => span.events)].every(({ timeUs }) => isTime(timeUs)) &&
    spans.every((span) => isTime(span.startUs) && isTime(span.endUs) && span.endUs >= span.startUs) &&
    spans.every((span) => typeof span.name === 'string' && ![...span.attributes.values()].includes(undefined as never))
  );
}

const decodeAsFile = (bytes: Buffer) => readContent(bytes, 700);
const toJsonBuffer = (value: unknown) => Buffer.from(JSON.stringify(value));

test.each<[string, fc.Arbitrary<Buffer>, (bytes: Buffer) => Batch | Promise<Batch>]>([
  ['protobuf traces', corruptBytes(protobuf), (bytes) => decodeOtlp(bytes, 'traces', 'protobuf')],
  ['protobuf logs', corruptBytes(encodeOtlpLogs(logs, 'protobuf')), (bytes) => decodeOtlp(bytes, 'logs', 'protobuf')],
  ['JSON bytes', corruptBytes(json), (bytes) => decodeOtlp(bytes, 'traces', 'json')],
  ['JSON traces', replaceJsonValue(JSON.parse(`${json}`)), (bytes) => decodeOtlp(bytes, 'traces', 'json')],
  [
    'JSON logs',
    replaceJsonValue(JSON.parse(`${encodeOtlpLogs(logs, 'json')}`)),
    (bytes) => decodeOtlp(bytes, 'logs', 'json'),
  ],
  ['a protobuf file', corruptBytes(protobuf), decodeAsFile],
  ['a length-prefixed file', corruptBytes(joinLengthPrefixed([protobuf, json])), decodeAsFile],
  ['a file of lines', corruptBytes(Buffer.from(`${json}\n[${json},${toJsonBuffer(observation)}]`)), decodeAsFile],
  ['Jaeger', replaceJsonValue({ data: [jaegerTrace] }), decodeAsFile],
  ['Langfuse', replaceJsonValue(langfuse), decodeAsFile],
  ['noise', fc.uint8Array({ maxLength: 40 }).map((bytes) => Buffer.from(bytes)), decodeAsFile],
])(
  '%s',
  async (_, inputs, decode) => {
    const property = fc.property(inputs, async (bytes) => {
      try {
        return isWellFormed(await decode(bytes));
      } catch (error) {
        if (error instanceof UserError) return true;
        throw error;
      }
    });
    await fc.assert(property, settings);
  },
  timeout,
);

test.each([
  ['gzip', gzipSync(json)],
  // With a checksum, as the zstd program writes it.
  ['zstd', zstdCompressSync(json, { params: { [constants.ZSTD_c_checksumFlag]: 1 } })],
])(
  'corrupt %s gives every span or an error',
  async (_, member) => {
    const property = fc.property(corruptBytes(Buffer.concat([member, member])), async (bytes) => {
      const outcome = await decodeAsFile(bytes).catch((error) => error);
      if (!(outcome instanceof UserError)) expect(outcome.spans).toEqual([...spans, ...spans]);
    });
    await fc.assert(property, settings);
  },
  timeout,
);
