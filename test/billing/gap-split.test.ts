import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import type { BillLine } from '../../src/billing/bills/types.js';
import { summarizeCauses } from '../../src/billing/tie-out/causes.js';
import { splitGap } from '../../src/billing/tie-out/gap-split.js';
import type { DailyRateUsage } from '../../src/billing/tie-out/ledger-usage.js';
import { createEmptyUsage, type Usage } from '../../src/calls/usage.js';
import { sumMoney, toUsd } from '../../src/common/money.js';
import { calculateCost } from '../../src/pricing/units.js';
import { sumUsd } from '../support/billing.js';

const DAYS = ['2026-11-01', '2026-11-02', '2026-11-03', '2026-11-04', '2026-11-05', '2026-11-06'];
const PRICES = { input: 2_500_000n, cacheRead: 1_250_000n, output: 10_000_000n, webSearch: 10_000_000_000n };
const TOKEN_TYPES = ['input', 'cacheRead', 'output'] as const;
const rate = {
  id: 'r',
  provider: 'p',
  model: 'm',
  tier: 'standard',
  aboveTokens: 0,
  source: '',
  list: PRICES,
  contracted: PRICES,
};
const options = { seed: 6, numRuns: Number(process.env.FUZZ_RUNS ?? 300) };

const createBillLine = (day: string, fields: Partial<BillLine>): BillLine => ({
  ...{ day, lastDay: day, project: undefined, key: undefined, model: 'a', tier: undefined, bucket: undefined },
  ...{ description: undefined, amount: undefined, listAmount: undefined, quantity: undefined, ...fields },
});
const createLedgerUsage = (
  day: string,
  usage: Partial<Usage>,
  overrides: Partial<DailyRateUsage> = {},
): DailyRateUsage => ({
  ...{ ...createEmptyUsage(), ...usage, day, model: 'a', rate, calls: 1, gatewayExcess: 0n, ...overrides },
});
const findCauses = (costs: BillLine[], ledger: DailyRateUsage[], usage: BillLine[] = []) =>
  summarizeCauses('p', splitGap({ costs, usage, ledger, covered: new Set(DAYS) }), []);
const summarizeByKey = (gapCauses: ReturnType<typeof findCauses>) =>
  Object.fromEntries(gapCauses.map((cause) => [cause.key ?? cause.kind, cause.usd]));

test('the causes sum to the gap at any bill granularity', async () => {
  const toOptional = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined, freq: 3 });
  const [day, model, count] = [fc.constantFrom(...DAYS.slice(0, 3)), fc.constantFrom('a', 'b'), fc.nat(5000)];
  const quantity = fc.bigInt(-100n, 9000n);
  const common = {
    day,
    model: toOptional(model),
    key: toOptional(fc.constantFrom('x', 'y')),
    bucket: toOptional(fc.constantFrom(...TOKEN_TYPES, 'webSearch')),
  };
  const amount = fc.bigInt(-(10n ** 10n), 10n ** 11n);
  const cost = fc.record({
    ...common,
    amount,
    listAmount: toOptional(amount),
    quantity: toOptional(quantity),
    lump: fc.nat(7),
  });
  const ledgerUsage = fc.record({
    day,
    model,
    input: count,
    output: count,
    webSearch: fc.nat(1),
    priced: fc.nat(5),
    excess: fc.bigInt(0n, 3n),
  });
  const property = fc.property(
    fc.array(cost),
    fc.array(fc.record({ ...common, quantity })),
    fc.array(ledgerUsage),
    (costRows, usageRows, ledgerRows) => {
      const costs = costRows.map(({ lump, ...row }) =>
        createBillLine(row.day, { ...row, lastDay: lump ? row.day : '2026-11-30' }),
      );
      const ledger = ledgerRows.map((row) =>
        createLedgerUsage(row.day, row, {
          model: row.model,
          rate: row.priced ? rate : undefined,
          gatewayExcess: row.excess,
        }),
      );
      const ledgerCost = sumMoney(
        ledger.map((row) => (row.rate ? calculateCost(row, PRICES) : 0n) + row.gatewayExcess),
      );
      const gapCauses = findCauses(
        costs,
        ledger,
        usageRows.map((row) => createBillLine(row.day, row)),
      );
      expect(sumUsd(gapCauses.map(({ usd }) => usd))).toBe(
        toUsd(sumMoney(costRows.map((row) => row.amount)) - ledgerCost),
      );
    },
  );
  await fc.assert(property, options);
});

test('untraced keys, a discount and dropped cache counts are found exactly among many keys', async () => {
  // fast-check often generates equal or extreme sizes, and keys with equal usage are indistinguishable.
  const key = fc.record({
    kind: fc.constantFrom('traced', 'traced', 'drops', 'untraced'),
    scale: fc.constantFrom(1, 10, 100),
  });
  const property = fc.property(
    fc.array(key, { minLength: 1, maxLength: 12 }),
    fc.integer({ min: 1, max: 1e6 }),
    fc.bigInt(1n, 60n),
    (keys, seed, discountPercent) => {
      let state = seed;
      const nextRandom = () => {
        state = (state * 48_271) % 2_147_483_647;
        return 1000 + (state % 9000);
      };
      const [costs, ledger]: [BillLine[], DailyRateUsage[]] = [[], []];
      const expected = new Map<string, bigint>();
      const addExpected = (name: string, amount: bigint) => expected.set(name, (expected.get(name) ?? 0n) + amount);
      for (const [index, { kind, scale }] of [{ kind: 'traced', scale: 10 }, ...keys].entries()) {
        for (const day of DAYS) {
          const usage = {
            ...createEmptyUsage(),
            input: nextRandom() * scale,
            cacheRead: nextRandom() * scale,
            output: nextRandom() * scale,
          };
          for (const bucket of TOKEN_TYPES) {
            const quantity = BigInt(usage[bucket]);
            costs.push(
              createBillLine(day, {
                key: `${index}`,
                bucket,
                quantity,
                amount: (quantity * PRICES[bucket] * (100n - discountPercent)) / 100n,
              }),
            );
          }
          const listCost = calculateCost(usage, PRICES);
          const traced = kind === 'drops' ? { ...usage, input: usage.input + usage.cacheRead, cacheRead: 0 } : usage;
          if (kind === 'untraced') addExpected(`key ${index}`, (listCost * (100n - discountPercent)) / 100n);
          else {
            ledger.push(createLedgerUsage(day, traced));
            addExpected('rate', (-listCost * discountPercent) / 100n);
            if (kind === 'drops') addExpected('counts', listCost - calculateCost(traced, PRICES));
          }
        }
      }
      expect(summarizeByKey(findCauses(costs, ledger))).toEqual(
        Object.fromEntries([...expected].map(([name, amount]) => [name, toUsd(amount)])),
      );
    },
  );
  await fc.assert(property, options);
});

const createInputLine = (day: string, quantity: bigint, key?: string) =>
  createBillLine(day, { bucket: 'input', quantity, key, amount: quantity * PRICES.input });

test('a call that crosses midnight produces no cause', () => {
  const [first = '', second = ''] = DAYS;
  const ledger = [createLedgerUsage(first, { input: 900 }), createLedgerUsage(second, { input: 100 })];
  expect(findCauses([createInputLine(first, 100n), createInputLine(second, 900n)], ledger)).toEqual([]);
});

test('spans lost from a high-volume key are not attributed to a small traced key', () => {
  const costs = DAYS.flatMap((day) => [createInputLine(day, 100_000n, 'busy'), createInputLine(day, 1000n, 'small')]);
  const ledger = DAYS.map((day) => createLedgerUsage(day, { input: 96_000 }));
  expect(summarizeByKey(findCauses(costs, ledger))).toEqual({ 'untraced-usage': '0.075' });
});

test('list amounts reveal a discount when there are no token counts', () => {
  const costs = DAYS.map((day) =>
    createBillLine(day, { bucket: 'input', amount: 2_250_000_000n, listAmount: 2_500_000_000n }),
  );
  const ledger = DAYS.map((day) => createLedgerUsage(day, { input: 1000 }));
  expect(findCauses(costs, ledger)).toMatchObject([{ kind: 'rate', percent: -10, usd: '-0.0015' }]);
});

test('a model with calls but no price is classified as unpriced, not untraced', () => {
  const ledger = DAYS.map((day) => createLedgerUsage(day, { input: 1000 }, { rate: undefined }));
  expect(
    summarizeByKey(
      findCauses(
        DAYS.map((day) => createInputLine(day, 1000n)),
        ledger,
      ),
    ),
  ).toEqual({ unpriced: '0.015' });
});

test('a charge that the usage report does not count is not a quantity difference', () => {
  const [day = ''] = DAYS;
  const costs = [
    createInputLine(day, 1000n),
    createBillLine(day, { model: undefined, bucket: 'webSearch', amount: 2n * PRICES.webSearch }),
  ];
  const usage = [createBillLine(day, { bucket: 'input', quantity: 1000n })];
  expect(findCauses(costs, [createLedgerUsage(day, { input: 1000, webSearch: 2 })], usage)).toEqual([]);
});
