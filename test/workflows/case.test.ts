import { RawValue } from '@temporalio/common';
import { expect } from 'vitest';
import { findCase } from '../../src/cases/case-repository.js';
import { storeDecision } from '../../src/cases/decision-service.js';
import { createInflatedTrace } from '../support/ledger.js';
import { getCaseWorkflow, ledgerTest, listCaseSteps, moveDeadline, waitUntil } from '../support/ledger-test.js';
import { buildAgentSpan, buildChatSpan } from '../support/spans.js';

const test = ledgerTest.concurrent;

test('a waiting case answers a status query, and a bare signal settles it', async ({ ledger }) => {
  await ledger.post(createInflatedTrace());
  const workflow = getCaseWorkflow(ledger, 'C1');
  await waitUntil(async () =>
    expect(await workflow.query('status')).toMatchObject({
      state: 'open',
      claimUsd: '0.0975',
      alarm: { kind: 'reminder' },
    }),
  );
  await workflow.signal('accept');
  expect(await workflow.result()).toMatchObject({ state: 'settled' });
  const step = await ledger.db.selectFrom('caseSteps').selectAll().where('step', '=', 'accepted').executeTakeFirst();
  expect(step).toMatchObject({ actor: 'operator, by Temporal signal', onBehalfOf: 'retriever', revision: 1 });
  expect((await ledger.report()).billedUsd.retriever).toBe('0.0975');
});

test('invalid signals are recorded and ignored', async ({ ledger }) => {
  await ledger.post(createInflatedTrace());
  const workflow = getCaseWorkflow(ledger, 'C1');
  const invalidSignals: [string, unknown][] = [
    ['approve', {}],
    ['accept', 'yes'],
    ['accept', [1]],
    ['accept', { usd: 0.01 }],
    ['accept', { as: 'planner' }],
    ['accept', { revision: 7 }],
    ['dispute', {}],
    ['comment', { reason: 'a\0b', '\ud800': 1 }],
    ['rule', { absorb: true, reason: 'Too early' }],
  ];
  for (const [name, input] of invalidSignals) await workflow.signal(name, input);
  await workflow.signal('dispute', { reason: 'Not ours' });
  await workflow.signal('rule', { respondentPaysUsd: '0.05', reason: 'Half' });
  await workflow.result();
  const ignored = invalidSignals.map(() => 'signal_ignored');
  expect(await listCaseSteps(ledger.db, 'C1')).toEqual(['opened', ...ignored, 'disputed', 'ruled', 'settled']);
  expect((await ledger.report()).billedUsd.retriever).toBe('0.05');
});

test('a signal that cannot be decoded does not stop the case', async ({ ledger }) => {
  await ledger.post(createInflatedTrace());
  const workflow = getCaseWorkflow(ledger, 'C1');
  const createPayload = (encoding: string) => ({
    metadata: { encoding: Buffer.from(encoding) },
    data: Buffer.from('{"as":'),
  });
  for (const name of ['accept', 'wake', 'unheard-of']) {
    for (const encoding of ['json/plain', 'text/plain'])
      await workflow.signal(name, RawValue.fromPayload(createPayload(encoding)));
  }
  await workflow.signal('withdraw');
  await workflow.result();
  expect(await listCaseSteps(ledger.db, 'C1')).toEqual([
    'opened',
    ...Array(4).fill('signal_ignored'),
    'withdrawn',
    'settled',
  ]);
});

test('a duplicate offer signal is not treated as acceptance of the offer', async ({ ledger }) => {
  await ledger.post(createInflatedTrace());
  const workflow = getCaseWorkflow(ledger, 'C1');
  for (const _ of [1, 2]) await workflow.signal('accept', { id: 'offer-1', usd: '0.01' });
  await workflow.signal('comment', { reason: 'Sent twice' });
  await waitUntil(async () => expect(await listCaseSteps(ledger.db, 'C1')).toContain('commented'));
  expect(await listCaseSteps(ledger.db, 'C1')).toEqual(['opened', 'offered', 'commented']);
});

test('a decision whose signal was lost is applied by the next reconcile run', async ({ ledger }) => {
  await ledger.post(createInflatedTrace());
  await waitUntil(async () => expect((await findCase(ledger.db, 'C1')).stale).toBe(false));
  await storeDecision(ledger.db, {
    id: 'a',
    caseId: 'C1',
    revision: 1,
    action: 'accept',
    as: 'retriever',
    actor: 'test',
  });
  await ledger.post();
  expect(await getCaseWorkflow(ledger, 'C1').result()).toMatchObject({ state: 'settled' });
});

test('a case with a long history continues as new, and loses no signal', async ({ ledger }) => {
  await ledger.post(createInflatedTrace());
  const workflow = getCaseWorkflow(ledger, 'C1');
  const { runId } = await workflow.describe();
  // Temporal suggests continue-as-new at 4 MiB of history.
  for (let count = 0; count < 10; count++) {
    await workflow.signal('wake', 'x'.repeat(450_000));
    await workflow.signal('comment', { reason: `Note ${count}` });
  }
  await waitUntil(async () => expect((await workflow.describe()).runId).not.toBe(runId));
  await workflow.signal('accept');
  expect(await workflow.result()).toMatchObject({ state: 'settled' });
  expect(await listCaseSteps(ledger.db, 'C1')).toEqual([
    'opened',
    ...Array(10).fill('commented'),
    'accepted',
    'settled',
  ]);
});

test('accept, dispute and the deadline, raced 40 times, have one winner each time', async ({ ledger }) => {
  const createClaimSpans = (trace: number) => [
    buildAgentSpan({ trace, id: 1, principal: 'retriever', to: 60_000 }),
    buildChatSpan({
      trace,
      id: 2,
      parent: 1,
      principal: `writer-${trace}`,
      input: 41_000,
      output: 500,
      declared: 2000,
    }),
  ];
  await ledger.configure('cases', { reminderHours: [] });
  const { cases } = await ledger.post(Array.from({ length: 40 }, (_, index) => createClaimSpans(index + 1)).flat());
  const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
  const raceDecisions = async (id: string, index: number) => {
    await moveDeadline(ledger, id, 20);
    const delay = (index % 8) ** 3;
    const submitAfter = (action: 'accept' | 'dispute', ms: number) =>
      sleep(ms).then(() => ledger.decide(id, { action, as: 'retriever' }));
    const [accepted, disputed] = await Promise.allSettled([
      submitAfter('accept', delay + (index % 3)),
      submitAfter('dispute', delay + 1),
      sleep(delay).then(() => getCaseWorkflow(ledger, id).signal('wake')),
    ]);
    const winner =
      accepted.status === 'fulfilled'
        ? ['accepted', 'settled']
        : [disputed.status === 'fulfilled' ? 'disputed' : 'expired'];
    expect([accepted.status, disputed.status]).toContain('rejected');
    return winner;
  };
  const winners: string[][] = [];
  for (let from = 0; from < cases.length; from += 4) {
    winners.push(
      ...(await Promise.all(cases.slice(from, from + 4).map(({ id }, index) => raceDecisions(id, from + index)))),
    );
  }

  for (const [index, { id }] of cases.entries()) {
    expect(await listCaseSteps(ledger.db, id)).toEqual(['opened', ...(winners[index] ?? [])]);
    if (winners[index]?.[0] !== 'accepted')
      await ledger.decide(id, { action: 'rule', as: '@operator', amount: 97_500_000_000n });
  }
  const { usd, billedUsd } = await ledger.report();
  expect([usd.held, billedUsd.retriever]).toEqual(['0', '3.9']);
});
