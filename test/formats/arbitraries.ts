import * as fc from 'fast-check';
import { MAX_TIME_US, MIN_TIME_US } from '../../src/formats/limits.js';
import type { AttributeValue, LogRecord, Span } from '../../src/formats/span.js';

const hexIdArbitrary = (bytes: number) =>
  fc
    .uint8Array({ minLength: bytes, maxLength: bytes })
    .filter((id) => id.some((byte) => byte > 0))
    .map((id) => Buffer.from(id).toString('hex'));

const text = fc.oneof(
  fc.string({ unit: 'grapheme', maxLength: 30 }),
  fc.string({ maxLength: 80 }),
  fc.constantFrom('__proto__', 'constructor', '\u0000', '\ufeffx', '\\', '"}]', '"timeUnixNano":1793707200000000001,'),
);
const timeUs = fc.integer({ min: MIN_TIME_US, max: MAX_TIME_US - 1 });

const { value } = fc.letrec<{ value: AttributeValue }>((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    text,
    fc.boolean(),
    fc.constant(null),
    fc.maxSafeInteger(),
    fc.double().filter((number) => !Object.is(number, -0)),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.array(fc.tuple(text, tie('value')), { maxLength: 3 }).map((entries) => Object.fromEntries(entries)),
  ),
}));
const attributes = fc.array(fc.tuple(text, value), { maxLength: 4 }).map((entries) => new Map(entries));
const recordOptions = { noNullPrototype: true };

export const spanArbitrary: fc.Arbitrary<Span> = fc
  .record(
    {
      traceId: hexIdArbitrary(16),
      spanId: hexIdArbitrary(8),
      parentSpanId: fc.option(hexIdArbitrary(8), { nil: undefined }),
      name: text,
      kind: fc.nat(5),
      startUs: timeUs,
      endUs: timeUs,
      failed: fc.boolean(),
      traceState: fc.constantFrom(undefined, 'ot=th:8'),
      attributes,
      events: fc.array(fc.record({ name: text, timeUs, attributes }, recordOptions), { maxLength: 2 }),
      links: fc.array(fc.record({ traceId: hexIdArbitrary(16), spanId: hexIdArbitrary(8) }, recordOptions), {
        maxLength: 2,
      }),
      resource: attributes,
      scope: fc.record({ name: text, version: text }, recordOptions),
    },
    recordOptions,
  )
  .map((span) => ({ ...span, endUs: Math.max(span.startUs, span.endUs) }));

export const logArbitrary: fc.Arbitrary<LogRecord> = fc.record(
  {
    traceId: hexIdArbitrary(16),
    spanId: hexIdArbitrary(8),
    name: text,
    timeUs,
    body: value,
    attributes,
    resource: attributes,
  },
  recordOptions,
);
