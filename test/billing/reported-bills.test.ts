import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parseBills } from '../../src/billing/bills/bill-parser.js';
import { findBillWarnings } from '../../src/billing/bills/bill-warnings.js';
import { parseUsd, sumMoney, toUsd } from '../../src/common/money.js';
import { decodeUtf8 } from '../../src/common/utf8.js';
import { decodeOtlp } from '../../src/formats/otlp.js';
import { closePeriodNow } from '../../src/workers/requests.js';
import { createOperationCaller, getCurrentPeriod, setUpLedgerPerTest } from '../support/billing.js';
import type { TestLedger } from '../support/ledger.js';
import { createTestPriceBook } from '../support/prices.js';

const readFixture = (name: string) => ({ name, text: readFileSync(`test/fixtures/reported-bills/${name}`, 'utf8') });

describe('parsing', () => {
  const priceBook = createTestPriceBook();
  const parseFixtures = (...names: string[]) => parseBills(names.map(readFixture), priceBook);
  const parseLines = (name: string) => parseFixtures(name).reports.flatMap((report) => report.lines);

  test("Azure's meters have a model, tier and token type", () => {
    expect(
      parseLines('azure-meters.csv')
        .map(({ model, tier, bucket }) => `${model} ${tier} ${bucket}`)
        .sort(),
    ).toEqual([
      'gpt-4o standard input',
      'gpt-4o-2024-05-13 standard input',
      'gpt-5.4-nano standard input',
      'gpt-5.6-terra priority input',
      'gpt-5.6-terra standard cacheRead',
      'gpt-5.6-terra standard cacheWrite5m',
      'gpt-5.6-terra standard input',
      'gpt-5.6-terra standard output',
      'gpt-6.1-sol standard input',
    ]);
  });

  test("Bedrock's usage types have a model", () => {
    const lines = parseLines('bedrock-meters.csv').sort((a, b) => Number((a.amount ?? 0n) - (b.amount ?? 0n)));
    expect(lines.map(({ model, bucket }) => `${model} ${bucket}`)).toEqual([
      'amazon.nova-pro-v1:0 input',
      'amazon.nova-pro-v1:0 cacheRead',
      'regional.amazon.nova-2-lite-v1:0 input',
      'meta.llama3-3-70b-instruct-v1:0 input',
      'global.anthropic.claude-sonnet-4-20250514-v1:0 input',
      'qwen.qwen3-32b-v1:0 input',
    ]);
  });

  test.each([
    ['anthropic-unbucketed.json', /daily buckets/],
    ['anthropic-rbac.json', /rbac_group_id.*overlap/],
  ])('%s is rejected with its cause', (name, message) => {
    expect(() => parseFixtures(name)).toThrow(message);
  });

  test('Anthropic rows that differ only in their tags are summed', () => {
    expect(toUsd(sumMoney(parseLines('anthropic-tags.json').map((line) => line.amount ?? 0n)))).toBe('150');
  });

  test('an OpenAI export with no usage is an empty report', () => {
    expect(parseFixtures('openai-no-usage.csv')).toEqual({
      reports: [],
      notes: [expect.stringContaining('empty report')],
    });
    expect(parseFixtures('openai-no-usage.csv', 'openai-costs-new-fields.json').reports).toHaveLength(1);
  });

  test("OpenAI's quantity unit and list amount are read", () => {
    expect(parseLines('openai-costs-new-fields.json')).toMatchObject([
      { model: 'gpt-4o', bucket: 'input', quantity: 1_000_000n, amount: parseUsd('2'), listAmount: parseUsd('2.5') },
    ]);
  });

  test('12-hour cache writes are kept apart', () => {
    const quantities = Object.fromEntries(
      parseLines('openai-usage-12h.json').map((line) => [line.bucket, line.quantity]),
    );
    expect(quantities).toEqual({ input: 1000n, cacheWrite5m: 500n, cacheWrite12h: 1500n });
  });

  test('a file that is not UTF-8 is rejected', () => {
    expect(() => decodeUtf8('bill.csv', Buffer.from('café,cafè', 'latin1'))).toThrow(/bill.csv is not UTF-8/);
    expect(decodeUtf8('bill.csv', Buffer.from('\uFEFFcafé'))).toBe('café');
  });

  test.each([
    ['opneai', null, 1],
    ['openai', 'Prod EU', 1],
    ['openai', 'prod-e', 1],
    ['openai', 'prod-eu', 0],
    ['openai', 'prod-eu2', 0],
    ['openai', 'research', 0],
  ])('provider %s and account %s give %i warnings', (provider, account, warningCount) => {
    const stored = [{ provider: 'openai', account: 'prod-eu' }];
    expect(findBillWarnings({ provider, account }, stored, new Set(['openai']))).toHaveLength(warningCount);
  });
});

describe('settling', () => {
  const period = '2026-12';
  let ledger: TestLedger;
  let call: ReturnType<typeof createOperationCaller>;
  setUpLedgerPerTest((newLedger) => {
    ledger = newLedger;
    call = createOperationCaller(newLedger);
  });

  const postFixtures = (...names: string[]) =>
    ledger.post(
      names
        .flatMap((name) => readFixture(name).text.trim().split('\n'))
        .flatMap((line) => decodeOtlp(Buffer.from(line), 'traces', 'json').spans),
    );
  const importFixtures = (...names: string[]) => call('importBills', { files: names.map(readFixture) });
  const closePeriod = () => closePeriodNow(ledger.temporalContext, period, 'test');
  const getTotals = async (statementPeriod = period) =>
    Object.fromEntries(
      (await call('listStatements', { period: statementPeriod })).items.map((row) => [row.principal, row.totalUsd]),
    );

  test.each([
    ['no pool', undefined, { a: '2.6', b: '2.6', payg: '2.16', '@operator': '94.72' }],
    ['a stated pool', { monthlyUsd: '100' }, { a: '50', b: '50', payg: '2.08', '@operator': '0' }],
    ['a pool from the bill', { billMatch: 'provisioned' }, { a: '50', b: '50', payg: '2.08', '@operator': '0' }],
  ])('identical calls give identical statements with %s', async (_, cost, expected) => {
    await postFixtures('ptu.jsonl');
    await call('setStandingAnswers', { principal: 'b', acceptsQuarantine: true });
    if (cost) await call('putPool', { name: 'ptu', host: 'acme-ptu.openai.azure.com', from: '2026-12-01', ...cost });
    await ledger.post();
    await importFixtures('ptu-bill.csv');
    await call('settleBills', { period, rule: 'cause' });
    await closePeriod();
    expect(await getTotals()).toEqual(expected);
    expect((await call('getTrialBalance', {})).accounts.at(-1)).toMatchObject({ party: 'azure', creditUsd: '102.08' });
  });

  test('bills that equal the traced usage book nothing', async () => {
    await postFixtures('azure-terra.jsonl', 'azure-4o.jsonl', 'bedrock-calls.jsonl', 'focus-monthly-calls.jsonl');
    await importFixtures('azure-mixed-bill.csv', 'bedrock-mixed-bill.csv', 'focus-monthly.csv');
    const expected = { shares: [], transaction: null, withoutBill: [] };
    expect(await call('settleBills', { period, rule: 'cause' })).toMatchObject(expected);

    const text = readFixture('azure-mixed-bill.csv').text.replaceAll('5.6 terra', 'unknown meter');
    await call('importBills', { files: [{ name: 'renamed.csv', text }] });
    expect(await call('settleBills', { period })).toMatchObject(expected);
    expect((await call('compareBills', { period })).causes).toMatchObject([{ kind: 'unmatched', usd: '0' }]);
  });

  test('a reservation costs its effective amount, and the rest is prepaid', async () => {
    await importFixtures('azure-reservation.csv');
    expect(await call('compareBills', { period })).toMatchObject({ providerUsd: '200' });
    expect(await call('settleBills', { period })).toMatchObject({ bookedUsd: '200', prepaidUsd: '2200' });
    expect((await call('getTrialBalance', {})).accounts).toMatchObject([
      { account: 'billed', debitUsd: '200' },
      { account: 'prepaid', debitUsd: '2200' },
      { account: 'provider', creditUsd: '2400' },
    ]);
  });

  test("a euro bill is converted at its month's stored rate", async () => {
    await expect(importFixtures('azure-eur.csv')).rejects.toThrow(/exchange-rates set EUR .* --period 2026-12/);
    await call('setExchangeRate', { period, currency: 'eur', usdPerUnit: '1.08' });
    expect((await importFixtures('azure-eur.csv')).bills).toMatchObject([{ usd: '199.8' }]);
    await call('setExchangeRate', { period, currency: 'EUR', usdPerUnit: '1.1' });
    expect(await call('compareBills', { period })).toMatchObject({ providerUsd: '203.5' });
  });

  test('a partner that pays its provider is billed nothing, and a closed month keeps that', async () => {
    await postFixtures('partner.jsonl');
    await call('updatePrincipal', { principal: 'partner-a', paysProvider: true });
    const expected = { 'partner-a': '0', ours: '0.26', '@operator': '0' };
    expect(await getTotals()).toEqual(expected);
    expect((await call('compareBills', { period })).withoutBill).toEqual([{ provider: 'openai', ledgerUsd: '0.26' }]);
    await closePeriod();
    expect(await getTotals()).toEqual(expected);

    await call('updatePrincipal', { principal: 'partner-a', paysProvider: false });
    await call('putPrices', { rules: [{ kind: 'discount', provider: 'openai', percent: '50' }] });
    await ledger.post();
    expect(await getTotals(getCurrentPeriod())).toEqual({ 'partner-a': '0', ours: '-0.13', '@operator': '0' });
  });
});
