import { parse } from 'csv-parse/sync';
import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { createCsvTable, toNumericCell } from '../../src/billing/exports/csv-table.js';
import { streamFromSnapshot } from '../../src/billing/exports/spool-service.js';
import { closePeriodNow } from '../../src/workers/requests.js';
import {
  createOperationCaller,
  getCurrentPeriod,
  NOVEMBER,
  parseCsvRows,
  readText,
  setUpLedgerPerTest,
  sumUsd,
} from '../support/billing.js';
import { expectValidFocusRows } from '../support/focus.js';
import { createInflatedTrace, type TestLedger } from '../support/ledger.js';
import { buildChatSpan, buildSpan } from '../support/spans.js';

let ledger: TestLedger;
let call: ReturnType<typeof createOperationCaller>;
setUpLedgerPerTest((newLedger) => {
  ledger = newLedger;
  call = createOperationCaller(newLedger);
});
const period = NOVEMBER;
const EXPORTS = ['exportFocus', 'exportJournal', 'exportCalls'] as const;
const pickColumns = (rows: Record<string, string>[], ...names: string[]) =>
  rows.map((row) => names.map((name) => row[name] || '-').join(' '));

test('held money has no invoice, and is reversed by a correction when its case settles', async () => {
  await ledger.post(createInflatedTrace());
  await closePeriodNow(ledger.temporalContext, period, 'test');
  await ledger.decide('C1', { action: 'accept', as: 'retriever' });
  const november = await parseCsvRows(await call('exportFocus', { period }));
  expect(
    pickColumns(november, 'BillingAccountId', 'InvoiceId', 'ChargeCategory', 'PricingQuantity', 'BilledCost'),
  ).toEqual([
    'planner SL-2026-11-001 Usage 800 0.002',
    'planner SL-2026-11-001 Usage 500 0.005',
    '(held) - Usage 41000 0.1025',
    '(held) - Usage 500 0.005',
    'planner SL-2026-11-001 Adjustment - 0.003',
    '(rounding) - Adjustment - -0.003',
  ]);
  expect(sumUsd(november.map((row) => row.BilledCost ?? ''))).toBe((await ledger.report()).usd.total);
  const correctionRows = await parseCsvRows(await call('exportFocus', { period: getCurrentPeriod() }));
  expect(pickColumns(correctionRows, 'BillingAccountId', 'ChargeClass', 'ChargePeriodStart', 'BilledCost')).toEqual([
    'retriever Correction 2026-11-03T00:00:00Z 0.0975',
    'writer Correction 2026-11-03T00:00:00Z 0.01',
    '(held) Correction 2026-11-03T00:00:00Z -0.1075',
  ]);
  expectValidFocusRows([...november, ...correctionRows]);
});

test("the FOCUS export is rejected as a provider's bill", async () => {
  await ledger.post(createInflatedTrace());
  const files = [{ name: 'focus.csv', text: await readText((await call('exportFocus', { period })).body) }];
  await expect(call('importBills', { files })).rejects.toThrow(/^focus\.csv, line 2: this is Spanledger's own export/);
});

test("a gateway's excess is quarantined separately from the client's tokens", async () => {
  const reported = { responseId: 'chatcmpl-0123456789abcdef' };
  await ledger.post([
    buildChatSpan({ id: 1, principal: 'client', to: 9000, ...reported }),
    buildSpan({ id: 2, parent: 1, principal: 'gateway', to: 8000 }),
    buildChatSpan({ id: 3, parent: 2, principal: 'gateway', input: 1400, ...reported }),
  ]);
  const rows = await parseCsvRows(await call('exportFocus', { period }));
  expectValidFocusRows(rows);
  expect(sumUsd(rows.map((row) => row.BilledCost ?? ''))).toBe('0.0045');
  expect(pickColumns(rows, 'BillingAccountId', 'PricingQuantity', 'BilledCost').at(-1)).toBe('(quarantined) - 0.001');
});

test('the journal debits the amount due to the cost centre recorded at the close', async () => {
  await ledger.post([buildChatSpan({ principal: 'search', input: 1_000_000, output: 555 })]);
  await call('updatePrincipal', { principal: 'search', costCentre: '4100' });
  await closePeriodNow(ledger.temporalContext, period, 'test');
  await call('updatePrincipal', { principal: 'search', costCentre: '4200' });
  const rows = await parseCsvRows(await call('exportJournal', { period }));
  expect(pickColumns(rows, 'date', 'account', 'party', 'cost_centre', 'debit', 'credit', 'exact_usd')).toEqual([
    '2026-11-30 billed search 4100 2.51 - 2.50555',
    '2026-11-30 provider openai - - 2.51 -2.50555',
  ]);
});

test('a principal sees no data of other principals except the calls that it pays for', async () => {
  await ledger.post([...createInflatedTrace(), buildChatSpan({ trace: 2, principal: 'writer', input: 77_777 })]);
  await ledger.decide('C1', { action: 'accept', as: 'retriever' });
  const callAsRetriever = createOperationCaller(ledger, 'retriever');
  const calls = await callAsRetriever('listStatementCalls', { period, principal: 'retriever' });
  expect(calls.items).toMatchObject([{ usd: '0.0975', suppliedTokens: 39_000, tokens: null, callUsd: null }]);
  const texts = await Promise.all(
    EXPORTS.map(async (name) => readText((await callAsRetriever(name, { period })).body)),
  );
  for (const text of [...texts, JSON.stringify(calls.items)]) {
    expect(text).not.toMatch(/planner|writer-agent|41000|77777|0\.1075|AllocatedRatio/);
  }
  expect(
    (await callAsRetriever('listStatementCalls', { period, principal: 'retriever', service: 'writer-agent' })).items,
  ).toEqual([]);
  for (const name of [...EXPORTS, 'getStatement', 'listStatementCalls', 'acceptStatement'] as const) {
    await expect(callAsRetriever(name, { period, principal: 'writer' })).rejects.toMatchObject({ code: 'forbidden' });
  }
});

test('names are escaped in CSV and HTML, and negative numbers are not', async () => {
  const principal = '=HYPERLINK("http://x","<b>y</b>")';
  await ledger.post([buildChatSpan({ principal, resource: { 'service.name': '+<script>;-1' } })]);
  const files = await Promise.all(EXPORTS.map((name) => call(name, { period })));
  for (const { body } of [...files, await call('downloadStatement', { period, principal, format: 'csv' })]) {
    const cells = (parse(await readText(body)) as string[][]).flat();
    expect(cells).toContain(`'${principal}`);
    expect(cells.filter((cell) => /(^|;)[=+@-]/.test(cell) && !/^-[\d.]+$/.test(cell))).toEqual([]);
  }
  const page = await readText((await call('downloadStatement', { period, principal, format: 'html' })).body);
  expect(page).not.toMatch(/<script|<b>/);
  expect(page).toContain('+&#60;script&#62;');
  expect(createCsvTable(['a', 'b', 'c']).formatRows([{ a: '-1', b: toNumericCell('-1'), c: ' @x' }])).toBe(
    "'-1,-1,' @x\r\n",
  );
});

test('a stalled download holds no connection, and a failed download throws instead of ending', async () => {
  const stalled = Array.from({ length: 15 }, () =>
    streamFromSnapshot(ledger.db, async function* () {
      yield* ['é', 'b'];
    }),
  );
  for (const download of stalled) expect((await download.next()).value).toBe('é');
  expect(await Promise.all(stalled.map(readText))).toEqual(stalled.map(() => 'b'));

  const failing = streamFromSnapshot(ledger.db, async function* (db) {
    yield 'header';
    await sql`select 1 / 0`.execute(db);
  });
  await expect(readText(failing)).rejects.toThrow('division by zero');
});
