import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseInput } from '../../src/api/input.js';
import { OPERATOR } from '../../src/common/operator.js';
import { DAY_MS, HOUR_MS } from '../../src/common/time.js';
import { parseJsonColumn } from '../../src/formats/stores/attributes.js';
import { findGaps } from '../../src/sources/completeness.js';
import { searchByHalving } from '../../src/sources/connectors/capped-search.js';
import { parseTtlMs } from '../../src/sources/connectors/clickhouse-tables.js';
import { sourceConfigSchema } from '../../src/sources/source-config.js';
import { getTailRange } from '../../src/sources/tail-range.js';
import { subtractRanges, type TimeRange } from '../../src/sources/time-ranges.js';

const SEED = { seed: 15 };
const rangeArbitrary = fc.record({ fromMs: fc.nat(60), toMs: fc.nat(60) });
const containsTime = ({ fromMs, toMs }: TimeRange, timeMs: number) => timeMs >= fromMs && timeMs < toMs;
const config = { type: 'tempo', url: 'http://127.0.0.1' } as const;

test('subtracting ranges keeps exactly the instants that none of them contains', () => {
  const property = fc.property(rangeArbitrary, fc.array(rangeArbitrary), fc.nat(60), (range, removed, timeMs) => {
    const isKept = containsTime(range, timeMs) && !removed.some((hole) => containsTime(hole, timeMs));
    expect(subtractRanges(range, removed).filter((part) => containsTime(part, timeMs))).toHaveLength(isKept ? 1 : 0);
  });
  fc.assert(property, SEED);
});

test('a capped search yields every item once, or reports a problem', async () => {
  const property = fc.asyncProperty(fc.array(fc.nat(59), { maxLength: 200, size: 'max' }), async (times) => {
    const search = async (range: TimeRange, limit: number) => {
      const items = times.filter((timeMs) => containsTime(range, timeMs)).slice(0, limit);
      return { items, isCapped: items.length >= limit };
    };
    const options = { minWidthMs: 4, limit: 5, maxLimit: 20, search };
    const parts = await Array.fromAsync(searchByHalving({ fromMs: 0, toMs: 60 }, options));
    const isOverLimit = [...Map.groupBy(times, (timeMs) => timeMs >> 2).values()].some(({ length }) => length >= 20);
    expect(parts.some(({ problem }) => problem)).toBe(isOverLimit);
    if (!isOverLimit) expect(parts.flatMap(({ items }) => items).sort()).toEqual(times.toSorted());
  });
  await fc.assert(property, SEED);
});

test('a period needs a source from its first day, or from `since`', () => {
  const coverage = [{ fromMs: Date.parse('2026-11-10'), toMs: Date.parse('2026-12-01') }];
  expect(findGaps(config, coverage, '2026-11')).toEqual([
    { fromMs: Date.parse('2026-11-01'), toMs: Date.parse('2026-11-10') },
  ]);
  expect(findGaps({ ...config, since: '2026-11-10' }, coverage, '2026-11')).toEqual([]);
  expect(findGaps({ ...config, since: '2026-11-10' }, [], '2026-10')).toEqual([]);
});

test('the tail starts with its period, rereads the lookback, and rereads three days once a day', () => {
  const nowMs = Date.parse('2026-11-20T12:00:00Z');
  const state = { config, createdAt: new Date('2026-11-09'), tailedToMs: nowMs - HOUR_MS, sweptAtMs: nowMs - HOUR_MS };
  expect(getTailRange({ ...state, tailedToMs: null }, nowMs).fromMs).toBe(Date.parse('2026-11-01'));
  expect(getTailRange(state, nowMs).fromMs).toBe(nowMs - 2 * HOUR_MS);
  expect(getTailRange({ ...state, sweptAtMs: nowMs - DAY_MS }, nowMs).fromMs).toBe(nowMs - 73 * HOUR_MS);
});

test('a JSON column keeps an attribute whose name is the prefix of another', () => {
  const text =
    '{"ai":{"prompt":"a\\":{[","prompt":{"messages":[{"b":{"c":1}}]}},"gen_ai":{"tool":{"call":{"arguments":{"d":{"e":2}}}}}}';
  expect(Object.fromEntries(parseJsonColumn(text))).toEqual({
    'ai.prompt': 'a":{[',
    'ai.prompt.messages': [{ b: { c: 1 } }],
    'gen_ai.tool.call.arguments': { d: { e: 2 } },
  });
});

test.for([
  ['MergeTree ORDER BY t SETTINGS index_granularity = 8192', undefined],
  ["MergeTree ORDER BY t TTL t + toIntervalDay(7) TO VOLUME 'cold' SETTINGS a = 1", undefined],
  [
    "MergeTree ORDER BY t TTL t + toIntervalDay(7) TO VOLUME 'cold', t + toIntervalSecond(1296000) SETTINGS a = 1",
    15 * DAY_MS,
  ],
] as const)('the TTL of %s is %s', ([definition, expectedMs]) => {
  expect(parseTtlMs(definition)).toBe(expectedMs);
});

test.for([
  [{ url: 'http://reader:hunter2@127.0.0.1' }, /url: must not contain a password/],
  [{ url: 'http://127.0.0.1/?token=hunter2' }, /url: must not contain a fragment or query/],
  [{ type: 'litellm', url: 'postgres://127.0.0.1/db?password=hunter2' }, /url: must not contain a fragment or query/],
  [{ type: 's3' }, /url: expected a URL that starts with s3:/],
  [{ secretEnv: 'hunter2' }, /secretEnv: expected the upper-case name/],
  [{ table: 'otel_traces' }, /table: applies only to clickhouse and signoz/],
  [{ type: 'clickhouse', table: 'a` where 1' }, /table: expected TABLE/],
  [{ principal: OPERATOR }, /reserved for the operator/],
] as const)('the source %j is rejected without quoting a secret', ([changes, message]) => {
  const parse = () => parseInput(sourceConfigSchema, { ...config, ...changes });
  expect(parse).toThrow(message);
  expect(parse).not.toThrow(/hunter2/);
});
