import { sql } from 'kysely';
import { expect, test, vi } from 'vitest';
import { wakeCase } from '../../src/activities/temporal-context.js';
import { findCase } from '../../src/cases/case-repository.js';
import type { Db } from '../../src/database/connection.js';
import { upsertRules } from '../../src/reconciliation/rule-change-service.js';
import { getCaseWorkflowId } from '../../src/workflows/names.js';
import { openLedger, type TestLedger } from './ledger.js';

export const waitUntil = <T>(assertion: () => Promise<T>) => vi.waitFor(assertion, { timeout: 60_000, interval: 25 });

export const listCaseSteps = async (db: Db, caseId: string) =>
  (await db.selectFrom('caseSteps').select('step').where('caseId', '=', caseId).orderBy('id').execute()).map(
    ({ step }) => step,
  );

export const listEventTypes = async (db: Db) =>
  (await db.selectFrom('events').select('type').orderBy('id').execute()).map(({ type }) => type);

export const setDiscount = (db: Db, percent: number) =>
  upsertRules(db, 'price', [{ kind: 'discount', provider: 'openai', percent: `${percent}` }], 'test');

export const getCaseWorkflow = ({ temporalContext }: TestLedger, caseId: string) =>
  temporalContext.client.workflow.getHandle(getCaseWorkflowId(temporalContext.taskQueue, caseId));

/** Moves a case's deadline to `delayMs` from now, and its opening time to 30 days ago. */
export async function moveDeadline({ db, temporalContext }: TestLedger, caseId: string, delayMs: number) {
  await sql`
    update cases set deadline = now() + make_interval(secs => ${delayMs / 1000}), opened_at = now() - interval '30 days'
    where id = ${caseId}`.execute(db);
  await wakeCase(temporalContext, await findCase(db, caseId));
}

/** Resolves once at least `sessionCount` sessions of this database are waiting for a lock. */
export const waitUntilBlocked = (db: Db, sessionCount = 1) =>
  waitUntil(async () => {
    const { rows } = await sql`
      select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`.execute(db);
    expect(rows.length).toBeGreaterThanOrEqual(sessionCount);
  });

/** A test with a new ledger, which must pass verification at its end. */
export const ledgerTest = test.extend<{ ledger: TestLedger }>({
  // biome-ignore lint/correctness/noEmptyPattern: Vitest reads a fixture's needs from this pattern
  ledger: async ({}, use) => {
    const ledger = await openLedger();
    try {
      await use(ledger);
      await ledger.expectVerified();
    } finally {
      await ledger.close();
    }
  },
});
