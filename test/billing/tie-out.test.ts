import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { closePeriodNow } from '../../src/workers/requests.js';
import {
  createOperationCaller,
  getCurrentPeriod,
  getNoonUs,
  NOVEMBER,
  setUpLedgerPerTest,
  sumUsd,
} from '../support/billing.js';
import type { TestLedger } from '../support/ledger.js';
import { buildChatSpan } from '../support/spans.js';

let ledger: TestLedger;
let call: ReturnType<typeof createOperationCaller>;
setUpLedgerPerTest((newLedger) => {
  ledger = newLedger;
  call = createOperationCaller(newLedger);
});
const period = NOVEMBER;
const importFiles = (...texts: string[]) =>
  call('importBills', { files: texts.map((text, index) => ({ name: `bill-${index}.csv`, text })) });
const createPlainCsv = (...rows: string[]) => ['date,provider,model,amount', ...rows].join('\n');
const compareBills = () => call('compareBills', { period });
const listStatements = async (statementPeriod = period) =>
  (await call('listStatements', { period: statementPeriod })).items;

// gpt-4o lists at $2.50, $1.25 and $10 per million input, cached and output tokens. The provider gives a 20% discount.
const DAYS = ['2026-11-02', '2026-11-03', '2026-11-17'];
const KEY_USAGE = [
  { key: 'key_search', principal: 'search', input: 100_000, cached: 40_000, output: 7000, scope: 'test' },
  { key: 'key_support', principal: 'support', input: 120_000, cached: 100_000, output: 3001, scope: 'drops' },
  { key: 'key_notebook', principal: undefined, input: 30_000, cached: 0, output: 9000, scope: '' },
];
const DROPS_CACHE_COUNTS = '@traceloop/instrumentation-openai';

const createMonthSpans = () =>
  DAYS.flatMap((day, dayIndex) =>
    KEY_USAGE.flatMap(({ principal, input, cached, output, scope }, index) => {
      const counts = scope === 'drops' ? { scope: DROPS_CACHE_COUNTS } : { cacheRead: cached };
      return principal
        ? [
            buildChatSpan({
              trace: dayIndex * 3 + index + 1,
              principal,
              baseUs: getNoonUs(day),
              input,
              output,
              ...counts,
            }),
          ]
        : [];
    }),
  );

const formatUnixRange = (day: string) => `${Date.parse(day) / 1000},${Date.parse(day) / 1000 + 86_400}`;
const createCostReport = ({ keys = true, quantities = false } = {}) =>
  [
    'start_time,end_time,amount_value,amount_currency,quantity,quantity_unit,line_item,api_key_id',
    ...DAYS.flatMap((day) =>
      KEY_USAGE.flatMap(({ key, input, cached, output }) =>
        (
          [
            ['input', input - cached, 2],
            ['cached input', cached, 1],
            ['output', output, 8],
          ] as const
        ).map(
          ([type, tokens, price]) =>
            `${formatUnixRange(day)},${(tokens * price) / 1e6},usd,${quantities ? `${tokens},tokens` : ','},"gpt-4o-2024-08-06, ${type}",${keys ? key : ''}`,
        ),
      ),
    ),
  ].join('\n');
const createUsageReport = ({ keys = true } = {}) =>
  [
    'start_time,end_time,api_key_id,model,input_tokens,output_tokens,input_cached_tokens',
    ...DAYS.flatMap((day) =>
      KEY_USAGE.map(
        (usage) =>
          `${formatUnixRange(day)},${keys ? usage.key : ''},gpt-4o-2024-08-06,${usage.input},${usage.output},${usage.cached}`,
      ),
    ),
  ].join('\n');

// One day's traced usage lists at $0.27 + $0.20501. The dropped counts overprice 100,000 tokens by $1.25 per million.
const DISCOUNT = '-0.285006';
const CACHE_COUNTS = '-0.375';
const UNTRACED = '0.396';
const INVOICE = '1.536024';

test.each([
  ['a cost and a usage report, by key', () => [createCostReport(), createUsageReport()]],
  ['a cost report with quantities', () => [createCostReport({ quantities: true })]],
  ['both reports with quantities', () => [createCostReport({ quantities: true }), createUsageReport()]],
  ['keys in the usage report alone', () => [createCostReport({ keys: false }), createUsageReport()]],
  [
    'a daily amount and a usage report',
    () => [createPlainCsv(...DAYS.map((day) => `${day},openai,gpt-4o,0.512008`)), createUsageReport()],
  ],
  [
    'a monthly amount and a usage report',
    () => [createPlainCsv(`2026-11,openai,gpt-4o,${INVOICE}`), createUsageReport()],
  ],
  ['an invoice total and a usage report', () => [createPlainCsv(`2026-11,openai,,${INVOICE}`), createUsageReport()]],
])('a discount, dropped cache counts and an untraced key are each identified from %s', async (_, createFiles) => {
  await ledger.post(createMonthSpans());
  await importFiles(...createFiles());
  const comparison = await compareBills();
  expect(comparison).toMatchObject({
    providerUsd: INVOICE,
    ledgerUsd: '1.80003',
    gapUsd: '-0.264006',
    rateUsd: DISCOUNT,
    quantityUsd: CACHE_COUNTS,
    untracedUsd: UNTRACED,
    unsplitUsd: '0',
  });
  expect(comparison.causes).toMatchObject([
    { kind: 'untraced-key', key: 'key key_notebook', usd: UNTRACED },
    { kind: 'counts', usd: CACHE_COUNTS, services: [{ service: 'support-agent', note: 'no-cache-split' }] },
    { kind: 'rate', percent: -20, usd: DISCOUNT },
  ]);
});

test('usage with no spans is untraced when the reports have no keys', async () => {
  await ledger.post(createMonthSpans().filter((span) => span.scope.name === 'test'));
  await importFiles(createCostReport({ keys: false }), createUsageReport({ keys: false }));
  expect(await compareBills()).toMatchObject({ rateUsd: '-0.162', quantityUsd: '0', untracedUsd: '0.888024' });
});

test('the gap stays unsplit when there are no token counts', async () => {
  await ledger.post(createMonthSpans());
  await importFiles(
    createPlainCsv(...DAYS.map((day) => `${day},openai,gpt-4o,0.5`), '2026-11-03,openai,,2', '2026-11-03,openai,o3,1'),
  );
  const { causes, ...totals } = await compareBills();
  expect(totals).toMatchObject({ rateUsd: '0', untracedUsd: '3', unsplitUsd: '-0.30003' });
  expect(causes.map(({ kind }) => kind)).toEqual(['other-charges', 'untraced-usage', 'no-counts']);
});

test.each([
  ['operator', { '@operator': '-0.264006' }],
  ['spend', { search: '-0.118800719988', support: '-0.145205280012' }],
  ['cause', { '@operator': UNTRACED, search: '-0.128250562491', support: '-0.531755437509' }],
] as const)('after settling by rule %s, the statements sum to the invoice to the cent', async (rule, expected) => {
  await ledger.post(createMonthSpans());
  await importFiles(createCostReport(), createUsageReport());
  const preview = await call('settleBills', { period, rule, preview: true });
  const { shares, bookedUsd } = await call('settleBills', { period, rule });
  expect(preview).toMatchObject({ shares, transaction: null });
  expect(bookedUsd).toBe('-0.264006');
  expect(shares.map(({ principal }) => principal)).toEqual(Object.keys(expected));
  for (const { principal, usd } of shares) expect(Number(usd)).toBeCloseTo(Number(Reflect.get(expected, principal)), 9);
  expect(await call('settleBills', { period })).toMatchObject({ rule, shares: [], transaction: null });
  expect(await compareBills()).toMatchObject({ gapUsd: '0', settledUsd: '-0.264006' });

  await closePeriodNow(ledger.temporalContext, period, 'test');
  expect(sumUsd((await listStatements()).map(({ totalUsd }) => totalUsd))).toBe(INVOICE);
  expect(sumUsd((await listStatements()).map(({ dueUsd }) => dueUsd ?? ''))).toBe('1.54');
  const { accounts } = await call('getTrialBalance', { period });
  expect(accounts.at(-1)).toEqual({ account: 'provider', party: 'openai', debitUsd: '0', creditUsd: INVOICE });
});

test('after the close, a revised bill and a late span are settled as corrections', async () => {
  await ledger.post([buildChatSpan()]);
  await importFiles(createPlainCsv('2026-11-03,openai,gpt-4o,1'));
  await call('settleBills', { period, rule: 'spend' });
  await closePeriodNow(ledger.temporalContext, period, 'test');
  expect((await importFiles(createPlainCsv('2026-11-03,openai,gpt-4o,1.5'))).replaced).toEqual([
    { id: 1, days: 1, usd: '1' },
  ]);
  await ledger.post([buildChatSpan({ trace: 2 })]);
  expect(await call('settleBills', { period })).toMatchObject({ bookedIn: getCurrentPeriod(), bookedUsd: '0.4965' });
  expect((await listStatements())[0]).toMatchObject({ totalUsd: '1' });
  expect((await listStatements(getCurrentPeriod()))[0]).toMatchObject({ totalUsd: '0.5' });
  expect(
    await call('listStatementCalls', { period: getCurrentPeriod(), principal: 'acme', item: 'gap' }),
  ).toMatchObject({
    items: [],
    gapShares: [{ period, rule: 'spend', actor: 'operator', usd: '0.4965' }],
  });
});

test('a provider with no bill is listed and excluded from the totals', async () => {
  await ledger.post([buildChatSpan(), buildChatSpan({ trace: 2, provider: 'anthropic', model: 'claude-haiku-4-5' })]);
  await expect(call('settleBills', { period })).rejects.toThrow(/No cost report has been imported/);
  await importFiles(createPlainCsv('2026-11-03,openai,gpt-4o,0.0035'));
  const withoutBill = [{ provider: 'anthropic', ledgerUsd: '0.0015' }];
  expect(await compareBills()).toMatchObject({ gapUsd: '0', ledgerUsd: '0.0035', withoutBill });
  expect(await call('settleBills', { period })).toMatchObject({ shares: [], withoutBill });
});

test('a partial month is not settled unless complete is set', async () => {
  await ledger.post(createMonthSpans());
  await importFiles(createPlainCsv('2026-11-02,openai,gpt-4o,0.60001'));
  expect((await compareBills()).causes).toMatchObject([{ kind: 'uncovered-days', usd: '-1.20002' }]);
  await expect(call('settleBills', { period })).rejects.toThrow(/2026-11-03 and 1 more/);
  expect(await call('settleBills', { period, complete: true })).toMatchObject({ bookedUsd: '-1.20002' });
  await expect(call('settleBills', { period: getCurrentPeriod() })).rejects.toThrow(/has not ended/);
});

test('a revision replaces only its own days, and never part of a lump sum', async () => {
  await importFiles(
    createPlainCsv('2026-11-01,openai,gpt-4o,1', '2026-11-02,openai,gpt-4o,2', '2026-11,anthropic,,50'),
  );
  await importFiles(createPlainCsv('2026-11-02,openai,gpt-4o,4', '2026-11-03,openai,gpt-4o,8'));
  expect((await compareBills()).providerUsd).toBe('63');
  const partial = createPlainCsv('2026-11-01,openai,gpt-4o,100', '2026-11-09,anthropic,,3');
  await expect(importFiles(partial)).rejects.toThrow(/one sum for anthropic from 2026-11-01 to 2026-11-30/);
  expect((await compareBills()).providerUsd).toBe('63');
  await importFiles(createPlainCsv('2026-11,openai,,20'));
  expect((await call('listBills', { period })).items.map(({ usd }) => usd)).toEqual(['50', '20']);
});

test('concurrent imports of the same bill count it once', async () => {
  await Promise.all([1, 2, 3].map(() => importFiles(createPlainCsv('2026-11-03,openai,gpt-4o,7'))));
  expect((await compareBills()).providerUsd).toBe('7');
});

test('removing a bill and settling again reverses its gap', async () => {
  const { bills } = await importFiles(createPlainCsv('2026-11-03,openai,gpt-4o,7'));
  await call('settleBills', { period });
  await call('removeBill', { billId: bills[0]?.id ?? 0 });
  expect(await call('settleBills', { period })).toMatchObject({ bookedUsd: '-7' });
  expect((await call('getTrialBalance', {})).accounts).toEqual([]);
});

test('a bill re-saved by a spreadsheet gives the same comparison', async () => {
  await ledger.post(createMonthSpans());
  await importFiles(createPlainCsv('2026-11-02,openai,gpt-4o,1234.5', '2026-11-17,openai,gpt-4o,0.25'));
  const expected = await compareBills();
  const rows = ['Costs;;;', ';;;', 'Date;Provider;Model;Amount', '02.11.2026;OpenAI;gpt-4o;1.234,50', ';;;'];
  await importFiles(`\uFEFF${[...rows, '17.11.2026;OpenAI;gpt-4o;0,25'].join('\r\n')}`);
  expect(await compareBills()).toEqual(expected);
  await expect(importFiles(createPlainCsv('02/11/2026,openai,gpt-4o,1'))).rejects.toThrow(/--date-order/);
  expect(await compareBills()).toEqual(expected);
});

test('no e-mail address is stored', async () => {
  const texts = ['anthropic-cost.csv', 'openai-cost.csv'].map((name) =>
    readFileSync(`test/fixtures/bills/${name}`, 'utf8'),
  );
  expect(texts.join()).toContain('someone@example.com');
  await importFiles(...texts);
  const lines = await ledger.db.selectFrom('billLines').select(['key', 'project', 'description']).execute();
  expect(lines.length).toBeGreaterThan(3);
  expect(JSON.stringify(lines)).not.toContain('example.com');
});
