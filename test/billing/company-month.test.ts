import { expect, test } from 'vitest';
import { resumePeriodCloses } from '../../src/activities/workflow-recovery.js';
import { parseUsd } from '../../src/common/money.js';
import { BatchBuilder } from '../../src/formats/batch.js';
import { importBatches } from '../../src/ingest/import-service.js';
import { insertPeriodApproval } from '../../src/ledger/period-calendar-repository.js';
import { closePeriodNow } from '../../src/workers/requests.js';
import {
  createOperationCaller,
  getCurrentPeriod,
  getNoonUs,
  NOVEMBER,
  parseCsvRows,
  setUpLedgerPerTest,
  sumUsd,
} from '../support/billing.js';
import { expectValidFocusRows } from '../support/focus.js';
import { createInflatedTrace, type TestLedger } from '../support/ledger.js';
import { waitUntil } from '../support/ledger-test.js';
import { buildChatSpan, type ChatOptions } from '../support/spans.js';

let ledger: TestLedger;
let call: ReturnType<typeof createOperationCaller>;
setUpLedgerPerTest((newLedger) => {
  ledger = newLedger;
  call = createOperationCaller(newLedger);
});

const period = NOVEMBER;
const closePeriod = (closing = period) => closePeriodNow(ledger.temporalContext, closing, 'test');
const importBill = (...rows: string[]) =>
  call('importBills', {
    files: [{ name: 'bill.csv', text: ['date,provider,model,description,currency,amount', ...rows].join('\n') }],
  });
const getTotals = async (statementPeriod = period) =>
  Object.fromEntries(
    (await call('listStatements', { period: statementPeriod })).items.map((row) => [row.principal, row.totalUsd]),
  );
const getStep = async (name: string, stepPeriod: string) =>
  (await call('getChecklist', { period: stepPeriod })).steps.find(({ step }) => step === name);

let traceCount = 100;
/** By default it costs $1 at list prices. */
const buildCall = (principal: string, { host, ...options }: ChatOptions & { host?: string } = {}) =>
  buildChatSpan({
    trace: traceCount++,
    principal,
    input: 400_000,
    output: 0,
    attributes: { 'server.address': host },
    ...options,
  });

test('a month with pools, a partner, a euro bill and a merger sums to its invoices', async () => {
  const ptu = { provider: 'azure.ai.openai', host: 'ptu.openai.azure.com' };
  const gpus = { model: 'house-7b', host: 'gpus.internal' };
  await call('putPool', { name: 'ptu', host: ptu.host, from: '2026-11-01', billMatch: 'Provisioned' });
  await call('putPool', {
    ...{
      name: 'gpus',
      host: 'https://gpus.internal:8000/v1',
      from: '2026-11-01',
      until: '2027-11-01',
      prepaidUsd: '1200',
    },
    ...{ capacityTokens: 2_000_000, unusedPaidBy: 'operator' },
  });
  await ledger.post([
    ...createInflatedTrace(),
    ...['search', 'serach', 'support', 'partner'].map((principal) => buildCall(principal)),
    buildCall('search', ptu),
    buildCall('support', { ...ptu, input: 1_200_000 }),
    buildCall('search', gpus),
    buildCall('partner', gpus),
  ]);
  await call('createPrincipal', { principal: 'idle' });
  await call('updatePrincipal', { principal: 'partner', paysProvider: true });
  await call('mergePrincipal', { principal: 'serach', target: 'search' });
  await call('renamePrincipal', { principal: 'support', target: 'care' });
  for (const principal of ['search', 'care'])
    await call('assignDepartment', { principal, department: 'Product', from: '2026-11-01' });
  await call('setExchangeRate', { period, currency: 'EUR', usdPerUnit: '1.25' });
  await ledger.configure('periods', { reportingCurrency: 'EUR' });
  expect((await getStep('tie-out', period))?.summary).toContain('no bill line for pool ptu');

  // OpenAI charges 10% more than the $3.1145 of calls on the company's account.
  await importBill('2026-11,openai,gpt-4o,,USD,3.42595', '2026-11,azure,,Provisioned Managed Unit,EUR,160');
  await call('settleBills', { period, provider: 'openai', rule: 'spend' });
  expect(await call('settleBills', { period })).toMatchObject({
    providerRules: { azure: 'operator', openai: 'spend' },
    shares: [],
  });
  expect((await call('listPools', { period })).items).toMatchObject([
    { pool: { name: 'gpus' }, month: { usd: '100', utilisationPercent: 40, listValueUsd: null } },
    { pool: { name: 'ptu' }, month: { usd: '200', billedBy: 'azure', listValueUsd: '4' } },
  ]);

  const expected = {
    search: '72.2',
    care: '151.1',
    partner: '20',
    planner: '0.0077',
    retriever: '0',
    writer: '0.01075',
    '@operator': '60',
  };
  const exportJournal = async () => parseCsvRows(await call('exportJournal', { period, by: 'department' }));
  const pickAmounts = (rows: Record<string, string>[]) =>
    rows.map((row) => [row.account, row.party || row.department, row.debit, row.credit]);
  expect(await getTotals()).toEqual(expected);
  await call('setBudget', { principal: 'care', usd: '200' });
  await call('setBudget', { principal: '*', where: ['department=Product'], usd: '10' });
  expect(
    (await call('listBudgets', { period })).items
      .map((budget) => [budget.principal, budget.spentUsd, budget.converted?.spent])
      .sort(),
  ).toEqual([
    ['*', '7', '5.60'],
    ['care', '151.1', '120.88'],
  ]);
  const draftJournal = await exportJournal();
  await closePeriod();
  expect(await getTotals()).toEqual(expected);

  const { held } = (await ledger.report()).usd;
  const [invoices, amortised] = [['3.42595', '200'], '100'];
  expect(sumUsd([...Object.values(expected), held])).toBe(sumUsd([...invoices, amortised]));
  const { accounts } = await call('getTrialBalance', { period });
  expect(accounts.filter(({ account }) => account === 'provider' || account === 'prepaid')).toMatchObject([
    { account: 'prepaid', party: 'pool:gpus', debitUsd: '1100' },
    { party: 'azure', creditUsd: '200' },
    { party: 'openai', creditUsd: '3.42595' },
    { party: 'pool:gpus', creditUsd: '1200' },
  ]);

  const statement = await call('getStatement', { period, principal: 'search' });
  expect(statement.converted).toMatchObject({ currency: 'EUR', total: '57.76', due: '57.76' });
  expect(sumUsd(Object.values(statement.converted?.lines ?? {}))).toBe('57.76');
  const { items, gapShares, otherCharges } = await call('listStatementCalls', { period, principal: 'search' });
  expect(sumUsd([...items, ...gapShares, ...otherCharges].map(({ usd }) => usd))).toBe('72.2');
  expectValidFocusRows(await parseCsvRows(await call('exportFocus', { period })));

  await call('setExchangeRate', { period, currency: 'EUR', usdPerUnit: '1.3' });
  expect(await call('getStatement', { period, principal: 'search', currency: 'EUR' })).toEqual(statement);
  const journal = await exportJournal();
  expect(pickAmounts(journal)).toEqual(pickAmounts(draftJournal));
  expect(pickAmounts(journal)).toContainEqual(['billed', 'Product', '178.64', '']);
  expect(sumUsd(journal.map((row) => row.debit || '0'))).toBe(sumUsd(journal.map((row) => row.credit || '0')));
  // The corrected rate adds $8 to the pool.
  expect(await getTotals(getCurrentPeriod())).toMatchObject({ search: '2', care: '6' });
  await expect(call('assignDepartment', { principal: 'care', department: 'Ops', from: '2026-11-20' })).rejects.toThrow(
    /2026-12-01/,
  );
  const callAsSupport = createOperationCaller(ledger, 'support');
  expect(await callAsSupport('getStatement', { period, principal: 'care' })).toMatchObject({ totalUsd: '151.1' });
  await expect(callAsSupport('getStatement', { period, principal: 'search' })).rejects.toMatchObject({
    code: 'forbidden',
  });
  await expect(callAsSupport('listPools', {})).rejects.toMatchObject({ code: 'forbidden' });
});

test('after the close, gap shares follow a decision, and a discount is not credited twice', async () => {
  await ledger.post(createInflatedTrace());
  await importBill('2026-11,openai,gpt-4o,,USD,0.0916');
  await call('settleBills', { period, rule: 'spend' });
  await closePeriod();

  await call('putPrices', { rules: [{ kind: 'discount', provider: 'openai', percent: '20' }] });
  await ledger.post();
  expect(await getTotals(getCurrentPeriod())).toMatchObject({ planner: '0' });
  expect(await getStep('tie-out', getCurrentPeriod())).toMatchObject({
    done: false,
    next: `bills compare --period ${period}`,
  });

  await importBill('2026-11,openai,gpt-4o,,USD,0.229');
  await ledger.decide('C1', { action: 'accept', as: 'retriever' });
  const [issued, corrections] = [await getTotals(), await getTotals(getCurrentPeriod())];
  const totals = ['planner', 'retriever', 'writer'].map((name) =>
    sumUsd([issued[name] ?? '', corrections[name] ?? '']),
  );
  expect(totals).toEqual(['0.014', '0.195', '0.02']);
});

test('a principal that pays its provider is credited a settled claim, and nothing while it is held', async () => {
  await ledger.post(createInflatedTrace());
  await call('updatePrincipal', { principal: 'writer', paysProvider: true });
  expect(await getTotals()).toMatchObject({ writer: '0' });
  await ledger.decide('C1', { action: 'accept', as: 'retriever' });
  await closePeriod();
  expect(await getTotals()).toMatchObject({ writer: '-0.0975', retriever: '0.0975' });
  expect(parseUsd((await call('getTrialBalance', {})).accounts.at(-1)?.creditUsd ?? '')).toBe(parseUsd('0.007'));
});

test('an approval is stored with its actor, and closes a month that no workflow was waiting for', async () => {
  await ledger.configure('periods', { requireApproval: true });
  await ledger.post([buildChatSpan()]);
  const getStatus = async (statusPeriod: string) =>
    (await call('listPeriods', {})).items.find((item) => item.period === statusPeriod);
  expect(await call('approvePeriod', { period })).toMatchObject({ approvedBy: 'operator' });
  await waitUntil(async () => expect(await getStatus(period)).toMatchObject({ closedBy: 'schedule, with approval' }));

  // An approval whose workflow was lost.
  await insertPeriodApproval(ledger.db, '2026-10', 'finance');
  expect((await getStep('approval', '2026-10'))?.summary).toMatch(/approved on .* by finance/);
  await resumePeriodCloses(ledger.temporalContext);
  await waitUntil(async () =>
    expect(await getStatus('2026-10')).toMatchObject({ status: 'closed', approvedBy: 'finance' }),
  );
});

test('a set-aside span counts only against its own month, until it is dismissed', async () => {
  const builder = new BatchBuilder();
  builder.addSpan({ ...buildChatSpan({ baseUs: getNoonUs('2026-10-05') }), spanId: '' });
  await importBatches(ledger.db, [builder.batch]);
  expect(await getStep('set-aside', '2026-10')).toMatchObject({ done: false, count: 1 });
  expect(await getStep('set-aside', period)).toMatchObject({ done: true });

  expect(await call('dismissSetAside', { period: '2026-10', reason: 'A load test' })).toEqual({ spans: 1 });
  expect(await getStep('set-aside', '2026-10')).toMatchObject({ done: true });
  expect((await call('listSetAside', { period: '2026-10' })).items).toMatchObject([
    { dismissal: { actor: 'operator', reason: 'A load test' } },
  ]);
});
