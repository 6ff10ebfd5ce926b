import { sql } from 'kysely';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { verifyAllInvariants } from '../../src/billing/verification-service.js';
import { closePeriodNow } from '../../src/workers/requests.js';
import { createOperationCaller, NOVEMBER } from '../support/billing.js';
import { createInflatedTrace, openLedger, type TestLedger } from '../support/ledger.js';

let ledger: TestLedger;
beforeAll(async () => {
  ledger = await openLedger();
  const call = createOperationCaller(ledger);
  await ledger.post(createInflatedTrace());
  await call('importBills', { files: [{ name: 'bill.csv', text: 'date,provider,amount\n2026-11,openai,1' }] });
  await call('settleBills', { period: NOVEMBER });
  await closePeriodNow(ledger.temporalContext, NOVEMBER, 'test');
  await ledger.expectVerified();
});
afterAll(() => ledger.close());

const createInsertSql = (period: string) =>
  `insert into statements values ('${period}', 'ghost', 'SL-X', null, 0, 0, '{}')`;
const CHANGED_MESSAGE = 'Statement SL-2026-11-001 (planner) has been changed since it was issued.';

test.each([
  ["update statements set document = replace(document, '0.007', '0.001') where principal = 'planner'", CHANGED_MESSAGE],
  ["update statements set due = 0 where principal = 'planner'", CHANGED_MESSAGE],
  ["delete from statements where principal = 'writer'", 'Statement SL-2026-11-003 (writer) has been deleted.'],
  [createInsertSql(NOVEMBER), 'A statement of ghost has been added to 2026-11 since it closed.'],
  ["update statement_lists set list = '[]'", 'The list of the statements of 2026-11 has been changed.'],
  [
    "update gap_postings set document = replace(document, 'operator', 'writer')",
    'The record of gap:2026-11:1 has been changed.',
  ],
  ['delete from gap_postings', 'The record of gap:2026-11:1 has been deleted.'],
])('Postgres rejects, and verify reports: %s', async (statement, violation) => {
  await expect(sql.raw(statement).execute(ledger.db)).rejects.toThrow(/append-only|closed period/);
  expect(await findViolationsAfter(statement)).toContain(violation);
});

test.each([
  [createInsertSql('2026-12'), 'Statements have been added to 2026-12, which was never closed.'],
  [
    "update charge_totals set amount = amount + 1 where item = 'gap'",
    "@operator's share of the openai gap of 2026-11, booked in 2026-11, differs by $0.000000000001 from what was settled.",
  ],
  [
    "update charge_totals set amount = 0 where party = 'planner'",
    'Statement SL-2026-11-001 (planner) is for $0.007, and the ledger bills $0.',
  ],
])('verify reports: %s', async (statement, violation) => {
  expect(await findViolationsAfter(statement)).toContain(violation);
});

/** Runs `statement` with triggers disabled, as a database owner can, verifies the ledger, and rolls back. */
async function findViolationsAfter(statement: string): Promise<string[]> {
  const trx = await ledger.db.startTransaction().execute();
  try {
    await sql`set local session_replication_role = replica`.execute(trx);
    await sql.raw(statement).execute(trx);
    return (await verifyAllInvariants(trx)).checks.flatMap((check) => check.faults);
  } finally {
    await trx.rollback().execute();
  }
}
