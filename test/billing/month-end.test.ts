import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { emitBudgetAlerts } from '../../src/billing/budgets/budget-service.js';
import { closePeriodNow } from '../../src/workers/requests.js';
import {
  createOperationCaller,
  getCurrentPeriod,
  getNoonUs,
  NOVEMBER,
  setUpLedgerPerTest,
} from '../support/billing.js';
import { createInflatedTrace, type TestLedger } from '../support/ledger.js';
import { buildChatSpan } from '../support/spans.js';

let ledger: TestLedger;
let call: ReturnType<typeof createOperationCaller>;
setUpLedgerPerTest((newLedger) => {
  ledger = newLedger;
  call = createOperationCaller(newLedger);
});
const period = NOVEMBER;
const importBill = (amount: string) =>
  call('importBills', { files: [{ name: 'bill.csv', text: `date,provider,amount\n2026-11,openai,${amount}` }] });

test('the checklist lists the remaining steps until all are done', async () => {
  const listRemainingSteps = async () =>
    (await call('getChecklist', { period })).steps.flatMap((step) => (step.done ? [] : step.summary));
  await ledger.configure('periods', { requireApproval: true });
  await ledger.post([...createInflatedTrace(), buildChatSpan({ trace: 2, model: 'in-house-7b' })]);
  await ledger.send([buildChatSpan({ trace: 3 }), buildChatSpan({ trace: 4, baseUs: getNoonUs('2026-12-01') })]);
  expect(await listRemainingSteps()).toEqual([
    'Traces waiting to be reconciled: 1',
    'Unpriced calls: 1',
    'Open claims, reviews and contests: 1, for $0.108',
    "Providers' bills: no bill from openai",
    'Statements: waiting for approval',
  ]);

  const prices = { input: '1', output: '1' };
  await call('putPrices', { rules: [{ kind: 'rate', provider: 'openai', model: 'in-house-7b', prices }] });
  await ledger.post();
  await ledger.decide('C1', { action: 'accept', as: 'retriever' });
  await importBill('1.1191');
  expect(await listRemainingSteps()).toContain("Providers' bills: a gap of $1.00 to openai");
  await call('settleBills', { period });
  expect(await call('getChecklist', { period })).toMatchObject({ state: 'ended', ready: true, needsApproval: true });
  await closePeriodNow(ledger.temporalContext, period, 'test');
  expect(await listRemainingSteps()).toEqual([]);
  expect(await call('getChecklist', { period: getCurrentPeriod() })).toMatchObject({ state: 'open', ready: false });
});

test('each budget threshold emits one event per period', async () => {
  const listAlerts = async () => {
    const events = ledger.db.selectFrom('events').select('data').where('type', '=', 'BudgetThresholdReached');
    return (await events.orderBy('id').execute()).map(({ data }) => `${data.period} ${data.threshold}`);
  };
  await ledger.post([buildChatSpan(), buildChatSpan({ trace: 9, principal: 'other', input: 900_000 })]);
  await call('setBudget', { principal: 'acme', usd: '0.014', thresholds: [100, 50, 75] });
  await ledger.db
    .updateTable('budgets')
    .set({ setAt: new Date('2026-11-01') })
    .execute();
  expect(await listAlerts()).toEqual([]);
  await ledger.post([buildChatSpan({ trace: 2 })]);
  expect(await listAlerts()).toEqual(['2026-11 50']);

  const december = [5, 6].map((trace) => buildChatSpan({ trace, baseUs: getNoonUs('2026-12-01') }));
  await ledger.post([buildChatSpan({ trace: 3 }), buildChatSpan({ trace: 4 }), ...december]);
  await ledger.db.deleteFrom('budgetAlerts').where('period', '=', '2026-12').execute();
  await Promise.all([emitBudgetAlerts(ledger.db), emitBudgetAlerts(ledger.db), emitBudgetAlerts(ledger.db)]);
  expect(await listAlerts()).toEqual(['2026-11 50', '2026-11 75', '2026-11 100', '2026-12 50', '2026-12 50']);
  expect((await call('listBudgets', { period })).items).toMatchObject([{ spentUsd: '0.014', percent: 100 }]);
  expect((await createOperationCaller(ledger, 'other')('listBudgets', { period })).items).toEqual([]);
  await expect(call('setBudget', { principal: 'amce', usd: '1' })).rejects.toThrow(/no principal named amce/);
  await expect(call('setBudget', { principal: 'acme', usd: '0' })).rejects.toThrow(/usd must be > 0, got 0/);
});

test('the SQL views return exact dollars and are read-only', async () => {
  await ledger.post(createInflatedTrace());
  await importBill('0.114500000001');
  await call('settleBills', { period });
  await closePeriodNow(ledger.temporalContext, period, 'test');
  const totals = {
    "sum(usd) from bi.charges where account = 'billed'": '0.007000000001',
    'sum(usd) from bi.usage': '0.1145',
    'sum(debit_usd) from bi.entries': '0.114500000001',
    'sum(credit_usd) from bi.trial_balance': '0.114500000001',
    'sum(due_usd) from bi.statements': '0.01',
    'sum(claim_usd) from bi.cases': '0.0975',
    'sum(usd) from bi.provider_costs': '0.114500000001',
  };
  for (const [query, usd] of Object.entries(totals)) {
    expect((await sql.raw(`select (select ${query})::text as usd`).execute(ledger.db)).rows, query).toEqual([{ usd }]);
  }
  const { rows } = await sql`
    select is_updatable, is_insertable_into, count(*) from information_schema.views
    where table_schema = 'bi' group by 1, 2`.execute(ledger.db);
  expect(rows).toEqual([{ isUpdatable: 'NO', isInsertableInto: 'NO', count: 8 }]);
});
