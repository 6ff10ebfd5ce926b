import { sql } from 'kysely';
import { describe, expect } from 'vitest';
import { storeDecision } from '../../src/cases/decision-service.js';
import { parseUsd, toUsd } from '../../src/common/money.js';
import { OPERATOR } from '../../src/common/operator.js';
import { getPeriodAt } from '../../src/common/time.js';
import type { Db } from '../../src/database/connection.js';
import { importBatches } from '../../src/ingest/import-service.js';
import { upsertRules } from '../../src/reconciliation/rule-change-service.js';
import { pruneTraces } from '../../src/traces/retention-service.js';
import { closePeriodNow } from '../../src/workers/requests.js';
import { createInflatedTrace } from '../support/ledger.js';
import { ledgerTest, setDiscount } from '../support/ledger-test.js';
import { buildAgentSpan, buildChatSpan, START_US, toSpanId, toTraceId } from '../support/spans.js';

const test = ledgerTest.concurrent;

async function getBilledByPeriod(db: Db) {
  const { rows } = await sql<{ period: string; amount: bigint }>`
    select period, sum(amount) as amount from entries where account = 'billed' group by period`.execute(db);
  return Object.fromEntries(rows.map(({ period, amount }) => [period, toUsd(amount)]));
}

describe('decided calls', () => {
  const createRelayedTrace = (trace: number, declared: number) => [
    buildAgentSpan({ trace, id: 1, principal: 'retriever', from: 0, to: 60_000 }),
    buildChatSpan({
      trace,
      id: 3,
      parent: 1,
      principal: 'proxy',
      input: 40_000,
      output: 0,
      declared,
      responseId: `r${trace}`,
    }),
  ];
  /** The client span of trace 1's call, which shows that the proxy only relayed it. */
  const client = buildChatSpan({
    id: 1,
    principal: 'retriever',
    from: 0,
    to: 60_000,
    input: 40_000,
    output: 0,
    responseId: 'r1',
  });

  for (const settled of [true, false]) {
    test(`a call that is merged into another reverses its own shares, ${settled ? 'after' : 'before'} settlement`, async ({
      ledger,
    }) => {
      await ledger.post([...createRelayedTrace(1, 2000), ...createRelayedTrace(2, 12_000)]);
      const accept = { action: 'accept', as: 'retriever' } as const;
      if (settled) await ledger.decide('C1', accept);
      else await storeDecision(ledger.db, { ...accept, id: 'a', caseId: 'C1', revision: 1, actor: 'test' });
      const { calls, billedUsd } = await ledger.post([client]);
      expect([calls, billedUsd]).toEqual([2, { proxy: '0.03', retriever: '0.17' }]);
    });
  }

  test('a call that is repriced to zero and back keeps its proportions', async ({ ledger }) => {
    await ledger.post(createInflatedTrace());
    await storeDecision(ledger.db, {
      action: 'accept',
      as: 'retriever',
      id: 'a',
      caseId: 'C1',
      revision: 1,
      actor: 'test',
    });
    await setDiscount(ledger.db, 100);
    expect((await ledger.post()).usd).toEqual({ total: '0', billed: '0', held: '0', quarantined: '0' });
    await setDiscount(ledger.db, 0);
    expect((await ledger.post()).billedUsd).toEqual({ planner: '0.007', retriever: '0.0975', writer: '0.01' });
  });

  test('a call that a second instrumentation also reports keeps its decision', async ({ ledger }) => {
    await ledger.post(createInflatedTrace());
    await ledger.decide('C1', { action: 'accept', as: 'retriever' });
    const inner = { id: 5, parent: 4, from: 4001, to: 4499, principal: 'writer', scope: 'http' };
    const { calls, cases, billedUsd } = await ledger.post([buildChatSpan({ ...inner, input: 41_000, output: 500 })]);
    expect([calls, cases.length]).toEqual([2, 1]);
    expect(billedUsd).toEqual({ planner: '0.007', retriever: '0.0975', writer: '0.01' });
  });
});

test('gateway-reported usage moves the client’s money only into a case', async ({ ledger }) => {
  const createGatewaySpan = (input: number) =>
    buildChatSpan({ id: 2, parent: 1, from: 1100, to: 1400, principal: 'gateway', responseId: 'r', input });
  expect((await ledger.post([createGatewaySpan(1400)])).billedUsd).toEqual({ gateway: '0.0045' });
  const mergedReport = await ledger.post([buildChatSpan({ principal: 'client', responseId: 'r' })]);
  expect([mergedReport.calls, mergedReport.billedUsd, mergedReport.usd.quarantined]).toEqual([
    1,
    { client: '0.0035' },
    '0.001',
  ]);

  await ledger.decide('C1', { action: 'accept', as: 'client' });
  const increasedReport = await ledger.post([createGatewaySpan(9400)]);
  expect([increasedReport.billedUsd, increasedReport.usd.quarantined]).toEqual([{ client: '0.0045' }, '0.02']);
});

test.for([
  ['rises faster than the rest', '40', { client: '0.0065', gateway: '0.004' }],
  ['falls while the rest does not', '5', { client: '0.003', gateway: '0.0005' }],
])(
  'whoever was ruled to pay a gateway’s excess still pays it when its rate %s',
  async ([, output, billed], { ledger }) => {
    const gateway = buildChatSpan({
      id: 2,
      parent: 1,
      from: 1100,
      to: 1400,
      principal: 'gateway',
      responseId: 'r',
      output: 200,
    });
    await ledger.post([buildChatSpan({ principal: 'client', responseId: 'r' }), gateway]);
    await ledger.decide('C1', { action: 'dispute', as: 'client' });
    const payers = [{ principal: 'gateway', amount: parseUsd('0.001') }];
    await ledger.decide('C1', { action: 'rule', as: OPERATOR, payers });

    const rate = { kind: 'rate', provider: 'openai', model: 'gpt-4o', tier: 'standard', aboveTokens: 0 } as const;
    await upsertRules(ledger.db, 'price', [{ ...rate, prices: { input: '2.5', output } }], 'test');
    const { billedUsd, cases } = await ledger.post();
    expect([billedUsd, cases.length]).toEqual([billed, 1]);
  },
);

test('a case’s causes follow its calls as they are repriced, moved and released', async ({ ledger }) => {
  const getCauses = async () =>
    (await ledger.report()).cases.map((summary) =>
      summary.causes?.map((cause) => `${Number(cause.traceId)} ${cause.usd}`),
    );
  const [{ revision }] = (await ledger.post(createInflatedTrace())).cases;
  await ledger.post([...createInflatedTrace({ trace: 2 }), ...createInflatedTrace({ trace: 3 })]);
  await ledger.decide('C1', { action: 'accept', as: 'retriever', revision });
  expect(await getCauses()).toEqual([['1 0.0975'], ['2 0.0975', '3 0.0975']]);

  await setDiscount(ledger.db, 20);
  const correctedSpan = {
    trace: 2,
    id: 4,
    parent: 3,
    principal: 'writer',
    input: 41_000,
    output: 501,
    declared: 41_000,
  };
  await ledger.post([buildChatSpan(correctedSpan)]);
  expect(await getCauses()).toEqual([['1 0.078'], ['3 0.078']]);
});

test('late children replace a billed parent, as a correction after the close', async ({ ledger }) => {
  const usage = { 'gen_ai.usage.input_tokens': 2000, 'gen_ai.usage.output_tokens': 200 };
  const model = { 'gen_ai.provider.name': 'openai', 'gen_ai.request.model': 'gpt-4o-2024-08-06' };
  await ledger.post([buildAgentSpan({ id: 1, to: 60_000, attributes: { ...usage, ...model } })]);
  await closePeriodNow(ledger.temporalContext, '2026-11', 'test');
  const cached = buildChatSpan({ id: 3, parent: 1, cacheRead: 800 });
  const { calls, billedUsd } = await ledger.post([buildChatSpan({ id: 2, parent: 1 }), cached]);
  expect([calls, billedUsd]).toEqual([2, { acme: '0.006' }]);
  expect(await getBilledByPeriod(ledger.db)).toEqual({ '2026-11': '0.007', [getPeriodAt(new Date())]: '-0.001' });
});

test('a call belongs to the period in which it started, and is priced once it has a rate', async ({ ledger }) => {
  const baseUs = Date.parse('2026-11-01') * 1000 - 2_000_000;
  const spanOptions = { baseUs, model: 'house-model' };
  expect(
    await ledger.post([buildChatSpan({ ...spanOptions, id: 1, to: 9000 }), buildChatSpan({ ...spanOptions, id: 2 })]),
  ).toMatchObject({
    unpricedCalls: 2,
  });
  const rate = { kind: 'rate', provider: 'openai', model: 'house-model', tier: 'standard', aboveTokens: 0 } as const;
  await upsertRules(ledger.db, 'price', [{ ...rate, prices: { input: '1', output: '10' } }], 'test');
  expect(await ledger.post()).toMatchObject({ unpricedCalls: 0 });
  expect(await getBilledByPeriod(ledger.db)).toEqual({ '2026-10': '0.002', '2026-11': '0.002' });
});

describe('pruning', () => {
  const messages = JSON.stringify([{ role: 'user', parts: [{ type: 'text', content: 'A long day. '.repeat(200) }] }]);
  /** Only its messages give the writer's call an expected input. */
  const spans = [
    buildAgentSpan({ id: 1, principal: 'planner', to: 60_000 }),
    buildChatSpan({ id: 2, parent: 1, principal: 'writer', attributes: { 'gen_ai.input.messages': messages } }),
  ];

  test('a span that is sent again is not billed again, and a new rate keeps the verdict', async ({ ledger }) => {
    const before = await ledger.post(spans);
    expect(before.billedUsd).toEqual({ writer: '0.0035' });
    expect([await pruneTraces(ledger.db, '2026-12-01'), await pruneTraces(ledger.db, '2026-12-01')]).toEqual([1, 0]);
    await setDiscount(ledger.db, 50);
    expect((await ledger.post()).billedUsd).toEqual({ writer: '0.00175' });
    expect(await ledger.post(spans)).toMatchObject({ spans: 2, calls: 1, billedUsd: { writer: '0.00175' }, cases: [] });
  });

  test('a trace is not pruned while it has an undecided hold', async ({ ledger }) => {
    await ledger.post(createInflatedTrace());
    expect(await pruneTraces(ledger.db, '2026-12-01')).toBe(0);
    await ledger.decide('C1', { action: 'accept', as: 'retriever' });
    expect(await pruneTraces(ledger.db, '2026-12-01')).toBe(1);
  });

  test('spans that come after their pruned log records are billed', async ({ ledger }) => {
    const { resource } = buildChatSpan();
    const ids = { traceId: toTraceId(1), spanId: toSpanId(1), name: 'gen_ai.user.message', timeUs: START_US };
    const logs = [{ ...ids, body: { content: 'Hello there' }, attributes: new Map(), resource }];
    await importBatches(ledger.db, [{ spans: [], logs, deadLetters: [] }]);
    await ledger.post();
    expect(await pruneTraces(ledger.db, '2026-12-01')).toBe(1);
    expect(await ledger.post([buildChatSpan()])).toMatchObject({ billedUsd: { acme: '0.0035' }, setAside: [] });
  });
});
