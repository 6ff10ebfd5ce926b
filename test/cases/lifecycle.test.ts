import { describe, expect } from 'vitest';
import { findCase } from '../../src/cases/case-repository.js';
import { parseUsd } from '../../src/common/money.js';
import { upsertRules } from '../../src/reconciliation/rule-change-service.js';
import { closePeriodNow, submitContest } from '../../src/workers/requests.js';
import { createInflatedTrace } from '../support/ledger.js';
import {
  ledgerTest,
  listCaseSteps,
  listEventTypes,
  moveDeadline,
  setDiscount,
  waitUntil,
} from '../support/ledger-test.js';
import { buildAgentSpan, buildChatSpan } from '../support/spans.js';

const test = ledgerTest.concurrent;

const RULING = { action: 'rule', as: '@operator' } as const;

/** The writer's $0.0035 call is exposed to the planner, and has no expected input. */
const createUnattributableTrace = (trace = 1, attributes = {}) => [
  buildAgentSpan({ trace, id: 1, principal: 'planner', to: 60_000 }),
  buildChatSpan({ trace, id: 2, parent: 1, principal: 'writer', attributes }),
];

/** The retriever's own count witnesses the claim of $0.0975 by `emitter`. */
const createWitnessedTrace = (trace: number, emitter: string) => [
  buildAgentSpan({ trace, id: 1, principal: 'retriever', to: 60_000, forwarded: 39_000 }),
  buildChatSpan({ trace, id: 2, parent: 1, principal: emitter, input: 41_000, output: 500, declared: 2000 }),
];

describe('decisions', () => {
  test('an offer waits for the emitter, who may accept or dispute it', async ({ ledger }) => {
    await ledger.post([...createWitnessedTrace(1, 'editor'), ...createWitnessedTrace(2, 'writer')]);
    for (const id of ['C1', 'C2']) {
      const offered = await ledger.decide(id, { action: 'accept', as: 'retriever', amount: parseUsd('0.04') });
      expect(offered).toMatchObject({ state: 'open', outcome: null });
    }
    await expect(ledger.decide('C1', { action: 'accept', as: 'retriever' })).rejects.toThrow(/editor has to reply/);

    expect(await ledger.decide('C1', { action: 'accept', as: 'editor' })).toMatchObject({ state: 'settled' });
    expect(await ledger.decide('C2', { action: 'dispute', as: 'writer' })).toMatchObject({ state: 'escalated' });
    const { billedUsd, usd } = await ledger.report();
    expect([billedUsd, usd.held]).toEqual([{ editor: '0.0675', retriever: '0.04' }, '0.1075']);
    expect(await listCaseSteps(ledger.db, 'C1')).toEqual(['opened', 'offered', 'accepted', 'settled']);
  });

  test('an emitter that withdraws pays, and the first decision wins', async ({ ledger }) => {
    await ledger.post(createInflatedTrace());
    const getErrorCode = (action: 'accept' | 'withdraw' | 'rule', as: string) =>
      ledger.decide('C1', { action, as }).catch((error) => error.code);
    expect(await getErrorCode('accept', 'planner')).toBe('forbidden');
    expect(await getErrorCode('accept', 'writer')).toBe('forbidden');
    expect(await getErrorCode('withdraw', 'retriever')).toBe('forbidden');
    expect(await getErrorCode('rule', '@operator')).toBe('conflict');

    await ledger.decide('C1', { action: 'withdraw', as: 'writer' });
    expect(await getErrorCode('accept', 'retriever')).toBe('already_decided');
    expect((await ledger.report()).billedUsd).toEqual({ planner: '0.007', writer: '0.1075' });
  });

  test('a ruling divides what is held among any principals, or absorbs it', async ({ ledger }) => {
    await ledger.post([...createInflatedTrace(), ...createUnattributableTrace(2)]);
    await ledger.decide('C1', { action: 'dispute', as: 'retriever' });
    await ledger.decide('C2', { action: 'dispute', as: 'writer' });
    const createPayer = (principal: string, usd: string) => ({ principal, amount: parseUsd(usd) });
    await expect(ledger.decide('C1', { ...RULING, payers: [createPayer('planner', '0.2')] })).rejects.toThrow(
      /more than/,
    );
    await expect(ledger.decide('C1', { ...RULING, payers: [createPayer('planer', '0.1')] })).rejects.toThrow(
      /no principal/,
    );

    const payers = [
      createPayer('planner', '0.03'),
      createPayer('retriever', '0.000000000001'),
      createPayer('@operator', '0.07'),
    ];
    await ledger.decide('C1', { ...RULING, payers });
    await ledger.decide('C2', { ...RULING, absorb: true });
    const { billedUsd, usd } = await ledger.report();
    expect(billedUsd).toEqual({
      '@operator': '0.0735',
      planner: '0.037',
      retriever: '0.000000000001',
      writer: '0.007499999999',
    });
    expect(usd).toEqual({ total: '0.118', billed: '0.118', held: '0', quarantined: '0' });
  });

  test('a decision id is idempotent and scoped to its party', async ({ ledger }) => {
    await ledger.post(createInflatedTrace());
    await ledger.decide('C1', { id: 'a', action: 'comment', as: 'writer' });
    await ledger.decide('C1', { id: 'a', action: 'comment', as: 'writer' });
    await expect(ledger.decide('C1', { id: 'a', action: 'withdraw', as: 'writer' })).rejects.toThrow(/has been used/);
    for (const _ of [1, 2]) {
      expect(await ledger.decide('C1', { id: 'a', action: 'accept', as: 'retriever' })).toMatchObject({
        state: 'settled',
      });
    }
    await ledger.decide('C1', { action: 'comment', as: 'retriever' });
    expect(await listCaseSteps(ledger.db, 'C1')).toEqual(['opened', 'commented', 'accepted', 'settled', 'commented']);
    expect(await listEventTypes(ledger.db)).toEqual(['CaseOpened', 'CrossPrincipalCostAnomaly', 'CaseSettled']);
  });

  test('a claim inside an outlier trace starts escalated', async ({ ledger }) => {
    const normalTraces = Array.from({ length: 40 }, (_, index) =>
      createInflatedTrace({ trace: index + 2 }).slice(0, 2),
    );
    expect((await ledger.post([...normalTraces.flat(), ...createInflatedTrace()])).cases).toMatchObject([
      { kind: 'review', state: 'escalated', claimUsd: '0.0975' },
    ]);
    await ledger.decide('C1', { ...RULING, amount: parseUsd('0.1') });
    expect((await ledger.report()).billedUsd).toMatchObject({ retriever: '0.1', writer: '0.0075' });
  });
});

describe('deadlines and standing answers', () => {
  test('an unanswered case gets a reminder, then expires, and moves no money', async ({ ledger }) => {
    await ledger.post(createInflatedTrace());
    const opened = await findCase(ledger.db, 'C1');
    const start = Math.max(opened.openedAt.getTime(), Date.parse('2026-12-01'));
    expect(opened.deadline.getTime() - start).toBe(7 * 86_400_000);

    await moveDeadline(ledger, 'C1', 3_600_000);
    await waitUntil(async () => expect(await listCaseSteps(ledger.db, 'C1')).toEqual(['opened', 'reminded']));
    await moveDeadline(ledger, 'C1', 200);
    await waitUntil(async () =>
      expect(await listCaseSteps(ledger.db, 'C1')).toEqual(['opened', 'reminded', 'expired']),
    );
    await expect(ledger.decide('C1', { action: 'accept', as: 'retriever' })).rejects.toThrow(/escalated/);
    expect((await ledger.post(createInflatedTrace({ trace: 2 }))).cases).toMatchObject([
      { state: 'escalated', heldUsd: '0.1075' },
      { state: 'open', heldUsd: '0.1075' },
    ]);
  });

  test('standing answers run once, within their limit, and only on witnessed claims', async ({ ledger }) => {
    await ledger.post([
      ...createWitnessedTrace(1, 'author'),
      ...createWitnessedTrace(2, 'editor'),
      ...createInflatedTrace({ trace: 3 }),
    ]);
    await ledger.post(createUnattributableTrace(4));
    const standingAnswers = { acceptsQuarantine: true, acceptsClaimsUpTo: parseUsd('0.19') };
    await ledger.db.updateTable('principals').set(standingAnswers).execute();
    await ledger.decide('C1', { id: 'standing-2026-11', action: 'comment', as: 'retriever' });

    await closePeriodNow(ledger.temporalContext, '2026-11', 'test');
    await ledger.post(createUnattributableTrace(5));
    await closePeriodNow(ledger.temporalContext, '2026-11', 'test');
    const { cases, billedUsd } = await ledger.report();
    expect(cases.map(({ state }) => state)).toEqual(['settled', 'open', 'open', 'settled', 'open']);
    expect(billedUsd).toEqual({ author: '0.01', planner: '0.007', retriever: '0.0975', writer: '0.0035' });
  });
});

describe('release', () => {
  test('a late span or a template removes the reason for a hold', async ({ ledger }) => {
    const undeclared = createUnattributableTrace(1);
    await ledger.post([...undeclared, ...createUnattributableTrace(2, { 'spanledger.template.hash': 'brief' })]);
    const declaredSpan = buildChatSpan({ id: 2, parent: 1, principal: 'writer', declared: 1000 });
    expect((await ledger.post([declaredSpan])).cases).toMatchObject([{ state: 'open', calls: 1, revision: 2 }]);

    await upsertRules(
      ledger.db,
      'template',
      [{ principal: 'writer', template: 'brief', maxInputTokens: 1000 }],
      'test',
    );
    const { cases, usd } = await ledger.post();
    expect(cases).toMatchObject([{ state: 'settled', calls: 0 }]);
    expect(usd).toEqual({ total: '0.007', billed: '0.007', held: '0', quarantined: '0' });
    expect(await listCaseSteps(ledger.db, 'C1')).toEqual(['opened', 'released', 'released']);
  });

  test('a late span moves an undecided claim to its true cause, and leaves a decided one', async ({ ledger }) => {
    const [first, second] = [createWitnessedTrace(1, 'editor'), createWitnessedTrace(2, 'writer')];
    await ledger.post([...first, ...second]);
    await ledger.decide('C1', { action: 'accept', as: 'retriever' });
    const createSupplierSpan = (trace: number) =>
      buildAgentSpan({ trace, id: 9, principal: 'cache', from: 0, forwarded: 39_000 });
    const { cases, billedUsd } = await ledger.post([createSupplierSpan(1), createSupplierSpan(2)]);
    expect(billedUsd).toEqual({ editor: '0.01', retriever: '0.0975' });
    expect(cases.slice(1)).toMatchObject([
      { emitter: 'writer', respondent: 'retriever', claimUsd: '0.04875' },
      { emitter: 'writer', respondent: 'cache', claimUsd: '0.04875' },
    ]);
  });
});

describe('revisions', () => {
  test('a decision covers the calls at its revision, and later calls move to a new case', async ({ ledger }) => {
    await ledger.post(createInflatedTrace());
    await ledger.post(createInflatedTrace({ trace: 2 }));
    await ledger.decide('C1', { action: 'accept', as: 'retriever', revision: 1 });
    const { cases, billedUsd } = await ledger.report();
    expect(cases).toMatchObject([
      { state: 'settled', calls: 1 },
      { state: 'open', calls: 1, claimUsd: '0.0975' },
    ]);
    expect(billedUsd.retriever).toBe('0.0975');
  });

  test('a decision is rejected if a call that it covers has changed', async ({ ledger }) => {
    await ledger.post(createInflatedTrace());
    await setDiscount(ledger.db, 50);
    await ledger.post();
    const accept = (revision: number) => ledger.decide('C1', { action: 'accept', as: 'retriever', revision });
    await expect(accept(1)).rejects.toMatchObject({ code: 'stale_revision' });
    await expect(accept(3)).rejects.toMatchObject({ code: 'stale_revision' });
    expect(await accept(2)).toMatchObject({ state: 'settled', claim: parseUsd('0.04875') });
  });

  test('a ruling is rejected if calls that it covers have left the case', async ({ ledger }) => {
    await ledger.post(createInflatedTrace());
    await ledger.post(createInflatedTrace({ trace: 2 }));
    await ledger.decide('C1', { action: 'dispute', as: 'retriever', revision: 1 });
    await expect(ledger.decide('C1', { ...RULING, amount: parseUsd('0.1'), revision: 2 })).rejects.toMatchObject({
      code: 'stale_revision',
    });
  });

  test('an offer keeps its proportion when calls are repriced or left out', async ({ ledger }) => {
    await ledger.post(createInflatedTrace());
    await ledger.post(createInflatedTrace({ trace: 2 }));
    await ledger.decide('C1', { action: 'accept', as: 'retriever', amount: parseUsd('0.08') });
    await ledger.decide('C1', { action: 'accept', as: 'writer', revision: 1 });
    expect((await ledger.report()).billedUsd.retriever).toBe('0.04');

    await ledger.decide('C2', { action: 'accept', as: 'retriever', amount: parseUsd('0.02') });
    await setDiscount(ledger.db, 50);
    await ledger.post();
    await ledger.decide('C2', { action: 'accept', as: 'writer' });
    expect((await ledger.report()).billedUsd.retriever).toBe('0.03');
  });
});

describe('contests', () => {
  const contest = { principal: 'writer', actor: 'test', reason: 'Not ours' };
  const createCallFilter = (traceId?: string) => ({ period: '2026-11', traceId: traceId?.padStart(32, '0') });

  test('a contest is idempotent, accumulates calls, and is final once settled', async ({ ledger }) => {
    await ledger.post([buildChatSpan({ principal: 'writer' }), buildChatSpan({ trace: 2, principal: 'writer' })]);
    const first = { ...contest, id: 'a', calls: createCallFilter('1') };
    await submitContest(ledger.temporalContext, first);
    await ledger.decide('C1', { id: 'b', action: 'comment', as: 'writer' });
    for (const request of [
      first,
      { ...contest, id: 'b', calls: createCallFilter() },
      { ...contest, id: 'b', calls: createCallFilter() },
    ]) {
      expect(await submitContest(ledger.temporalContext, request)).toMatchObject({ id: 'C1', respondent: '@operator' });
    }
    expect(await listCaseSteps(ledger.db, 'C1')).toEqual(['opened', 'contested', 'commented', 'contested']);
    expect((await ledger.report()).usd).toMatchObject({ billed: '0', held: '0.007' });

    await ledger.decide('C1', { action: 'dispute', as: '@operator' });
    await ledger.decide('C1', { ...RULING, amount: parseUsd('0.002') });
    expect((await ledger.report()).billedUsd).toEqual({ '@operator': '0.002', writer: '0.005' });
    await expect(
      submitContest(ledger.temporalContext, { ...contest, id: 'c', calls: createCallFilter() }),
    ).rejects.toThrow(/no such billed/);
  });

  test('a contest after the close is a correction, and follows a new rate', async ({ ledger }) => {
    await ledger.post([buildChatSpan({ principal: 'writer' })]);
    await closePeriodNow(ledger.temporalContext, '2026-11', 'test');
    await submitContest(ledger.temporalContext, { ...contest, id: 'a', calls: createCallFilter() });
    await setDiscount(ledger.db, 20);
    expect((await ledger.post()).cases).toMatchObject([{ period: '2026-11', heldUsd: '0.0028' }]);
    await ledger.decide('C1', { action: 'withdraw', as: 'writer' });
    expect((await ledger.report()).billedUsd).toEqual({ writer: '0.0028' });
  });
});
