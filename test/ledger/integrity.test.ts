import { sql } from 'kysely';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { verifyAllInvariants } from '../../src/billing/verification-service.js';
import type { LedgerEntry } from '../../src/ledger/chain.js';
import { appendTransaction, type LockedLedger, withLedgerLock } from '../../src/ledger/ledger-service.js';
import { closePeriodNow } from '../../src/workers/requests.js';
import { createInflatedTrace, openLedger, type TestLedger } from '../support/ledger.js';

// The chain is window:1, case:C1 and close:2026-11.
let ledger: TestLedger;
beforeAll(async () => {
  ledger = await openLedger();
  await ledger.post(createInflatedTrace());
  await ledger.decide('C1', { action: 'accept', as: 'retriever' });
  await closePeriodNow(ledger.temporalContext, '2026-11', 'test');
  await ledger.worker.stop();
});
afterAll(async () => {
  await ledger.expectVerified();
  await ledger.close();
});

describe('Postgres rejects', () => {
  test.each([
    'update entries set amount = amount + 1',
    'delete from entries',
    'truncate entries',
    "update transactions set key = key || 'x'",
    'truncate transactions cascade',
    'delete from periods',
    "update case_steps set actor = 'someone'",
    'delete from adjustments',
    "update rates set contracted = '{}'",
  ])('%s', async (statement) => {
    await expect(sql.raw(statement).execute(ledger.db)).rejects.toThrow(/append-only/);
  });

  const createEntry = (period: string, account: LedgerEntry['account'], amount: bigint): LedgerEntry => ({
    period,
    usagePeriod: period,
    account,
    party: 'acme',
    amount,
  });
  const createBalancedEntries = (period: string) => [
    createEntry(period, 'billed', 1n),
    createEntry(period, 'provider', -1n),
  ];
  const rejectedWrites: [string, (lockedLedger: LockedLedger) => Promise<unknown>, RegExp][] = [
    [
      'a transaction that is one picodollar out of balance',
      (lockedLedger) =>
        appendTransaction(lockedLedger, 'x', '', [
          ...createBalancedEntries('2026-12'),
          createEntry('2026-12', 'held', 1n),
        ]),
      /balance/,
    ],
    [
      'a balance across periods',
      (lockedLedger) =>
        appendTransaction(lockedLedger, 'x', '', [
          createBalancedEntries('2026-12')[0],
          createBalancedEntries('2026-10')[1],
        ]),
      /balance/,
    ],
    [
      'entries in a closed period',
      (lockedLedger) => appendTransaction(lockedLedger, 'x', '', createBalancedEntries('2026-11')),
      /closed period/,
    ],
    [
      'a duplicate business key',
      (lockedLedger) => appendTransaction(lockedLedger, 'case:C1', '', createBalancedEntries('2026-12')),
      /duplicate key/,
    ],
    [
      'a fork of the chain',
      (lockedLedger) => appendTransaction({ ...lockedLedger, head: { seq: 3, hash: 'x' } }, 'x', '', []),
      /does not follow/,
    ],
    [
      'entries added to a posted transaction',
      ({ trx }) =>
        trx
          .insertInto('entries')
          .values(
            createBalancedEntries('2026-12').map((ledgerEntry, index) => ({
              ...ledgerEntry,
              seq: 1,
              position: 50 + index,
            })),
          )
          .execute(),
      /posted transaction/,
    ],
  ];
  test.each(rejectedWrites)('%s', async (_, write, message) => {
    await expect(withLedgerLock(ledger.db, write)).rejects.toThrow(message);
  });
});

describe('with the triggers disabled, verify reports', () => {
  test.each([
    [
      'an edited entry',
      "update entries set party = 'x' where seq = 2 and position = 1",
      /Transaction 2 \(case:C1\).* edited/,
    ],
    [
      'a deleted entry',
      'delete from entries where seq = 1 and position = 2',
      /deleted from transaction 1 \(window:1\)/,
    ],
    [
      'an added entry',
      "insert into entries values (2, 99, '2026-11', '2026-11', 'billed', 'x', 1)",
      /added to transaction 2 \(case:C1\)/,
    ],
    ['a deleted transaction', 'delete from transactions where seq = 2', /Transaction 2 has been deleted/],
    ['a truncated chain', 'delete from transactions where seq = 3', /ends at transaction 2/],
    ['a reopened period', 'delete from periods', /whether 2026-11 is closed/],
    [
      'an edited total',
      "update charge_totals set amount = amount + 1 where party = 'planner'",
      /billed planner: amount/,
    ],
    [
      'an edited rate',
      `update rates set contracted = contracted || '{"input":"1"}'`,
      /Call 0+2 of trace 0+1 does not cost/,
    ],
    ['a deleted trace', 'delete from traces', /planner .*calls is 0 in the calls and 1 in/],
    ['an unreadable record', "update traces set record = '['", /record of trace 0+1 cannot be read/],
    ['an edited case', 'update cases set claim = claim - 1', /Case C1 does not add up/],
    ['a changed payer', `update holds set payers = '[{"principal":"planner","amount":"1"}]'`, /billed planner claim/],
    ['a deleted statement', "delete from statements where principal = 'writer'", /Statement .*writer.* deleted/],
  ])('%s', async (_, statement, expectedViolation) => {
    const trx = await ledger.db.startTransaction().execute();
    try {
      await sql`set local session_replication_role = replica`.execute(trx);
      await sql.raw(statement).execute(trx);
      const { ok, checks } = await verifyAllInvariants(trx);
      expect([ok, checks.flatMap(({ faults }) => faults).join('\n')]).toEqual([
        false,
        expect.stringMatching(expectedViolation),
      ]);
    } finally {
      await trx.rollback().execute();
    }
  });
});
