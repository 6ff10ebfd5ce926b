import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { findUnbookedCharges } from '../../src/billing/settlement/settlement-service.js';
import { toCentsUsd, toUsd } from '../../src/common/money.js';
import { findPeriodClose } from '../../src/ledger/period-repository.js';
import { upsertRules } from '../../src/reconciliation/rule-change-service.js';
import { closePeriodNow, submitContest } from '../../src/workers/requests.js';
import {
  createOperationCaller,
  getCurrentPeriod,
  getNoonUs,
  NOVEMBER,
  parseCsvRows,
  parseExactDecimal,
  sumUsd,
} from '../support/billing.js';
import { expectValidFocusRows } from '../support/focus.js';
import { openLedger, type TestLedger } from '../support/ledger.js';
import { buildAgentSpan, buildChatSpan, buildSpan } from '../support/spans.js';

const PRINCIPALS = ['planner', 'retriever', 'writer'];
const DAYS = ['2026-10-31', '2026-11-03', '2026-11-30'];
const PERIODS = ['2026-10', NOVEMBER, getCurrentPeriod()];

const traceArbitrary = fc.record({
  day: fc.constantFrom(...DAYS),
  names: fc.shuffledSubarray(PRINCIPALS, { minLength: 2, maxLength: 2 }),
  input: fc.integer({ min: 900, max: 40_000 }),
  cacheRead: fc.integer({ min: 0, max: 900 }),
  declared: fc.constantFrom(undefined, 700, 700, 50_000),
  forwarded: fc.constantFrom(undefined, 613, 30_011),
  model: fc.constantFrom('gpt-4o', 'gpt-4o', 'gpt-4o-mini', 'in-house-7b'),
  late: fc.boolean(),
});
type TraceShape = typeof traceArbitrary extends fc.Arbitrary<infer T> ? T : never;

/** The late spans are a parent, which can move billed money into a case, and a second span for a billed call. */
function createTraceSpans({ day, names: [upstream, emitter], forwarded, late, ...call }: TraceShape, trace: number) {
  const common = { trace, baseUs: getNoonUs(day) };
  const parents = [
    buildAgentSpan({ ...common, id: 1, principal: upstream, to: 60_000, forwarded }),
    buildChatSpan({
      ...common,
      id: 5,
      parent: 4,
      principal: upstream,
      from: 4010,
      to: 4400,
      input: 1777,
      cacheRead: 64,
    }),
  ];
  const calls = [
    buildChatSpan({ ...common, ...call, id: 2, parent: 1, principal: emitter }),
    buildSpan({ ...common, id: 3, principal: upstream }),
    buildChatSpan({ ...common, id: 4, parent: 3, principal: upstream, input: 1777 }),
  ];
  return late ? { first: calls, later: parents } : { first: [...calls, ...parents], later: [] };
}

const STEPS = ['late', 'accept', 'rule', 'contest', 'discount', 'rate', 'share', 'close', 'close', 'bill'] as const;

async function applyStep(
  ledger: TestLedger,
  step: (typeof STEPS)[number],
  stepIndex: number,
  lateSpans: Parameters<TestLedger['post']>[0],
) {
  const call = createOperationCaller(ledger);
  const openCase = (await ledger.report()).cases.find(({ state }) => state !== 'settled');
  if (step === 'late') await ledger.post(lateSpans);
  if (step === 'accept' && openCase) await ledger.decide(openCase.id, { action: 'accept', as: openCase.respondent });
  if (step === 'rule' && openCase) {
    if (openCase.state === 'open') await ledger.decide(openCase.id, { action: 'dispute', as: openCase.respondent });
    const payers = ['@operator', ...PRINCIPALS].filter((name) => name !== openCase.emitter);
    await ledger.decide(openCase.id, {
      action: 'rule',
      as: '@operator',
      payers: payers.map((principal) => ({ principal, amount: 1_000_003n })),
    });
  }
  if (step === 'contest') {
    const contest = {
      id: `${stepIndex}`,
      principal: 'writer',
      actor: 'test',
      reason: 'Not ours',
      calls: { period: NOVEMBER },
    };
    await submitContest(ledger.temporalContext, contest).catch((error) => expect(error.code).toBe('not_found'));
  }
  if (step === 'discount')
    await upsertRules(
      ledger.db,
      'price',
      [{ kind: 'discount', provider: 'openai', percent: `${7 + stepIndex}` }],
      'test',
    );
  if (step === 'rate') {
    const rate = {
      kind: 'rate' as const,
      provider: 'openai',
      model: 'in-house-7b',
      prices: { input: '0.3', cacheRead: '0', output: '1' },
    };
    await call('putPrices', { rules: [rate] });
  }
  if (step === 'share') {
    const share = {
      supplier: 'retriever',
      emitter: undefined,
      basisPoints: 3333,
      fromDay: '2026-10-01',
      untilDay: undefined,
    };
    await upsertRules(ledger.db, 'share', [share], 'test');
  }
  if (['discount', 'rate', 'share'].includes(step)) await ledger.post();
  if (step === 'close') await closePeriodNow(ledger.temporalContext, stepIndex % 2 ? NOVEMBER : '2026-10', 'test');
  if (step === 'bill') {
    await call('importBills', {
      files: [{ name: 'bill', text: `date,provider,amount\n2026-11,openai,0.${stepIndex + 1}37` }],
    });
    await call('settleBills', { period: NOVEMBER, rule: stepIndex % 2 ? 'cause' : 'spend' });
    expect((await call('compareBills', { period: NOVEMBER })).gapUsd).toBe('0');
  }
}

async function expectLinesExplained(ledger: TestLedger, period: string, principal: string) {
  const call = createOperationCaller(ledger, principal === '@operator' ? undefined : principal);
  const statement = await call('getStatement', { period, principal });
  for (const { id: line, usd } of [...statement.lines, { id: undefined, usd: statement.totalUsd }]) {
    const amounts: string[] = [];
    let cursor: string | undefined;
    do {
      const page = await call('listStatementCalls', { period, principal, line, cursor, limit: 3 });
      for (const item of page.items) {
        expect(page.rates.map(({ id }) => id)).toContain(item.rateId);
        if (item.caseId) expect(page.decisions.map(({ caseId }) => caseId)).toContain(item.caseId);
      }
      amounts.push(...[...page.items, ...page.gapShares, ...page.otherCharges].map((item) => item.usd));
      cursor = page.next;
    } while (cursor);
    expect(sumUsd(amounts)).toBe(usd);
  }

  const sumColumn = (rows: Record<string, string>[], column: string) => sumUsd(rows.map((row) => row[column] || '0'));
  const due = sumUsd([statement.dueUsd ?? statement.totalUsd]);
  expect(
    sumColumn(await parseCsvRows(await call('downloadStatement', { period, principal, format: 'csv' })), 'usd'),
  ).toBe(due);
  expect(sumColumn(await parseCsvRows(await call('exportCalls', { period, principal })), 'usd')).toBe(
    statement.totalUsd,
  );
  const focus = await parseCsvRows(await call('exportFocus', { period, principal }));
  expectValidFocusRows(focus, { whole: false });
  expect(
    sumColumn(
      focus.filter((row) => row.BillingAccountType === 'Principal'),
      'BilledCost',
    ),
  ).toBe(due);
  return statement;
}

async function expectExportsMatchLedger(ledger: TestLedger, period: string) {
  const call = createOperationCaller(ledger);
  const focus = await parseCsvRows(await call('exportFocus', { period }));
  const journal = await parseCsvRows(await call('exportJournal', { period }));
  const { accounts, debitUsd, creditUsd } = await call('getTrialBalance', { period });
  expectValidFocusRows(focus);
  expect(debitUsd).toBe(creditUsd);
  const unbooked = await findUnbookedCharges(ledger.db, period);
  if (await findPeriodClose(ledger.db, period)) expect(unbooked).toEqual([]);
  const removeFormulaEscape = (name = '') => name.replace(/^'/, '');
  for (const { account, party, ...sides } of accounts) {
    // A draft also has the charges that its close would book, which are not yet entries.
    const unbookedAmounts = unbooked.flatMap((charge) => {
      if (account === 'provider') return charge.provider === party ? toUsd(-charge.amount) : [];
      return charge.account === account && charge.party === party ? toUsd(charge.amount) : [];
    });
    const balance = sumUsd([sides.debitUsd, `-${sides.creditUsd}`, ...unbookedAmounts]);
    const entries = journal.filter((row) => row.account === account && removeFormulaEscape(row.party) === party);
    expect(sumUsd(entries.map((row) => row.exact_usd ?? ''))).toBe(balance);
    if (account === 'provider') continue;
    const charges = focus.filter((row) => row.x_Account === account && removeFormulaEscape(row.x_Principal) === party);
    expect(sumUsd(charges.map((row) => row.BilledCost ?? ''))).toBe(balance);
  }
  const calculateNetDebit = (rows: typeof journal) => sumUsd(rows.map((row) => row.debit || `-${row.credit}`));
  expect(calculateNetDebit(journal)).toBe('0');

  const { items } = await call('listStatements', { period });
  for (const { principal, number, dueUsd } of items) {
    await expectLinesExplained(ledger, period, principal);
    if (dueUsd === null) continue;
    expect(sumUsd(focus.filter((row) => row.InvoiceId === number).map((row) => row.BilledCost ?? ''))).toBe(
      sumUsd([dueUsd]),
    );
    expect(calculateNetDebit(journal.filter((row) => row.statement === number))).toBe(sumUsd([dueUsd]));
  }
  const billed = sumUsd(items.map(({ totalUsd }) => totalUsd));
  expect(sumUsd((await parseCsvRows(await call('exportCalls', { period }))).map((row) => row.usd ?? ''))).toBe(billed);
  if (items[0]?.status === 'issued') {
    expect(parseExactDecimal(sumUsd(items.map(({ dueUsd }) => dueUsd ?? '')))).toBe(
      parseExactDecimal(toCentsUsd(parseExactDecimal(billed) / 10n ** 12n)),
    );
  }
}

/** Returns every export and statement of a period. */
async function snapshotPeriod(ledger: TestLedger, period: string) {
  const call = createOperationCaller(ledger);
  const exports = (['exportFocus', 'exportJournal', 'exportCalls'] as const).map(async (name) =>
    parseCsvRows(await call(name, { period })),
  );
  const { items } = await call('listStatements', { period });
  return Promise.all([...exports, ...items.map(({ principal }) => call('getStatement', { period, principal }))]);
}

const runCount = Number(process.env.FUZZ_RUNS ?? 4);

test('after any sequence of steps, calls, statements, exports and entries agree, and a closed period is unchanged', {
  timeout: runCount * 120_000,
}, async () => {
  const traces = fc.array(traceArbitrary, { minLength: 5, maxLength: 9 });
  const steps = fc.shuffledSubarray([...STEPS], { minLength: 7 });
  const property = fc.property(traces, steps, async (shapes, order) => {
    const ledger = await openLedger();
    try {
      const spans = shapes.map((shape, index) => createTraceSpans(shape, index + 1));
      const snapshots = new Map<string, unknown>();
      await ledger.post(spans.slice(1).flatMap(({ first }) => first));
      const lateSpans = [...(spans[0]?.first ?? []), ...spans.flatMap((trace) => trace.later)];
      for (const [stepIndex, step] of order.entries()) {
        await applyStep(ledger, step, stepIndex, lateSpans);
        for (const { period } of await ledger.db.selectFrom('periods').select('period').execute()) {
          if (!snapshots.has(period)) snapshots.set(period, await snapshotPeriod(ledger, period));
        }
      }
      for (const period of PERIODS) await expectExportsMatchLedger(ledger, period);
      for (const [period, snapshot] of snapshots) expect(await snapshotPeriod(ledger, period)).toEqual(snapshot);
      await ledger.expectVerified();
    } finally {
      await ledger.close();
    }
  });
  await fc.assert(property, { seed: Number(process.env.FUZZ_SEED ?? 6), numRuns: runCount, endOnFailure: true });
});
