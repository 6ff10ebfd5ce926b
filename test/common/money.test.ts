import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import {
  apportionMoney,
  formatExactUsd,
  formatUsd,
  parseUsd,
  sumMoney,
  toCentsUsd,
  toUsd,
} from '../../src/common/money.js';

const amounts = fc.bigInt({ min: -(10n ** 26n), max: 10n ** 26n });

it.each([
  ['0', '$0.00', '0.00'],
  ['0.000000000001', '$0.000000000001', '0.00'],
  ['0.0012345', '$0.00123', '0.00'],
  ['-0.004', '-$0.004', '0.00'],
  ['0.005', '$0.005', '0.01'],
  ['-0.005', '-$0.005', '-0.01'],
  ['0.9996', '$1.00', '1.00'],
  ['1234567.894999', '$1,234,567.89', '1234567.89'],
])('shows %s as %s, and rounds it to %s', (usd, formatted, cents) => {
  expect([formatUsd(usd), toCentsUsd(parseUsd(usd))]).toEqual([formatted, cents]);
});

it('round-trips every amount, and formats only zero as zero', async () => {
  await fc.assert(
    fc.property(amounts, (amount) => {
      expect(parseUsd(toUsd(amount))).toBe(amount);
      expect(parseUsd(formatExactUsd(amount).replace(/[$,]/g, ''))).toBe(amount);
      expect(/[1-9]/.test(formatUsd(amount))).toBe(amount !== 0n);
    }),
    { seed: 1 },
  );
});

it('apportions to the last picodollar', async () => {
  const weights = fc.array(fc.bigInt({ min: 1n, max: 10n ** 15n }), { minLength: 1 });
  await fc.assert(
    fc.property(amounts, weights, (amount, shares) => sumMoney(apportionMoney(amount, shares)) === amount),
    { seed: 1 },
  );
});
