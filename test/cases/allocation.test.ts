import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { createAllocator } from '../../src/cases/allocation.js';
import { sumMoney } from '../../src/common/money.js';
import { getHoldShares } from '../../src/ledger/shares.js';

const amount = fc.oneof(fc.bigInt(1n, 5n), fc.bigInt(1n, 10n ** 20n));
const hold = fc
  .tuple(amount, fc.bigInt(0n, 100n))
  .map(([held, percent]) => ({ emitter: 'emitter', held, claim: (held * percent) / 100n }));

test('for any split and page size, each payer is allocated exactly its amount, and no amount is negative', async () => {
  const arbitraries = [
    fc.array(hold, { minLength: 1 }),
    fc.array(fc.bigInt(0n, 100n), { maxLength: 4 }),
    fc.integer({ min: 1, max: 5 }),
  ];
  await fc.assert(
    fc.property(...arbitraries, (holds, percents, pageSize) => {
      const caseTotals = {
        emitter: 'emitter',
        held: sumMoney(holds.map((callHold) => callHold.held)),
        claim: sumMoney(holds.map((callHold) => callHold.claim)),
      };
      let remaining = caseTotals.held;
      const payers = [...percents, 100n].map((percent, index) => {
        const part = (remaining * percent) / 100n;
        remaining -= part;
        return { principal: index < percents.length ? `payer-${index}` : 'emitter', amount: part };
      });
      const allocate = createAllocator(
        caseTotals,
        payers.filter((payer) => payer.amount > 0n),
      );
      const allocations = holds.flatMap((_, index) =>
        index % pageSize ? [] : allocate(holds.slice(index, index + pageSize)),
      );

      expect(allocations.map((parts) => sumMoney(parts.map((part) => part.amount)))).toEqual(
        holds.map(({ held }) => held),
      );
      const shares = holds.flatMap((callHold, index) => getHoldShares({ ...callHold, payers: allocations[index] }));
      for (const { principal, amount: owed } of payers) {
        expect(sumMoney(shares.filter(({ party }) => party === principal).map((share) => share.amount))).toBe(owed);
      }
    }),
    { seed: 20_261_103, numRuns: 500 },
  );
});
