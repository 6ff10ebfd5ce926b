import { afterEach, beforeEach, expect, test } from 'vitest';
import { upsertRules } from '../../src/reconciliation/rule-change-service.js';
import { closePeriodNow, submitContest } from '../../src/workers/requests.js';
import { createInflatedTrace, openLedger, type TestLedger } from '../support/ledger.js';
import { buildChatSpan } from '../support/spans.js';

let ledger: TestLedger;
beforeEach(async () => {
  ledger = await openLedger();
});
afterEach(async () => {
  try {
    await ledger.expectVerified();
  } finally {
    await ledger.close();
  }
});

test('an inflated prompt is held, accepted and settled', async () => {
  const report = await ledger.post(createInflatedTrace());
  expect(report.usd).toEqual({ total: '0.1145', billed: '0.007', held: '0.1075', quarantined: '0' });
  expect(report.cases).toMatchObject([
    { id: 'C1', kind: 'claim', state: 'open', claimUsd: '0.0975', causes: [{ calls: 1 }] },
  ]);

  expect(await ledger.decide('C1', { action: 'accept', as: 'retriever' })).toMatchObject({ state: 'settled' });
  expect((await ledger.report()).billedUsd).toEqual({ planner: '0.007', retriever: '0.0975', writer: '0.01' });
});

test('spans sent one at a time, and twice, give the same amounts as one batch', async () => {
  const spans = createInflatedTrace().reverse();
  for (const span of [...spans, ...spans]) await ledger.post([span]);
  const { usd, spans: spanCount, calls, classes } = await ledger.report();
  expect({ count: spanCount, calls, classes }).toEqual({
    count: 4,
    calls: 2,
    classes: { normal: 1, cross_principal_anomaly: 1 },
  });
  expect(usd).toEqual({ total: '0.1145', billed: '0.007', held: '0.1075', quarantined: '0' });
});

test('a ruling made after the close fixes the proportions for a later discount', async () => {
  await ledger.post(createInflatedTrace());
  await ledger.decide('C1', { action: 'dispute', as: 'retriever' });
  await closePeriodNow(ledger.temporalContext, '2026-11', 'test');
  await ledger.decide('C1', { action: 'rule', as: '@operator', amount: 50_000_000_000n });
  await upsertRules(ledger.db, 'price', [{ kind: 'discount', provider: 'openai', percent: '50' }], 'test');
  expect((await ledger.post()).billedUsd).toEqual({ planner: '0.0035', retriever: '0.025', writer: '0.02875' });
});

test('a contested charge is held until its respondent takes it over', async () => {
  await ledger.post([buildChatSpan({ principal: 'writer' }), buildChatSpan({ trace: 2, principal: 'planner' })]);
  const contest = { id: '1', principal: 'writer', respondent: 'planner', actor: 'test', reason: 'Their job' };
  const { id } = await submitContest(ledger.temporalContext, { ...contest, calls: { period: '2026-11' } });
  expect((await ledger.report()).usd).toMatchObject({ billed: '0.0035', held: '0.0035' });
  await ledger.decide(id, { action: 'accept', as: 'planner' });
  expect((await ledger.report()).billedUsd).toEqual({ planner: '0.007' });
});
