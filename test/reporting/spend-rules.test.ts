import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { evaluateForecasts } from '../../bench/evaluation/forecast.js';
import { splitByDimensions } from '../../src/billing/exports/tagged-usage.js';
import { createEmptyUsage, type Usage } from '../../src/calls/usage.js';
import { parseUsd, sumMoney, toUsd } from '../../src/common/money.js';
import { addDays } from '../../src/common/time.js';
import type { UsageTotal } from '../../src/ledger/totals.js';
import type { Rate } from '../../src/pricing/types.js';
import { calculateBreakdown, listCostliest } from '../../src/reporting/spend/breakdown.js';
import { CallIndex, type CallSet } from '../../src/reporting/spend/call-index.js';
import { listDays } from '../../src/reporting/spend/day-range.js';
import { calculateDrivers } from '../../src/reporting/spend/drivers.js';
import { calculateForecast } from '../../src/reporting/spend/forecast.js';
import { LINE_KEYS, parseFilter, type SpendKeys } from '../../src/reporting/spend/spend-keys.js';
import { findSpikes } from '../../src/reporting/spend/spikes.js';
import { DEFAULT_DIMENSIONS, findDimensionsError } from '../../src/settings/dimension-settings.js';
import { DEFAULT_SETTINGS } from '../../src/settings/settings-schema.js';
import type { CallRecord, TraceRecord } from '../../src/traces/records.js';
import { SegmentWriter } from '../../src/traces/segment-codec.js';

const SEED = { seed: 16 };
const KEYS: SpendKeys = {
  lineKeys: LINE_KEYS,
  dimensions: ['conversation', 'customer'],
  sources: {},
  hashValue: String,
};
const LINE = {
  day: '2026-11-03',
  principal: 'acme',
  service: 'api',
  provider: 'openai',
  model: 'large',
  rateId: 'large',
};

const createRecord = (traceId: string, calls: Partial<CallRecord>[]) =>
  ({ traceId, calls: calls.map((call) => ({ ...LINE, gatewayExcess: 0n, ...call })) }) as TraceRecord;

/** Posts each record as a window. A record replaces the previous one with its trace id. */
function postWindows(windows: TraceRecord[][]): CallSet & { current: TraceRecord[] } {
  const index = new CallIndex();
  const current = new Map<string, TraceRecord>();
  const segments = windows.flatMap((records) => {
    const writer = new SegmentWriter();
    for (const record of records) {
      writer.add(record, current.get(record.traceId));
      current.set(record.traceId, record);
    }
    return writer.encode().map((encoded) => index.decodeSegment(encoded));
  });
  return { index, segments: segments.sort((a, b) => a.day.localeCompare(b.day)), current: [...current.values()] };
}

describe('groupings', () => {
  const call = fc.record({
    day: fc.constantFrom('2026-11-03', '2026-11-04'),
    principal: fc.constantFrom('acme', 'other'),
    model: fc.constantFrom('large', 'small'),
    cost: fc.bigInt({ min: 0n, max: 10n ** 20n }),
    dimensions: fc.record(
      { customer: fc.constantFrom('a', 'b', 'c'), conversation: fc.constantFrom('x', 'y') },
      { requiredKeys: [] },
    ),
  });
  const record = fc
    .tuple(fc.constantFrom('1', '2', '3', '4', '5'), fc.array(call, { maxLength: 4 }))
    .map(([id, calls]) => createRecord(id, calls));
  const windows = fc.array(fc.uniqueArray(record, { selector: ({ traceId }) => traceId }), { maxLength: 5 });
  const by = fc.shuffledSubarray(['day', 'principal', 'model', 'customer', 'conversation', 'trace']);
  const where = fc.subarray(['customer=a', 'customer=', 'model=large', 'trace=2', 'conversation=missing'], {
    maxLength: 2,
  });

  test('equal a direct count over the current revisions, and sum to the total at any limit', () => {
    fc.assert(
      fc.property(windows, by, where, fc.integer({ min: 1, max: 12 }), (records, keys, conditions, limit) => {
        const callSet = postWindows(records);
        const calls = callSet.current
          .flatMap(({ traceId, calls: traceCalls }) =>
            traceCalls.map(({ cost, dimensions, day, principal, model }) => ({
              cost,
              values: { ...dimensions, day, principal, model, trace: traceId } as Record<string, string | undefined>,
            })),
          )
          .filter(({ values }) =>
            conditions
              .map((text) => text.split('=')[0] as string)
              .every((key) => conditions.includes(`${key}=${values[key] ?? ''}`)),
          );
        const summarize = (members: typeof calls) => ({
          calls: members.length,
          traces: new Set(members.map(({ values }) => values.trace)).size,
          conversations: new Set(members.flatMap(({ values }) => values.conversation ?? [])).size,
        });
        const total = sumMoney(calls.map(({ cost }) => cost));
        const breakdown = calculateBreakdown(callSet, {
          filter: parseFilter(KEYS, conditions),
          by: keys,
          limit,
          countsDistinct: true,
        });

        expect(breakdown).toMatchObject({ totalUsd: toUsd(total), ...summarize(calls) });
        expect(sumMoney(breakdown.rows.map(({ usd }) => parseUsd(usd)))).toBe(total);
        const listed = breakdown.rows.filter((row) => !row.otherGroups);
        for (const row of listed) {
          const members = calls.filter(({ values }) => keys.every((key) => (values[key] ?? null) === row.group[key]));
          expect(row).toMatchObject({ usd: toUsd(sumMoney(members.map(({ cost }) => cost))), ...summarize(members) });
        }
        const groups = Map.groupBy(calls, ({ values }) => keys.map((key) => values[key]).join());
        const costs = [...groups.values()].map((members) => sumMoney(members.map(({ cost }) => cost)));
        expect(listed.map(({ usd }) => parseUsd(usd))).toEqual(costs.sort((a, b) => Number(b - a)).slice(0, limit));
        expect(listed.length + (breakdown.rows.at(-1)?.otherGroups ?? 0)).toBe(groups.size);
      }),
      { ...SEED, numRuns: 400 },
    );
  });

  test('100,000 customers are all listed, or combined past the limit', () => {
    const records = Array.from({ length: 100_000 }, (_, id) =>
      createRecord(`${id}`, [{ cost: BigInt(id + 1), dimensions: { customer: `c${id}` } }]),
    );
    const callSet = postWindows([records]);
    const query = { filter: parseFilter(KEYS, []), by: ['customer'], countsDistinct: true };
    expect(calculateBreakdown(callSet, { ...query, limit: 250_000 }).rows).toHaveLength(100_000);
    // Two columns with 100,000 values each have too many combinations for an array.
    expect(calculateBreakdown(callSet, { ...query, by: ['customer', 'trace'], limit: 1 }).rows).toMatchObject([
      { group: { customer: 'c99999', trace: '99999' }, usd: '0.0000001' },
      { group: { customer: '(other)' }, otherGroups: 99_999, calls: 99_999, usd: toUsd((99_999n * 100_000n) / 2n) },
    ]);
    expect(listCostliest(callSet, query.filter, 'trace', 2).map(({ id }) => id)).toEqual(['99999', '99998']);
  });
});

const RATES = new Map(
  Object.entries({
    large: { input: 1000n, cacheRead: 100n, output: 4000n },
    discounted: { input: 500n, cacheRead: 50n, output: 2000n },
    small: { input: 100n, cacheRead: 10n, output: 400n },
  }).map(([id, contracted]) => [id, { contracted } as Rate]),
);

function createTotal(
  rateId: string,
  calls: number,
  perCall: Partial<Usage> = { input: 1000, output: 100 },
): UsageTotal {
  const usage = createEmptyUsage();
  let cost = 0n;
  for (const [bucket, count] of Object.entries(perCall) as [keyof Usage, number][]) {
    usage[bucket] = count * calls;
    cost += BigInt(count * calls) * (RATES.get(rateId)?.contracted[bucket] ?? 0n);
  }
  return { ...LINE, ...usage, rateId, model: rateId === 'small' ? 'small' : 'large', calls, cost, gatewayExcess: 0n };
}

describe('drivers', () => {
  const ZERO = { calls: 0n, tokensPerCall: 0n, modelMix: 0n, cache: 0n, price: 0n };
  test.each([
    ['more calls', [createTotal('large', 10)], { calls: 4_200_000n }],
    ['longer prompts', [createTotal('large', 7, { input: 3000, output: 100 })], { tokensPerCall: 14_000_000n }],
    ['a second model', [createTotal('large', 4), createTotal('small', 3)], { modelMix: -3_780_000n }],
    ['a cache', [createTotal('large', 7, { input: 400, cacheRead: 600, output: 100 })], { cache: -3_780_000n }],
    ['a discount', [createTotal('discounted', 7)], { price: -4_900_000n }],
    ['unpriced calls', [createTotal('large', 7), createTotal('', 50)], {}],
    ['no calls', [], { calls: -9_800_000n }],
    [
      'another model with twice the tokens',
      [createTotal('small', 7, { input: 2000, output: 200 })],
      { modelMix: -8_820_000n, tokensPerCall: 980_000n },
    ],
  ])('%s', (_, later, expected) => {
    expect(calculateDrivers([createTotal('large', 7)], later, RATES)).toEqual({ ...ZERO, ...expected });
  });

  test('sum to the change, and are zero for equal ranges', () => {
    const count = fc.nat(50_000);
    const total = fc
      .tuple(
        fc.constantFrom(...RATES.keys(), ''),
        fc.integer({ min: 1, max: 999 }),
        fc.record({ input: count, cacheRead: count, output: count }, { requiredKeys: [] }),
        fc.nat(9),
      )
      .map(([rateId, calls, usage, excess]) => ({
        ...createTotal(rateId, calls, usage),
        gatewayExcess: rateId ? BigInt(excess) : 0n,
      }));
    const sumCosts = (totals: UsageTotal[]) => sumMoney(totals.map((row) => row.cost + row.gatewayExcess));
    fc.assert(
      fc.property(fc.array(total, { maxLength: 5 }), fc.array(total, { maxLength: 5 }), (earlier, later) => {
        expect(sumMoney(Object.values(calculateDrivers(earlier, later, RATES)))).toBe(
          sumCosts(later) - sumCosts(earlier),
        );
        expect(calculateDrivers(earlier, earlier, RATES)).toEqual(ZERO);
      }),
      { ...SEED, numRuns: 400 },
    );
  });
});

test('dividing a line by dimensions keeps the amount of each value and of each account', () => {
  fc.assert(
    fc.property(
      fc.array(fc.integer({ min: 1, max: 99 }), { minLength: 1, maxLength: 5 }),
      fc.nat(9),
      fc.nat(1000),
      (counts, untagged, heldShare) => {
        const tagged = counts.map((calls, index) => ({
          ...createTotal('large', calls),
          dimensions: { customer: `c${index}` },
        }));
        const usage = createTotal(
          'large',
          counts.reduce((a, b) => a + b, untagged),
        );
        const held = (usage.cost * BigInt(heldShare)) / 1001n;
        const parts = splitByDimensions(usage, tagged, [
          { account: 'held', party: 'acme', amount: held },
          { account: 'billed', party: 'acme', amount: usage.cost - held },
        ]);
        expect(parts).toHaveLength(counts.length + Math.sign(untagged));
        for (const part of parts) expect(sumMoney(part.amounts.map(({ amount }) => amount))).toBe(part.usage?.cost);
        expect(sumMoney(parts.map(({ amounts }) => amounts[0]?.amount ?? 0n))).toBe(held);
      },
    ),
    SEED,
  );
});

const isWeekend = (day: string) => new Date(day).getUTCDay() % 6 === 0;

describe('forecast', () => {
  const createSpend = (from: string, until: string, getUsd: (day: string) => string) =>
    listDays({ from, until }).map((day) => ({ day, amount: parseUsd(getUsd(day)), recurring: parseUsd(getUsd(day)) }));
  const getUsualUsd = (day: string) => (isWeekend(day) ? '10' : '100');

  test('respects weekdays, and counts a spike or a part of today once', () => {
    // November 2026 has 21 weekdays and 9 weekend days.
    const forecast = (getUsd: typeof getUsualUsd, until = '2026-11-16') =>
      calculateForecast(createSpend('2026-10-01', until, getUsd), '2026-11', '2026-11-16');
    expect(forecast(getUsualUsd)).toMatchObject({ spentUsd: '1050', forecastUsd: '2190' });
    expect(forecast((day) => (day === '2026-11-16' ? '40' : getUsualUsd(day)), '2026-11-17').forecastUsd).toBe('2190');
    const withSpike = Number(forecast((day) => (day === '2026-11-12' ? '1700' : getUsualUsd(day))).forecastUsd);
    expect(withSpike - 2190 - 1600).toBeLessThan(200);
  });

  test('is absent with too little history, and exact once the month has ended', () => {
    const spend = createSpend('2026-11-02', '2026-11-04', getUsualUsd);
    expect(calculateForecast(spend, '2026-11', '2026-11-04')).toMatchObject({ spentUsd: '200', forecastUsd: null });
    expect(calculateForecast(spend, '2026-11', '2026-12-01')).toMatchObject({ forecastUsd: '200', highUsd: '200' });
  });

  test('beats a straight line on generated months, with a range that covers about 80%', () => {
    for (const { error, straightLineError, coverage } of evaluateForecasts(901, 300)) {
      expect(error).toBeLessThan(straightLineError);
      expect(Math.abs(coverage - 0.8)).toBeLessThan(0.1);
    }
  });
});

describe('spikes', () => {
  const days = listDays({ from: '2026-11-01', until: '2026-12-01' });
  const listSpikes = (usdByService: Record<string, (day: string) => number>) => {
    const costs = Object.entries(usdByService).flatMap(([service, getUsd]) =>
      listDays({ from: addDays('2026-11-01', -28), until: '2026-12-01' }).map((day) => ({
        day,
        principal: 'acme',
        service,
        cost: parseUsd(`${getUsd(day)}`),
      })),
    );
    return findSpikes(costs, days, DEFAULT_SETTINGS.spikes).map(
      ({ day, service, ratio }) => `${day.slice(8)} ${service} ${ratio}`,
    );
  };
  test.each<[string, Parameters<typeof listSpikes>[0], string[]]>([
    ['a 17-fold day', { api: (day) => (day === '2026-11-12' ? 170 : 10) }, ['12 api 17']],
    ['Mondays after idle weekends', { api: (day) => (isWeekend(day) ? 0 : 100) }, []],
    ['a weekly job', { api: (day) => (new Date(day).getUTCDay() === 3 ? 90 : 10) }, []],
    ['a few cents', { api: (day) => (day === '2026-11-12' ? 0.2 : 0.01) }, []],
    ['a lasting step', { api: (day) => (day >= '2026-11-12' ? 50 : 10) }, ['13 api 5', '12 api 5']],
    ['a new service', { api: () => 10, batch: (day) => (day === '2026-11-12' ? 90 : 0) }, ['12 null 10']],
  ])('%s', (_, usdByService, expected) => expect(listSpikes(usdByService)).toEqual(expected));
});

test.each([
  [{ day: 'app.day' }, /dimensions.day: the name is reserved/],
  [{ constructor: 'app.x' }, /reserved/],
  [{ 'a=b': 'app.x' }, /must be a letter/],
  [{ feature: 'hash:' }, /expected ATTRIBUTE/],
  ...[
    'gen_ai.input.messages',
    'input.value',
    'ai.prompt',
    'gen_ai.prompt.0.content',
    'gen_ai.tool.call.arguments',
    'ai.response.text',
  ].map((attribute) => [{ feature: `app.feature,${attribute}` }, /never stored/] as const),
  [Object.fromEntries(Array.from({ length: 17 }, (_, index) => [`d${index}`, 'app.x'])), /at most 16/],
])('the dimensions %j are rejected', (dimensions, message) => {
  expect(findDimensionsError(dimensions as Record<string, string>)).toMatch(message);
});

test('the default dimensions, prompt names and hashed text are accepted', () => {
  expect(
    findDimensionsError({ ...DEFAULT_DIMENSIONS, prompt: 'gen_ai.prompt.name', query: 'hash:input.value' }),
  ).toBeUndefined();
});
