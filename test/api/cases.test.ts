import { afterEach, beforeEach, expect, test } from 'vitest';
import { openTestApi, readAllPages, type TestApi } from '../support/api.js';
import { createInflatedTrace } from '../support/ledger.js';
import { buildAgentSpan, buildChatSpan, toSpanId, toTraceId } from '../support/spans.js';

let api: TestApi;
let claim: { caseId: string; revision: number };

beforeEach(async () => {
  api = await openTestApi({ temporalUiUrl: 'http://127.0.0.1:8233' });
  const [{ id, revision }] = (await api.post(createInflatedTrace())).cases;
  claim = { caseId: id, revision };
});
afterEach(() => api.close());

/** A call of `principal` that is exposed to the planner and has no expected input. */
const createUndeclaredCall = (trace: number, principal: string, input: number) => [
  buildAgentSpan({ trace, id: 1, principal: 'planner', from: 0, to: 9000 }),
  buildChatSpan({ trace, id: 2, parent: 1, principal, input, output: 0 }),
];

test('a case returns its claim, its reason and the calculation', async () => {
  const caseDetail = await api.as('retriever').call('getCase', { caseId: claim.caseId.toLowerCase() });
  expect(caseDetail).toMatchObject({
    ...(await api.report()).cases[0],
    statement:
      'writer claims $0.0975 from retriever for 39,000 tokens of unexpected input in 1 call, traced to retriever ' +
      'because it is the nearest principal upstream.',
    restUsd: '0.01',
    waitingFor: 'retriever',
    actions: ['accept', 'dispute', 'comment'],
    largestCall: { observedTokens: 41_000, expected: { tokens: 2000 }, costUsd: '0.1075', causes: [toSpanId(3)] },
    history: [{ step: 'opened' }],
  });
  expect(caseDetail.temporalUrl).toBeUndefined();
  expect((await api.as('writer').call('getCase', { caseId: claim.caseId })).actions).toEqual(['withdraw', 'comment']);

  const { temporalUrl = '' } = await api.operator.call('getCase', { caseId: claim.caseId });
  const [, namespace, workflowId] =
    /\/namespaces\/(.+)\/workflows\/([^/]+)\/[\da-f-]{36}\/user-metadata$/.exec(temporalUrl) ?? [];
  expect(namespace).toBe(api.temporal.namespace);
  expect((await api.temporalContext.client.workflow.getHandle(workflowId).describe()).type).toBe('caseWorkflow');
});

test('an acceptance by the respondent returns the settled case', async () => {
  const settled = await api.as('retriever').call('decideCase', { ...claim, action: 'accept' });
  expect(settled).toMatchObject({ state: 'settled', outcome: 'accepted', actions: ['comment'] });
  expect(settled.history[1]).toMatchObject({ step: 'accepted', onBehalfOf: 'retriever', usd: '0.0975' });
  expect(settled.history[1].actor).toMatch(/^retriever \(key K\d+\)$/);
  expect((await api.as('retriever').call('getReport')).billedUsd).toEqual({ retriever: '0.0975' });
  expect(await api.as('writer').expectError('decideCase', { ...claim, action: 'withdraw' })).toMatch(
    /^409 already_decided/,
  );
  await api.expectVerified();
});

test('a repeated decision takes effect once, by its id or its Idempotency-Key', async () => {
  const retriever = api.as('retriever');
  const accept = { ...claim, action: 'accept' };
  const responses = await Promise.all([
    retriever.send('decideCase', accept, { 'idempotency-key': 'one' }),
    retriever.send('decideCase', accept, { 'idempotency-key': 'one' }),
    retriever.send('decideCase', { ...accept, id: 'one' }),
  ]);
  expect(responses.map((response) => [response.statusCode, response.json().state])).toEqual(
    Array(3).fill([200, 'settled']),
  );
  expect(responses[2].json().history.map(({ step }) => step)).toEqual(['opened', 'accepted', 'settled']);
  const conflictingResponse = await retriever.send(
    'decideCase',
    { ...accept, id: 'two' },
    { 'idempotency-key': 'one' },
  );
  expect(conflictingResponse.json().error).toEqual({
    code: 'invalid',
    message: 'id is given twice with different values.',
  });
});

test("an operator's repeated offer is not treated as the other party's acceptance", async () => {
  const offer = { ...claim, action: 'accept', usd: '0.05', id: 'offer' } as const;
  await api.operator.call('decideCase', offer);
  expect(await api.operator.call('decideCase', offer)).toMatchObject({ state: 'open', waitingFor: 'writer' });
});

test('a key can decide only for its own principal', async () => {
  const accept = { ...claim, action: 'accept' };
  expect(await api.as('writer').expectError('decideCase', accept)).toMatch(/^403 forbidden: Only the respondent/);
  expect(await api.as('writer').expectError('decideCase', { ...accept, as: 'retriever' })).toMatch(/^403/);
  expect(await api.as('retriever').expectError('decideCase', { ...accept, revision: 99 })).toMatch(
    /^409 stale_revision/,
  );
  expect(await api.as('writer').expectError('decideCase', { ...accept, action: 'rule', as: '@operator' })).toMatch(
    /^403/,
  );
  const unknown = await api.as('planner').expectError('decideCase', { ...accept, caseId: 'C999' });
  expect(await api.as('planner').expectError('decideCase', accept)).toBe(unknown.replace('C999', claim.caseId));
  expect(await api.as('retriever').expectError('decideCase', { caseId: claim.caseId, action: 'accept' })).toMatch(
    /revision/,
  );
});

test('a ruling makes the case visible to a third-party payer', async () => {
  const disputed = await api.as('retriever').call('decideCase', { ...claim, action: 'dispute', reason: 'not ours' });
  expect(disputed).toMatchObject({ state: 'escalated', waitingFor: '@operator' });
  expect((await api.operator.call('listCases', { myTurn: true })).items[0].actions).toEqual(['rule', 'comment']);
  const payers = [{ principal: 'planner', usd: '0.05' }];
  await api.operator.call('decideCase', { ...claim, action: 'rule', payers, reason: 'the plan was at fault' });

  const planner = api.as('planner');
  expect(await planner.call('getCase', { caseId: claim.caseId })).toMatchObject({ outcome: 'ruled', actions: [] });
  const { calls } = await planner.call('explainTrace', { traceId: toTraceId(1), spanId: toSpanId(4) });
  expect(calls).toEqual([]);
  const { lines } = await planner.call('getStatement', { period: '2026-11', principal: 'planner' });
  expect(lines.filter(({ item }) => item === 'claim')).toMatchObject([{ usd: '0.05' }]);
  expect((await planner.call('getFlows')).flows).toMatchObject([{ supplier: 'planner', recoveredUsd: '0.05' }]);
});

test('a contest holds billed charges, and is idempotent by id', async () => {
  const contest = { id: 'c', period: '2026-11', respondent: 'writer', reason: 'made for the writer' };
  const opened = await api.as('planner').call('contestCharges', contest);
  expect(opened.statement).toBe('planner contests $0.007 billed for 1 call, and asks writer to take it over.');
  expect((await api.as('planner').call('contestCharges', contest)).id).toBe(opened.id);
  expect((await api.as('writer').call('listCaseCalls', { caseId: opened.id })).items).toMatchObject([
    { heldUsd: '0.007' },
  ]);
  expect(await api.operator.expectError('contestCharges', contest)).toMatch(/^400 invalid: Name the principal/);
  expect(await api.as('planner').expectError('contestCharges', { ...contest, day: '2026-12-01' })).toMatch(
    /not in 2026-11/,
  );
});

test('lists keep their order across pages and apply filters', async () => {
  const sizes = [4000, 9000, 9000, 1000, 80_000, 9000];
  await api.post(sizes.flatMap((input, index) => createUndeclaredCall(index + 2, `team-${index}`, input)));
  for (const sort of ['deadline', 'amount', 'newest'] as const) {
    const paged = await readAllPages((cursor) => api.operator.call('listCases', { sort, limit: 2, cursor }));
    expect(paged).toEqual((await api.operator.call('listCases', { sort })).items);
    expect(paged).toHaveLength(7);
  }
  const { items, next } = await api.operator.call('listCases', { sort: 'amount', limit: 3 });
  expect(items.map((item) => item.claimUsd)).toEqual(['0.2', '0.0975', '0.0225']);
  expect(items[0].statement).toMatch(/^\$0.20 for 1 call by team-4 is quarantined, because another principal/);
  expect(await api.operator.expectError('listCases', { sort: 'newest', cursor: next })).toMatch(
    /^400 invalid: The cursor/,
  );
  expect((await api.operator.call('listCases', { kind: 'claim', state: 'unsettled' })).items).toHaveLength(1);
  expect((await api.operator.call('listCases', { period: '2026-10' })).items).toEqual([]);
  expect((await api.as('writer').call('listCases')).items).toHaveLength(1);
  expect((await api.as('writer').call('listCases', { myTurn: true })).items).toEqual([]);

  const anomalies = await readAllPages((cursor) => api.operator.call('listAnomalies', { limit: 2, cursor }));
  expect(anomalies.map((anomaly) => anomaly.usd)).toEqual([
    '0.2',
    '0.1075',
    '0.0225',
    '0.0225',
    '0.0225',
    '0.01',
    '0.0025',
  ]);
  expect(new Set(anomalies.map((anomaly) => anomaly.traceId)).size).toBe(7);
});

test("paginates a case's calls by held amount", async () => {
  const { cases } = await api.post(
    [2000, 6000, 2000, 4000, 2000].flatMap((input, n) => createUndeclaredCall(n + 2, 'acme', input)),
  );
  const caseId = cases[1].id;
  const calls = await readAllPages((cursor) => api.as('acme').call('listCaseCalls', { caseId, limit: 2, cursor }));
  expect(calls.map((call) => call.heldUsd)).toEqual(['0.015', '0.01', '0.005', '0.005', '0.005']);
  expect(new Set(calls.map((call) => call.traceId)).size).toBe(5);
});

test('spend separates billed, held, quarantined and unpriced amounts, and matches the report', async () => {
  const nextDay = { trace: 3, principal: 'writer', baseUs: Date.parse('2026-11-04') * 1000 };
  const report = await api.post([
    ...createUndeclaredCall(2, 'writer', 4000),
    buildChatSpan({ ...nextDay, id: 1 }),
    buildChatSpan({ ...nextDay, id: 2, model: 'home-made' }),
  ]);
  const { billed, held, quarantined } = report.usd;
  const totalSpend = await api.operator.call('getSpend');
  expect(totalSpend.total).toEqual({
    billedUsd: billed,
    heldUsd: held,
    quarantinedUsd: quarantined,
    calls: 5,
    unpricedCalls: 1,
  });
  expect(totalSpend.byPrincipal.map((row) => row.principal)).toEqual(['writer', 'planner']);

  const writerSpend = await api.as('writer').call('getSpend', { period: '2026-11' });
  expect(writerSpend.byDay).toEqual([
    { day: '2026-11-03', billedUsd: '0', heldUsd: '0.1075', quarantinedUsd: '0.01', calls: 2, unpricedCalls: 0 },
    { day: '2026-11-04', billedUsd: '0.0035', heldUsd: '0', quarantinedUsd: '0', calls: 2, unpricedCalls: 1 },
  ]);
  expect(writerSpend.byModel).toMatchObject([{ calls: 3 }, { model: 'home-made', unpricedCalls: 1 }]);
  expect(writerSpend.byService).toMatchObject([{ service: 'writer-agent' }]);
  expect((await api.as('writer').call('getSpend', { period: '2020-01' })).total.billedUsd).toBe('0');

  const flow = { supplier: 'retriever', emitter: 'writer', claimedUsd: '0.0975', recoveredUsd: '0' };
  expect((await api.as('retriever').call('getFlows')).flows).toMatchObject([flow]);
  expect((await api.as('planner').call('getFlows')).flows).toEqual([]);
});
