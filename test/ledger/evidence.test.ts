import { expect } from 'vitest';
import { closePeriodNow } from '../../src/workers/requests.js';
import { createInflatedTrace } from '../support/ledger.js';
import { ledgerTest as test } from '../support/ledger-test.js';
import { buildAgentSpan, buildChatSpan, toSpanId } from '../support/spans.js';

test('late spans release no escalated claim, and un-bill no call of a closed period', async ({ ledger }) => {
  await ledger.post([...createInflatedTrace(), buildChatSpan({ trace: 2, id: 9 })]);
  await ledger.decide('C1', { action: 'dispute', as: 'retriever' });
  await closePeriodNow(ledger.temporalContext, '2026-11', 'test');
  const { usd, cases } = await ledger.post([
    buildAgentSpan({ id: 3, parent: 1, principal: 'retriever', to: 55_000, forwarded: 0 }),
    buildAgentSpan({ trace: 2, id: 1, principal: 'stranger' }),
  ]);
  expect(usd).toMatchObject({ held: '0.1075', quarantined: '0' });
  expect(cases).toMatchObject([{ state: 'escalated', respondent: 'retriever', claimUsd: '0.0975' }]);
});

test('periods.acceptQuarantine bills unanswered quarantine at the close, and nothing else', async ({ ledger }) => {
  await ledger.configure('periods', { acceptQuarantine: true });
  const createExposedCall = (trace: number, principal: string) => [
    buildAgentSpan({ trace, id: 1, principal: 'planner', to: 60_000 }),
    buildChatSpan({ trace, id: 2, parent: 1, principal }),
  ];
  const { cases } = await ledger.post([
    ...createInflatedTrace(),
    ...createExposedCall(2, 'ads'),
    ...createExposedCall(3, 'chat'),
  ]);
  const disputed = cases.find(({ emitter }) => emitter === 'chat');
  expect(disputed).toMatchObject({ kind: 'quarantine', causes: [{ spanId: toSpanId(1) }] });
  await ledger.decide(disputed.id, { action: 'dispute', as: 'chat' });
  await closePeriodNow(ledger.temporalContext, '2026-11', 'test');
  const { usd, billedUsd } = await ledger.report();
  expect([billedUsd, usd.held, usd.quarantined]).toEqual([{ ads: '0.0035', planner: '0.007' }, '0.1075', '0.0035']);
});

test('a span that is imported again goes to the principal of the newest mapping', async ({ ledger }) => {
  for (const principal of ['sales', 'ads', 'support', 'sales']) {
    await ledger.configure('principals', { services: { 'acme-agent': principal } });
    expect((await ledger.post([buildChatSpan()])).billedUsd).toEqual({ [principal]: '0.0035' });
  }
});
