import { describe, expect, test } from 'vitest';
import { assembleTrace } from '../../src/calls/assemble-trace.js';
import { normalizeLogRecord, normalizeSpan } from '../../src/calls/normalize.js';
import {
  assembleTestTrace,
  buildAgentSpan,
  buildChatSpan,
  buildSpan,
  NO_SETTINGS,
  normalizeTestSpan,
  START_US,
  toAttributes,
  toSpanId,
  toTraceId,
} from '../support/spans.js';

/** Assembles the copies in both orders, which must agree. */
function assembleSpans(...copies) {
  const trace = assembleTrace(copies);
  expect(assembleTrace(structuredClone(copies).reverse())).toEqual(trace);
  return trace.spans;
}
const formatOwners = (spans) =>
  spans.map((assembledSpan) => `${assembledSpan.principal} ${assembledSpan.call?.usage?.input}`);

describe('copies of a span', () => {
  test('the copy with usage wins, and the others fill in its missing fields', () => {
    const early = normalizeTestSpan(buildChatSpan({ input: null, output: null, declared: 900, to: 9000 }));
    expect(assembleSpans(early, normalizeTestSpan(buildChatSpan()))).toMatchObject([
      { call: { usage: { input: 1000 } }, context: { declaredTokens: 900 } },
    ]);
  });

  test('a span sent under a key and by a collector is one span, and the key names its principal', () => {
    const spans = assembleSpans(
      normalizeTestSpan(buildChatSpan({ input: 1200 })),
      normalizeTestSpan(buildChatSpan(), 'globex'),
    );
    expect(formatOwners(spans)).toEqual(['globex 1200']);
    expect(spans[0].principalFrom).toBe('key');
  });

  test("one key never overwrites another's span", () => {
    expect(
      formatOwners(
        assembleSpans(
          normalizeTestSpan(buildChatSpan(), 'acme'),
          normalizeTestSpan(buildChatSpan({ input: 9 }), 'globex'),
        ),
      ),
    ).toEqual(['acme 1000', 'globex 9']);
  });

  test("a key that reuses the id of a collector's span does not take it over", () => {
    expect(
      formatOwners(
        assembleSpans(
          normalizeTestSpan(buildChatSpan()),
          normalizeTestSpan(buildChatSpan({ input: 9, from: 5000 }), 'globex'),
        ),
      ),
    ).toEqual(['acme 1000', 'globex 9']);
  });

  test("a collector's copy goes to its own principal when two keys have sent the id", () => {
    const copies = [
      normalizeTestSpan(buildChatSpan({ principal: 'zeta' })),
      normalizeTestSpan(buildChatSpan(), 'zeta'),
      normalizeTestSpan(buildChatSpan({ input: 9 }), 'acme'),
    ];
    expect(formatOwners(assembleSpans(...copies))).toEqual(['acme 9', 'zeta 1000']);
  });

  test('two principals in a file may use one id', () => {
    expect(
      assembleSpans(normalizeTestSpan(buildChatSpan()), normalizeTestSpan(buildChatSpan({ principal: 'globex' }))),
    ).toHaveLength(2);
  });

  test('a file imported again after its service was mapped is not billed twice', () => {
    const source = buildChatSpan({ resource: { 'service.namespace': undefined } });
    const mapped = normalizeSpan(source, undefined, { ...NO_SETTINGS, services: { 'acme-agent': 'sales' } });
    expect(formatOwners(assembleSpans(normalizeTestSpan(source), mapped))).toEqual(['sales 1000']);
  });
});

describe('log records', () => {
  const buildLogRecord = (keyPrincipal, score, text = undefined, timeUs = START_US) => {
    const attributes = toAttributes({ 'gen_ai.evaluation.name': 'toxicity', 'gen_ai.evaluation.score.value': score });
    const source = {
      traceId: toTraceId(1),
      spanId: toSpanId(1),
      name: 'gen_ai.evaluation.result',
      timeUs,
      body: null,
      attributes,
      resource: new Map(),
    };
    const content = text && { input: [{ id: text, hash: text, role: 'user', kind: 'text', tokens: 1 }] };
    return { ...normalizeLogRecord(source, keyPrincipal, { services: {}, evaluations: ['toxicity'] }), content };
  };

  test.each([
    ['its own principal', 'acme', [['toxicity', 0.9]]],
    ['a collector', undefined, [['toxicity', 0.9]]],
    ['another principal', 'globex', undefined],
  ])('a score from %s', (_, keyPrincipal, scores) => {
    expect(
      assembleSpans(normalizeTestSpan(buildChatSpan(), 'acme'), buildLogRecord(keyPrincipal, 0.9)).map(
        (assembledSpan) => assembledSpan.scores,
      ),
    ).toEqual([scores]);
  });

  test('messages join in time order, each once', () => {
    const [first, second] = [buildLogRecord('acme', 0, 'z'), buildLogRecord('acme', 0, 'a', START_US + 1)];
    const [joined] = assembleSpans(
      second,
      normalizeTestSpan(buildChatSpan(), 'acme'),
      first,
      { ...first },
      buildLogRecord(undefined, 0, 'z'),
    );
    expect(joined.content.input.map((part) => part.id)).toEqual(['z', 'a']);
  });

  test('records alone make a trace with no spans', () => {
    expect(assembleTrace([buildLogRecord('acme', 1)])).toMatchObject({ spans: [], day: '2026-11-03' });
  });
});

describe('parents', () => {
  test("a span's parent is its own principal's where two share the id", () => {
    const { spans, parents } = assembleTestTrace([
      buildAgentSpan({ id: 1, principal: 'aaa' }),
      buildAgentSpan({ id: 1 }),
      buildChatSpan({ id: 2, parent: 1 }),
    ]);
    expect(spans[parents[2]].principal).toBe('acme');
  });

  test.each([
    ['a missing parent', [buildSpan({ id: 1, parent: 9 })], [-1]],
    ['its own parent', [buildSpan({ id: 1, parent: 1 })], [-1]],
    ['a parent that starts later', [buildSpan({ id: 1, parent: 2 }), buildSpan({ id: 2 })], [1, -1]],
    [
      'a cycle',
      [buildSpan({ id: 1, parent: 2 }), buildSpan({ id: 2, parent: 3 }), buildSpan({ id: 3, parent: 2 })],
      [1, -1, 1],
    ],
    [
      'a cycle closed by another principal',
      [
        buildSpan({ id: 1, parent: 2 }),
        buildSpan({ id: 2, parent: 3 }),
        buildSpan({ id: 3, parent: 1, principal: 'globex' }),
      ],
      [1, -1, 0],
    ],
  ])('%s', (_, spans, parents) => {
    expect(assembleTestTrace(spans).parents).toEqual(parents);
  });
});
