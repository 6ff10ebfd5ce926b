import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { encodeOtlpLogs, encodeOtlpSpans } from '../../bench/traffic/otlp-encoder.js';
import { toDay } from '../../src/common/time.js';
import { MAX_BODY_BYTES, MAX_ITEMS, MAX_NESTING, MAX_RECORDS, MAX_VALUES } from '../../src/formats/limits.js';
import { decodeOtlp } from '../../src/formats/otlp.js';
import type { AttributeValue, LogRecord, Span } from '../../src/formats/span.js';
import { buildChatSpan, buildSpan, START_US, toSpanId, toTraceId } from '../support/spans.js';
import { logArbitrary, spanArbitrary } from './arbitraries.js';
import { encodeField } from './support.js';

const matchError = (code: string, message: string) =>
  expect.objectContaining({ code, message: expect.stringContaining(message) });
const buildNestedValue = (depth: number): AttributeValue => (depth === 0 ? 1 : [buildNestedValue(depth - 1)]);

describe.each(['protobuf', 'json'] as const)('%s', (encoding) => {
  const roundTrip = (spans: Span[]) => decodeOtlp(encodeOtlpSpans(spans, encoding), 'traces', encoding);
  const roundTripLogs = (logs: LogRecord[]) => decodeOtlp(encodeOtlpLogs(logs, encoding), 'logs', encoding);

  test('round-trips any spans', async () => {
    await fc.assert(
      fc.property(fc.array(spanArbitrary, { maxLength: 5 }), (spans) => {
        expect(roundTrip(spans)).toEqual({ spans, logs: [], deadLetters: [] });
      }),
      { seed: 1, numRuns: 200 },
    );
  });

  test('round-trips any log records', async () => {
    await fc.assert(
      fc.property(fc.array(logArbitrary, { maxLength: 5 }), (logs) => {
        expect(roundTripLogs(logs)).toEqual({ spans: [], logs, deadLetters: [] });
      }),
      { seed: 2 },
    );
  });

  const tooManyAttributes = new Map(Array.from({ length: MAX_ITEMS + 1 }, (_, index) => [`k${index}`, index]));
  test.each<[string, Partial<Span>, string]>([
    ['a zero trace id', { traceId: toTraceId(0) }, 'trace id'],
    ['a short trace id', { traceId: toSpanId(7) }, 'trace id'],
    ['no span id', { spanId: '' }, 'span id'],
    ['a short parent id', { parentSpanId: 'abcd' }, 'parent span id'],
    ['a start in milliseconds', { startUs: START_US / 1e6 }, 'start time'],
    ['a start in 2200', { startUs: Date.UTC(2200, 0) * 1000 }, 'start time'],
    ['deep nesting', { attributes: new Map([['a', buildNestedValue(MAX_NESTING + 1)]]) }, 'nested'],
    ['a deeply nested resource', { resource: new Map([['a', buildNestedValue(MAX_NESTING + 1)]]) }, 'nested'],
    ['too many attributes', { attributes: tooManyAttributes }, 'more than 100,000'],
  ])('dead-letters a span with %s and keeps the others', (_, overrides, reason) => {
    const batch = roundTrip([
      buildChatSpan({ id: 1 }),
      { ...buildChatSpan({ id: 2 }), ...overrides },
      buildChatSpan({ id: 3 }),
    ]);
    expect(batch.spans).toEqual([buildChatSpan({ id: 1 }), buildChatSpan({ id: 3 })]);
    expect(batch.deadLetters).toEqual([expect.objectContaining({ reason: expect.stringContaining(reason) })]);
  });

  test('keeps a span whose invalid fields do not affect its cost', () => {
    const validSpan = buildSpan({ attributes: { deep: buildNestedValue(MAX_NESTING) } });
    const irregularSpan = {
      ...validSpan,
      parentSpanId: toSpanId(0),
      endUs: 0,
      links: [{ traceId: toTraceId(0), spanId: toSpanId(0) }],
    };
    expect(roundTrip([irregularSpan]).spans).toEqual([{ ...validSpan, endUs: validSpan.startUs }]);
  });

  test('ignores plain log lines, and dead-letters an event that has no span', () => {
    const line = { ...buildSpan(), traceId: '', spanId: '', name: '', timeUs: START_US, body: 'started' };
    const event = { ...line, attributes: new Map([['event.name', 'api_request']]) };
    const batch = roundTripLogs([line, event, { ...event, traceId: toTraceId(1), spanId: toSpanId(1) }]);
    expect(batch.logs.map((record) => record.name)).toEqual(['api_request']);
    expect(batch.deadLetters).toEqual([{ reason: 'the log event belongs to no span' }]);
  });

  test('rejects a body truncated at any byte', () => {
    const first = buildChatSpan({ id: 1 });
    const body = encodeOtlpSpans([first, { ...buildChatSpan({ id: 2 }), resource: first.resource }], encoding);
    for (let length = 1; length < body.length; length++) {
      expect(() => decodeOtlp(body.subarray(0, length), 'traces', encoding)).toThrow(
        matchError('invalid', 'truncated'),
      );
    }
  });

  test('rejects spans sent as logs, and a body over the limit', () => {
    expect(() => decodeOtlp(encodeOtlpSpans([buildChatSpan()], encoding), 'logs', encoding)).toThrow(
      matchError('invalid', ''),
    );
    expect(() => decodeOtlp(Buffer.alloc(MAX_BODY_BYTES + 1), 'traces', encoding)).toThrow(
      matchError('too_large', '64'),
    );
  });
});

describe('protobuf on the wire', () => {
  const decode = (body: Buffer) => decodeOtlp(body, 'traces', 'protobuf');
  const lastNanosecond = Buffer.alloc(9, (7 << 3) | 1);
  lastNanosecond.writeBigUInt64LE(BigInt(Date.UTC(2026, 11)) * 1_000_000n - 1n, 1);
  const minimalFields = [encodeField(1, Buffer.alloc(16, 1)), encodeField(2, Buffer.alloc(8, 2)), lastNanosecond];

  test('keeps the last nanosecond of a month in that month', () => {
    const [decoded] = decode(encodeField(1, encodeField(2, encodeField(2, ...minimalFields)))).spans;
    expect(decoded?.startUs).toBe(Date.UTC(2026, 11) * 1000 - 1);
  });

  test('takes fields in any order, skips unknown ones and reads bytes as base64', () => {
    const attribute = encodeField(
      1,
      encodeField(2, encodeField(7, Buffer.from('hi'))),
      encodeField(1, Buffer.from('blob')),
    );
    const scopeGroup = encodeField(
      2,
      encodeField(2, encodeField(99, Buffer.from('new')), ...minimalFields),
      encodeField(1, encodeField(1, Buffer.from('lib'))),
    );
    expect(decode(encodeField(1, scopeGroup, encodeField(1, attribute))).spans).toMatchObject([
      { resource: new Map([['blob', 'aGk=']]), scope: { name: 'lib' } },
    ]);
  });

  test("rejects a length that exceeds its parent's", () => {
    const overlong = Buffer.from([(5 << 3) | 2, 4]);
    expect(() =>
      decode(
        encodeField(1, encodeField(2, encodeField(2, ...minimalFields, overlong), encodeField(2, ...minimalFields))),
      ),
    ).toThrow('corrupt');
  });

  test('shares one resource object between requests', () => {
    const [first, second] = [1, 2].map((id) => decode(encodeOtlpSpans([buildChatSpan({ id })], 'protobuf')).spans[0]);
    expect(first?.resource).toBe(second?.resource);
  });

  test('never confuses strings that differ in one byte or in length', () => {
    const names = Array.from({ length: 70 }, (_, length) => 'a'.repeat(length)).flatMap((name) =>
      Array.from({ length: name.length * 4 + 1 }, (_, i) => name.slice(0, i >> 2) + 'abcd'[i % 4] + name.slice(i >> 2)),
    );
    const repeatedNames = [...names, ...names];
    const [decoded] = decode(encodeOtlpSpans([buildSpan({ attributes: { names: repeatedNames } })], 'protobuf')).spans;
    expect(decoded?.attributes.get('names')).toEqual(repeatedNames);
  });

  test('rejects a small body that encodes millions of records or values', () => {
    const repeatEmptyField = (number: number, count: number) => Buffer.alloc(count * 2, encodeField(number));
    expect(() => decode(repeatEmptyField(1, MAX_RECORDS + 1))).toThrow(matchError('too_large', '1,000,000'));
    const values = encodeField(1, encodeField(2, encodeField(2, repeatEmptyField(9, MAX_VALUES + 1))));
    expect(() => decode(values)).toThrow(matchError('too_large', '4,000,000'));
  });
});

describe('JSON variants from other writers', () => {
  const decode = (text: string) => decodeOtlp(Buffer.from(text), 'traces', 'json');
  const ids = `"traceId":"${toTraceId(1)}","spanId":"${toSpanId(1)}"`;
  const buildRequest = (spans: string) => `{"resourceSpans":[{"scopeSpans":[{"spans":[${spans}]}]}]}`;

  test('snake_case, base64 and upper-case ids, and enum names', () => {
    const rawSpan = {
      trace_id: Buffer.from(toTraceId(0xfbff), 'hex').toString('base64'),
      span_id: 'ABCDEF0123456789',
      parent_span_id: '',
      kind: 'SPAN_KIND_CLIENT',
      start_time_unix_nano: `${START_US}999`,
      status: { code: 'STATUS_CODE_ERROR' },
      attributes: [
        { key: 'count', value: { string_value: null, int_value: 7 } },
        { key: 'blank', value: { int_value: '' } },
      ],
      unknown: true,
    };
    const { spans } = decode(JSON.stringify({ resource_spans: [{ scope_spans: [{ spans: [rawSpan] }] }] }));
    expect(spans).toMatchObject([
      { traceId: toTraceId(0xfbff), spanId: 'abcdef0123456789', parentSpanId: undefined, kind: 3, failed: true },
    ]);
    expect(spans[0]?.startUs).toBe(START_US);
    expect(Object.fromEntries(spans[0]?.attributes ?? [])).toEqual({ count: 7, blank: Number.NaN });
  });

  test.each([
    ['1796083199999999999', '2026-11-30'],
    ['1796083200000000000', '2026-12-01'],
    ['1.7960832e18', '2026-12-01'],
  ])('the time %s as a number falls on %s', (time, day) => {
    const { spans } = decode(buildRequest(`{${ids},"startTimeUnixNano" : ${time} }`));
    expect(spans.map(({ startUs }) => toDay(startUs))).toEqual([day]);
  });

  test('a kind written as a string of digits', () => {
    expect(decode(buildRequest(`{${ids},"kind":"3","startTimeUnixNano":"${START_US}000"}`)).spans[0]?.kind).toBe(3);
  });

  test('dead-letters a span of the wrong shape', () => {
    const validSpan = `{${ids},"startTimeUnixNano":"${START_US}000"}`;
    const batch = decode(buildRequest(`7,{${ids},"attributes":{"a":1}},${validSpan}`));
    expect(batch.spans).toHaveLength(1);
    expect(batch.deadLetters).toEqual([
      { reason: 'the span or log record is not an object' },
      { traceId: toTraceId(1), spanId: toSpanId(1), reason: 'attributes is not a list' },
    ]);
  });

  test('rejects a malformed request without quoting it', () => {
    expect(() => decode('{"resourceSpans": the secret plan')).toThrow(/^the JSON is truncated or malformed$/);
    expect(() => decode('{"resourceSpans":{}}')).toThrow(matchError('invalid', 'not a list'));
    expect(() => decode('[]')).toThrow(matchError('invalid', 'one object'));
    expect(() => decode(`[${'0,'.repeat(MAX_VALUES + 1)}0]`)).toThrow(matchError('too_large', '4,000,000'));
    expect(() => decode('['.repeat(MAX_VALUES + 1))).toThrow(matchError('too_large', '4,000,000'));
  });
});
