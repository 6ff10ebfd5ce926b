// Contests of one statement line, and what principals other than a case's two parties can read.
import { afterAll, beforeAll, expect, test } from 'vitest';
import type { Operation } from '../../src/api/operation.js';
import { type OperationName, operations } from '../../src/api/operations/index.js';
import { openTestApi, type TestApi } from '../support/api.js';
import { createInflatedTrace } from '../support/ledger.js';
import { buildAgentSpan, buildChatSpan, toTraceId } from '../support/spans.js';

const period = '2026-11';
let api: TestApi;
let claimId: string;

beforeAll(async () => {
  api = await openTestApi();
  for (const principal of ['supplier', 'emitter', 'named', 'payer']) await api.getToken(principal);
  await api.operator.call('putShare', { supplier: 'supplier', basisPoints: 5000, fromDay: '2026-01-01' });
  const forwarded = { 'spanledger.context.forwarded_tokens': 3000 };
  const report = await api.post([
    ...createInflatedTrace(),
    buildAgentSpan({ trace: 2, id: 1, principal: 'supplier', to: 50_000, attributes: forwarded }),
    buildChatSpan({ trace: 2, id: 2, parent: 1, principal: 'emitter', input: 4321, output: 500, declared: 4321 }),
    buildChatSpan({ trace: 3, principal: 'supplier', input: 100_000, output: 500 }),
  ]);
  claimId = report.cases[0].id;
});
afterAll(async () => {
  await api.expectVerified();
  await api.close();
});

const listLines = async (principal: string) =>
  (await api.as(principal).call('getStatement', { period, principal })).lines;

/** Calls every GET operation that these values can address, and returns the successful responses by name. */
async function readEveryRoute(principal: string, values: Record<string, string>) {
  const bodies: Record<string, string> = {};
  for (const [name, operation] of Object.entries<Operation>(operations).filter(([, { method }]) => method === 'GET')) {
    const input = Object.entries({ ...values, period, principal }).filter(([field]) => field in operation.input.shape);
    const { statusCode, body } = await api.as(principal).send(name as OperationName, Object.fromEntries(input));
    if (statusCode === 200) bodies[name] = body;
  }
  return bodies;
}

const listMatchingRoutes = (bodies: Record<string, string>, pattern: RegExp) =>
  Object.keys(bodies).filter((name) => pattern.test(bodies[name]));

test.each([
  ['supplier', 'share'],
  ['emitter', 'inherited'],
] as const)('%s contests exactly its %s line, and again after a withdrawal', async (principal, item) => {
  const client = api.as(principal);
  const linesBefore = await listLines(principal);
  const line = linesBefore.find((candidate) => candidate.item === item);
  const target = { period, day: line.day, model: line.model, item, counterparty: line.counterparty };
  const contest = { ...target, reason: 'Not agreed' };
  expect(linesBefore).toHaveLength(2);
  expect(await client.call('previewContest', target)).toEqual({ usd: line.usd, calls: 1 });
  expect(await client.expectError('contestCharges', { ...contest, expectedUsd: '9' })).toMatch(/^409 conflict/);

  for (const _attempt of [1, 2]) {
    const {
      id: caseId,
      revision,
      heldUsd,
    } = await client.call('contestCharges', { ...contest, expectedUsd: line.usd });
    expect(heldUsd).toBe(line.usd);
    expect(await listLines(principal)).toEqual(linesBefore.filter(({ id }) => id !== line.id));
    await client.call('decideCase', { caseId, revision, action: 'withdraw' });
    expect(await listLines(principal)).toEqual(linesBefore);
    await api.expectVerified();
  }
});

test("the respondent to a contested share sees nothing of the emitter's call", async () => {
  const contest = { period, item: 'share', respondent: 'named', reason: 'Their job' } as const;
  const { id: caseId, revision } = await api.as('supplier').call('contestCharges', contest);
  const values = { caseId, traceId: toTraceId(2) };
  const callDetails = /emitter-agent|\b4321\b|0\.0158025/;
  expect(listMatchingRoutes(await readEveryRoute('emitter', values), callDetails)).toContain('getTrace');

  expect(listMatchingRoutes(await readEveryRoute('named', values), callDetails)).toEqual([]);
  await api.as('named').call('decideCase', { caseId, revision, action: 'accept' });
  const bodies = await readEveryRoute('named', values);
  expect(Object.keys(bodies)).toEqual(expect.arrayContaining(['getCase', 'listCaseCalls', 'getSpend', 'exportFocus']));
  expect(listMatchingRoutes(bodies, callDetails)).toEqual([]);
});

test('a payer by ruling finds the case, and sees only the ruling and its own amount', async () => {
  const decision = { caseId: claimId, revision: 1 };
  await api
    .as('retriever')
    .call('decideCase', { ...decision, action: 'accept', usd: '0.0333', reason: 'private offer' });
  await api.as('writer').call('decideCase', { ...decision, action: 'dispute', reason: 'private refusal' });
  const payers = [
    { principal: 'payer', usd: '0.02' },
    { principal: 'retriever', usd: '0.0111' },
  ];
  const ruled = await api.operator.call('decideCase', { ...decision, action: 'rule', payers, reason: 'Shared cache' });
  expect(ruled.statement).toMatch(/It was settled for \$0\.0311\.$/);

  expect((await api.as('payer').call('listCases')).items).toMatchObject([
    { id: claimId, claimUsd: '0.02', payerOnly: true },
  ]);
  expect((await api.as('payer').call('getCase', { caseId: claimId })).history).toMatchObject([
    { step: 'ruled', reason: 'Shared cache' },
  ]);
  const bodies = await readEveryRoute('payer', { caseId: claimId, traceId: toTraceId(1) });
  expect(listMatchingRoutes(bodies, /private |writer-agent|\b41000\b|0\.(?:0333|0111|0311|0975|1075)\b/)).toEqual([]);
});
