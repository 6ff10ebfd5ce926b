import { expect, test } from 'vitest';
import { acceptStatement, findStatement, listStatements } from '../../src/billing/statements/statement-service.js';
import { upsertRules } from '../../src/reconciliation/rule-change-service.js';
import { pruneTraces } from '../../src/traces/retention-service.js';
import { closePeriodNow } from '../../src/workers/requests.js';
import { createOperationCaller, getCurrentPeriod, NOVEMBER, setUpLedgerPerTest, sumUsd } from '../support/billing.js';
import { createInflatedTrace, type TestLedger } from '../support/ledger.js';
import { buildChatSpan } from '../support/spans.js';

let ledger: TestLedger;
setUpLedgerPerTest((newLedger) => {
  ledger = newLedger;
});
const getStatement = (principal: string, period = NOVEMBER) => findStatement(ledger.db, period, principal);
const closeNovember = () => closePeriodNow(ledger.temporalContext, NOVEMBER, 'test');

test('held amounts and unpriced calls are excluded from the total', async () => {
  await ledger.post([...createInflatedTrace(), buildChatSpan({ trace: 2, principal: 'writer', model: 'in-house-7b' })]);
  expect(await getStatement('writer')).toMatchObject({
    status: 'draft',
    totalUsd: '0',
    dueUsd: null,
    outside: { heldUsd: '0.1075', claimedUsd: '0', unpricedCalls: 1, unpriced: [{ model: 'in-house-7b' }] },
  });
  expect((await getStatement('retriever')).outside).toMatchObject({ heldUsd: '0', claimedUsd: '0.0975' });
  expect((await getStatement('planner')).outside.cases).toEqual([]);
});

test("a settled claim appears on both statements without the counterparty's service name", async () => {
  await ledger.post(createInflatedTrace());
  await ledger.decide('C1', { action: 'accept', as: 'retriever' });
  expect((await getStatement('writer')).byItem).toEqual([
    { name: 'Calls settled in case C1', usd: '0.1075' },
    { name: 'Recovered from retriever in case C1', usd: '-0.0975' },
  ]);
  const retrieverStatement = await getStatement('retriever');
  expect(retrieverStatement.lines).toMatchObject([
    { item: 'claim', counterparty: 'writer', service: null, usd: '0.0975' },
  ]);
  expect(JSON.stringify(retrieverStatement)).not.toContain('writer-agent');
});

test('an issued statement never changes: a late span, a ruling and a discount are corrections', async () => {
  await ledger.post(createInflatedTrace());
  await ledger.decide('C1', { action: 'dispute', as: 'retriever' });
  await closeNovember();
  const serializeStatements = async () =>
    JSON.stringify(await Promise.all(['planner', 'retriever', 'writer'].map((principal) => getStatement(principal))));
  const issued = await serializeStatements();
  expect(await getStatement('planner')).toMatchObject({
    status: 'issued',
    number: 'SL-2026-11-001',
    totalUsd: '0.007',
    roundingUsd: '0.003',
    dueUsd: '0.01',
  });

  await ledger.post([
    buildChatSpan({ id: 5, parent: 1, principal: 'planner' }),
    buildChatSpan({ trace: 2, principal: 'newcomer' }),
  ]);
  await ledger.decide('C1', { action: 'rule', as: '@operator', amount: 50_000_000_000n });
  await upsertRules(ledger.db, 'price', [{ kind: 'discount', provider: 'openai', percent: '50' }], 'test');
  await ledger.post();
  await acceptStatement(ledger.db, NOVEMBER, 'planner', 'test');
  expect(await serializeStatements()).toBe(issued);
  expect(await getStatement('newcomer')).toMatchObject({ status: 'issued', number: null, totalUsd: '0' });
  expect((await getStatement('retriever', getCurrentPeriod())).lines).toMatchObject([
    { corrects: NOVEMBER, caseId: 'C1' },
  ]);
  const { billedUsd } = await ledger.report();
  for (const [principal, usd] of Object.entries(billedUsd)) {
    const totals = [await getStatement(principal), await getStatement(principal, getCurrentPeriod())].map(
      (statement) => statement.totalUsd,
    );
    expect(sumUsd(totals)).toBe(usd);
  }
});

test("the operator's rounding makes the amounts due sum to the ledger total", async () => {
  await ledger.post(
    ['a', 'b', 'c', '__proto__'].map((principal, trace) => buildChatSpan({ trace: trace + 1, principal })),
  );
  await closeNovember();
  const statements = await listStatements(ledger.db, NOVEMBER);
  expect(statements.map(({ principal, dueUsd }) => `${principal} ${dueUsd}`)).toEqual([
    '__proto__ 0.00',
    'a 0.00',
    'b 0.00',
    'c 0.00',
    '@operator 0.01',
  ]);
  const events = await ledger.db.selectFrom('events').selectAll().where('type', '=', 'StatementIssued').execute();
  expect(events).toHaveLength(5);
});

test('only an issued statement can be accepted, and the first acceptance is kept', async () => {
  await ledger.post([buildChatSpan()]);
  await expect(acceptStatement(ledger.db, NOVEMBER, 'acme', 'first')).rejects.toThrow(/is a draft/);
  await closeNovember();
  await acceptStatement(ledger.db, NOVEMBER, 'acme', 'first');
  expect(await acceptStatement(ledger.db, NOVEMBER, 'acme', 'second')).toMatchObject({ acceptedBy: 'first' });
  await expect(getStatement('amce')).rejects.toThrow('There is no principal named amce.');
});

test('a line lists its call as it was billed, after repricing and pruning', async () => {
  await ledger.post([buildChatSpan()]);
  await closeNovember();
  await upsertRules(ledger.db, 'price', [{ kind: 'discount', provider: 'openai', percent: '10' }], 'test');
  await ledger.post();
  expect(await pruneTraces(ledger.db, '2026-12-01')).toBe(1);
  const describeCalls = async (period: string) => {
    const { items, rates } = await createOperationCaller(ledger)('listStatementCalls', { period, principal: 'acme' });
    const getInputPrice = (id: string) => rates.find((rate) => rate.id === id)?.prices[0]?.priceUsd;
    return items.map(({ usd, callUsd, rateId }) => `${usd} of ${callUsd} at ${getInputPrice(rateId)}`).sort();
  };
  expect(await describeCalls(NOVEMBER)).toEqual(['0.0035 of 0.0035 at 2.5']);
  expect(await describeCalls(getCurrentPeriod())).toEqual(['-0.0035 of 0.0035 at 2.5', '0.00315 of 0.00315 at 2.25']);
});

test('a call that a more complete copy of its span moves to another day explains both lines', async () => {
  await ledger.post([buildChatSpan({ output: null })]);
  await closeNovember();
  await ledger.post([buildChatSpan({ baseUs: Date.parse('2026-11-20') * 1000 })]);
  const call = createOperationCaller(ledger);
  for (const [period, amounts] of [
    [NOVEMBER, ['0.0025']],
    [getCurrentPeriod(), ['-0.0025', '0.0035']],
  ] as const) {
    const { lines } = await getStatement('acme', period);
    const pages = await Promise.all(
      lines.map(({ id }) => call('listStatementCalls', { period, principal: 'acme', line: id })),
    );
    expect(pages.map(({ items }) => sumUsd(items.map(({ usd }) => usd)))).toEqual(amounts);
  }
});
