import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseUsd } from '../../src/common/money.js';
import { createSubtractionFormatter, parseAmountInput } from '../../src/portal/amounts.js';

const formatSubtraction = (minuend: bigint, subtrahend: bigint) =>
  [minuend, subtrahend, minuend - subtrahend].map(createSubtractionFormatter(minuend, subtrahend));

test.each([
  ['12.5', '12.5'],
  [' $ 1,200.25 ', '1200.25'],
  ['.5', '0.5'],
  ['0.000000000001', '0.000000000001'],
  ['0,500', undefined],
  ['1,50', undefined],
  ['-1', undefined],
  ['1e3', undefined],
  ['', undefined],
])('%j is parsed as %s', (input, usd) => {
  expect(parseAmountInput(input)).toBe(usd && parseUsd(usd));
});

test('a printed subtraction is correct, and no non-zero amount is printed as zero', async () => {
  const amount = fc.integer({ min: 0, max: 16 }).chain((digits) => fc.bigInt(0n, 10n ** BigInt(digits)));
  await fc.assert(
    fc.property(amount, amount, (subtrahend, difference) => {
      const printed = formatSubtraction(subtrahend + difference, subtrahend).map((text) =>
        parseUsd(text.replace(/[$,]/g, '')),
      );
      const [printedMinuend, printedSubtrahend, printedDifference] = printed as [bigint, bigint, bigint];
      expect(printedMinuend - printedSubtrahend).toBe(printedDifference);
      expect([printedSubtrahend === 0n, printedDifference === 0n]).toEqual([subtrahend === 0n, difference === 0n]);
    }),
    { seed: 1, numRuns: 500 },
  );
});
