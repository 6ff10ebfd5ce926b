import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { convertAmounts } from '../../src/billing/currencies/conversion.js';
import { calculateStatedAmount, getActiveFraction } from '../../src/billing/pools/pool-amounts.js';
import { findPoolViolation } from '../../src/billing/pools/pool-schema.js';
import { parseUsd, sumMoney, toUsd } from '../../src/common/money.js';
import { addDays, addPeriods } from '../../src/common/time.js';
import type { Pool } from '../../src/pricing/pools.js';

const options = { seed: 17, numRuns: 200 };
const POOL: Pool = { name: 'p', host: 'h', from: '2026-11-16', divideBy: 'list-value', unusedPaidBy: 'users' };

test('a monthly amount is prorated by day', () => {
  const pool = { ...POOL, monthlyUsd: '300' };
  expect(['2026-10', '2026-11', '2026-12'].map((period) => calculateStatedAmount(pool, period))).toEqual(
    ['0', '150', '300'].map(parseUsd),
  );
});

test('amortised amounts sum exactly to the prepayment, over any term', () => {
  const periods = Array.from({ length: 40 }, (_, index) => addPeriods('2026-11', index));
  const property = fc.property(
    fc.nat(60),
    fc.integer({ min: 1, max: 1000 }),
    fc.bigInt(1n, 10n ** 18n),
    (offset, dayCount, total) => {
      const from = addDays('2026-11-01', offset);
      const pool = { ...POOL, from, until: addDays(from, dayCount), prepaidUsd: toUsd(total) };
      const term = periods.filter((period) => getActiveFraction(pool, period) > 0n);
      expect(sumMoney(term.map((period) => calculateStatedAmount(pool, period) ?? 0n))).toBe(total);
    },
  );
  fc.assert(property, options);
});

test('converted lines sum to their converted total', () => {
  const property = fc.property(
    fc.array(fc.bigInt(-(10n ** 15n), 10n ** 15n)),
    fc.bigInt(10n ** 8n, 10n ** 13n),
    (amounts, usdPerUnit) => {
      const rate = { currency: 'EUR', usdPerUnit: toUsd(usdPerUnit), ratePeriod: '2026-11' };
      expect([sumMoney(convertAmounts(amounts, rate))]).toEqual(convertAmounts([sumMoney(amounts)], rate));
    },
  );
  fc.assert(property, options);
});

test.each([
  [{ host: undefined, monthlyUsd: '1' }, /host, provider, model or service/],
  [{}, /monthlyUsd, prepaidUsd or billMatch/],
  [{ monthlyUsd: '1', prepaidUsd: '1' }, /not both/],
  [{ monthlyUsd: '1', until: POOL.from }, /must be after/],
  [{ prepaidUsd: '1' }, /requires until/],
  [{ monthlyUsd: '1', unusedPaidBy: 'operator' as const }, /requires capacityTokens/],
])('pool %o is rejected', (fields, message) => {
  expect(findPoolViolation({ ...POOL, ...fields })).toMatch(message);
});
