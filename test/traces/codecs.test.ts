import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { CALL_CLASSES } from '../../src/attribution/types.js';
import { BUCKETS } from '../../src/calls/usage.js';
import { toDay } from '../../src/common/time.js';
import { MAX_TIME_US, MIN_TIME_US } from '../../src/formats/limits.js';
import { decodeRecord, encodeRecord } from '../../src/traces/record-codec.js';
import { decodeNormalizedSpans, deduplicateCopies, encodeNormalizedSpans } from '../../src/traces/span-codec.js';

const PROPERTY_OPTIONS = { seed: 20_261_103, numRuns: 200 };

const record = <T>(fields: { [K in keyof T]: fc.Arbitrary<T[K]> }) => fc.record(fields, { noNullPrototype: true });
const optional = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined, freq: 2 });
const smallArray = <T>(value: fc.Arbitrary<T>, minLength = 0) => fc.array(value, { minLength, maxLength: 3 });
const text = fc.oneof(
  fc.constantFrom('', '0', 'acme', '__proto__', 'a\nb'),
  fc.string({ unit: 'binary', maxLength: 5 }),
);
// The codecs trim trailing zeros, so zero is generated often.
const count = fc.oneof(fc.constant(0), fc.nat(1_000_000_000));
const money = fc.oneof(fc.constant(0n), fc.bigInt(0n, 10n ** 30n));
const time = fc.bigInt(BigInt(MIN_TIME_US), BigInt(MAX_TIME_US)).map(Number);
const fourDecimals = (min: number) => fc.integer({ min, max: 1e9 }).map((scaled) => scaled / 10_000);
const usage = record(Object.fromEntries(BUCKETS.map((bucket) => [bucket, count])));

const part = fc.nat(5).map((id) => ({ id: `part-${id}`, tokens: id }));
const normalizedSpan = record({
  traceId: fc.constant('t'),
  spanId: text,
  parentSpanId: optional(text),
  name: text,
  startUs: time,
  endUs: time,
  failed: fc.boolean(),
  principal: text,
  principalFrom: fc.constantFrom('key', 'named', 'guessed'),
  service: text,
  role: fc.constantFrom('model', 'agent', 'tool', 'retrieval', 'other', 'plain', 'log'),
  entityName: optional(text),
  sampled: fc.boolean(),
  serviceVersion: optional(text),
  conversation: optional(text),
  links: optional(smallArray(record({ traceId: text, spanId: text }))),
  call: optional(
    record({
      provider: optional(text),
      host: optional(text),
      requestModel: optional(text),
      responseModel: optional(text),
      tier: optional(text),
      dialect: text,
      scope: text,
      level: fc.constantFrom('request', 'aggregate', 'detail'),
      responseId: optional(text),
      usage: optional(usage),
      notes: optional(smallArray(text)),
    }),
  ),
  context: optional(
    record({
      declaredTokens: optional(count),
      forwardedTokens: optional(count),
      sharedTokens: optional(count),
      template: optional(text),
      manifest: optional(record({ own: count })),
    }),
  ),
  scores: optional(smallArray(fc.tuple(text, fourDecimals(-1e9)))),
  ancestor: optional(text),
  content: optional(record({ input: optional(smallArray(part)), output: optional(smallArray(part)) })),
});

test('normalized spans round-trip through a single line of JSON', async () => {
  await fc.assert(
    fc.property(smallArray(normalizedSpan, 1), (spans) => {
      const encodedSpans = encodeNormalizedSpans(spans);
      expect(encodedSpans).not.toContain('\n');
      expect(decodeNormalizedSpans('t', encodedSpans)).toEqual(spans);
    }),
    PROPERTY_OPTIONS,
  );
});

test('a stored copy is deduplicated against the same span when it arrives again', async () => {
  await fc.assert(
    fc.property(smallArray(normalizedSpan, 1), (spans) => {
      expect(deduplicateCopies([...decodeNormalizedSpans('t', encodeNormalizedSpans(spans)), ...spans])).toEqual(
        deduplicateCopies(spans),
      );
    }),
    PROPERTY_OPTIONS,
  );
});

const charge = record({ payer: text, item: fc.constantFrom('inherited', 'share'), counterparty: text, amount: money });
const hold = record({
  kind: fc.constantFrom('claim', 'review', 'quarantine'),
  respondent: text,
  held: money,
  claim: money,
  excessTokens: optional(count),
  evidence: optional(fc.constantFrom('witnessed', 'inferred')),
  causes: smallArray(text),
  reason: text,
});
const inherited = smallArray(record({ supplier: text, spanId: text, tokens: count, excess: count }));
const verdict = record({
  class: fc.constantFrom(...CALL_CLASSES),
  expected: optional(record({ tokens: count, from: fc.constantFrom('manifest', 'declared', 'template', 'messages') })),
  ratio: optional(fourDecimals(0)),
  split: optional(record({ own: count, inherited, excess: count, shared: count, unexplained: count })),
  charges: smallArray(charge),
  holds: smallArray(hold),
  notes: optional(smallArray(text)),
});
const callRecord = record({
  principal: text,
  service: text,
  provider: text,
  model: text,
  rateId: text,
  spanId: text,
  mergedSpanIds: optional(smallArray(text)),
  startUs: time,
  usage: optional(usage),
  unpriced: optional(fc.constantFrom('no-usage', 'unknown-model')),
  cost: money,
  gatewayExcess: money,
  notes: optional(smallArray(text)),
  verdict: optional(verdict),
  own: optional(money),
}).map(({ own, ...call }) => {
  const amount = own === 0n ? call.cost : own;
  const charges = amount === undefined ? [] : [{ payer: call.principal, item: 'own', counterparty: undefined, amount }];
  const fullVerdict = call.verdict && { ...call.verdict, charges: [...charges, ...call.verdict.charges] };
  return { ...call, day: toDay(call.startUs), verdict: fullVerdict };
});
const baseline = record({
  of: fc.constantFrom('agent', 'fleet'),
  traces: count,
  median: fourDecimals(0),
  spread: fourDecimals(1),
});
const traceRecord = record({
  traceId: fc.constant('t'),
  day: time.map(toDay),
  agent: text,
  score: optional(record({ z: fourDecimals(-1e9), outlier: fc.boolean(), baseline })),
  calls: smallArray(callRecord),
});

test('a trace record round-trips through a single line of JSON', async () => {
  await fc.assert(
    fc.property(traceRecord, (expected) => {
      const stored = encodeRecord(expected);
      expect(stored).not.toContain('\n');
      expect(decodeRecord('t', stored)).toEqual(expected);
    }),
    PROPERTY_OPTIONS,
  );
});
