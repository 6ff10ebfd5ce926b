import { afterAll, beforeAll, expect, test } from 'vitest';
import { parseUsd, sumMoney } from '../../src/common/money.js';
import { openTestApi, type TestApi } from '../support/api.js';
import { createInflatedTrace } from '../support/ledger.js';
import { buildAgentSpan, buildChatSpan, buildSpan, toSpanId, toTraceId } from '../support/spans.js';

let api: TestApi;
beforeAll(async () => {
  api = await openTestApi();
  await api.post(createInflatedTrace());
});
afterAll(() => api.close());

const calculateTotal = (lines: { usd: string }[]) => sumMoney(lines.map((line) => parseUsd(line.usd)));
const getTraceAs = (callerName: string, trace = 1) =>
  api.as(callerName).call('getTrace', { traceId: toTraceId(trace) });
const formatOutline = ({ spans }: Awaited<ReturnType<typeof getTraceAs>>) =>
  spans.map(
    (traceSpan) =>
      `${' '.repeat(traceSpan.depth)}${traceSpan.principal} ${traceSpan.name ?? '-'}${traceSpan.causesExcess ? ' !' : ''}`,
  );

test("the operator sees the whole trace, and each call's shares sum to its cost", async () => {
  const trace = await getTraceAs('operator');
  expect(formatOutline(trace)).toEqual([
    'planner invoke_agent planner',
    ' planner chat gpt-4o-2024-08-06',
    ' retriever invoke_agent retriever !',
    '  writer chat gpt-4o-2024-08-06',
  ]);
  expect(trace).toMatchObject({ partial: false, costUsd: '0.1145', settings: { attribution: { spanRatio: 3 } } });
  expect(trace.calls[1].arithmetic).toMatchObject([
    { unit: 'input', count: 41_000, per: 1_000_000, priceUsd: '2.5', usd: '0.1025' },
    { unit: 'output', count: 500, priceUsd: '10', usd: '0.005' },
  ]);
  for (const call of trace.calls) expect(calculateTotal(call.shares)).toBe(calculateTotal(call.arithmetic));
});

test('a principal sees only the foreign spans that its case requires', async () => {
  const [planner, retriever, writer] = await Promise.all(
    ['planner', 'retriever', 'writer'].map((callerName) => getTraceAs(callerName)),
  );
  expect(formatOutline(planner)).toEqual(['planner invoke_agent planner', ' planner chat gpt-4o-2024-08-06']);
  expect(formatOutline(retriever)).toEqual(['retriever invoke_agent retriever !', ' writer -']);
  expect(formatOutline(writer)).toEqual(['retriever - !', ' writer chat gpt-4o-2024-08-06']);
  expect(JSON.stringify(planner)).not.toMatch(/retriever|writer/);
  expect(JSON.stringify([retriever, writer])).not.toMatch(new RegExp(`planner|"${toSpanId(1)}"`));
  expect(retriever.calls).toMatchObject([{ costUsd: '0.1075', holds: [{ claimUsd: '0.0975' }] }]);
  expect(await api.as('outsider').expectError('getTrace', { traceId: toTraceId(1) })).toMatch(/^404/);
});

test("adding a span to another's trace shows a principal only that span", async () => {
  await api.post([
    ...createInflatedTrace({ trace: 2 }),
    buildSpan({ trace: 2, id: 4, parent: 3, principal: 'outsider' }),
  ]);
  const [view, explained] = [
    await getTraceAs('outsider', 2),
    await api.as('outsider').call('explainTrace', { traceId: toTraceId(2) }),
  ];
  expect(formatOutline(view)).toEqual(['outsider work']);
  expect(JSON.stringify([view, explained])).not.toMatch(/planner|retriever|writer/);
});

test('hides one supplier from another', async () => {
  const trace = 3;
  await api.post([
    buildAgentSpan({ trace, id: 1, principal: 'alpha', forwarded: 30_000 }),
    buildAgentSpan({ trace, id: 2, principal: 'beta', forwarded: 9000 }),
    buildChatSpan({ trace, id: 3, principal: 'writer', input: 41_000, declared: 2000 }),
  ]);
  const view = await getTraceAs('beta', trace);
  expect(JSON.stringify([view, await api.as('beta').call('explainTrace', { traceId: toTraceId(3) })])).not.toMatch(
    'alpha',
  );
  expect(view.calls[0].split?.inherited).toMatchObject([
    { supplier: 'beta', excess: 9000 },
    { supplier: '', excess: 30_000 },
  ]);
  expect((await getTraceAs('writer', trace)).calls[0].holds).toHaveLength(2);
});

test('postings explain what is billed, through a repricing and a late child', async () => {
  const options = { trace: 4, principal: 'acme', model: 'gpt-4o-mini' };
  const parent = buildChatSpan({ ...options, id: 1, from: 0, to: 9000 });
  parent.attributes.set('gen_ai.operation.name', 'invoke_agent');
  await api.post([parent]);
  await api.operator.call('putPrices', {
    rules: [{ kind: 'discount', provider: 'openai', model: 'gpt-4o-mini', percent: '50' }],
  });
  await api.post();
  const explain = () => api.as('acme').call('explainTrace', { traceId: toTraceId(4) });
  const [repriced] = (await explain()).calls;
  expect(repriced).toMatchObject({
    costUsd: '0.000105',
    earlier: [{ revision: 1, costUsd: '0.00021' }],
    postings: [
      { usd: '0.00021', period: '2026-11', seq: expect.any(Number) },
      { usd: '-0.00021', seq: expect.any(Number) },
      { usd: '0.000105' },
    ],
  });
  expect(repriced.arithmetic[0]).toMatchObject({ priceUsd: '0.075', listPriceUsd: '0.15' });

  await api.post([buildChatSpan({ ...options, id: 2, parent: 1 })]);
  const { calls, formerCalls } = await explain();
  expect(calls).toMatchObject([{ spanId: toSpanId(2), postings: [{ usd: '0.000105' }] }]);
  expect(formerCalls.map((call) => [call.spanId, calculateTotal(call.postings)])).toEqual([[toSpanId(1), 0n]]);
});

test('an unpriced call has no cost, and includes a suggested fix', async () => {
  await api.post([buildChatSpan({ trace: 5, model: 'home-made' })]);
  const [call] = (await getTraceAs('acme', 5)).calls;
  expect(call.costUsd).toBeUndefined();
  expect(call.unpriced).toMatchObject({ code: 'unknown-model', fix: expect.stringContaining('prices set') });
});

test('paginates a chain of 50,000 spans', async () => {
  const createChainSpan = (id: number) =>
    (id % 10 ? buildSpan : buildChatSpan)({
      trace: 6,
      id,
      parent: id > 1 ? id - 1 : undefined,
      from: id,
      responseId: `r${id}`,
    });
  await api.post(Array.from({ length: 50_000 }, (_, index) => createChainSpan(index + 1)));
  const acme = api.as('acme');
  const page = await acme.call('getTrace', { traceId: toTraceId(6), focus: toSpanId(49_200) });
  expect(page).toMatchObject({ spanCount: 50_000, offset: 49_000 });
  expect([page.spans.length, page.calls.length]).toEqual([500, 50]);
  const last = await acme.call('getTrace', { traceId: toTraceId(6), cursor: page.next });
  expect([last.spans.at(-1)?.depth, last.next]).toEqual([49_999, undefined]);
  expect((await acme.call('explainTrace', { traceId: toTraceId(6) })).calls).toHaveLength(100);

  await api.post([createChainSpan(50_001)]);
  expect(await acme.expectError('getTrace', { traceId: toTraceId(6), cursor: page.next })).toMatch(
    /^409 stale_revision/,
  );
});

test("a gateway's trace reports that its call is billed elsewhere, and reveals that trace id only to its participants", async () => {
  const call = { responseId: 'chatcmpl-Cj4xzvxxhTcFqIdven62KgHXNPUCI' };
  await api.post([
    buildChatSpan({ ...call, trace: 71, to: 2000 }),
    buildChatSpan({ ...call, trace: 72, principal: 'proxy' }),
  ]);
  const explain = (callerName: string, trace: number) =>
    api.as(callerName).call('explainTrace', { traceId: toTraceId(trace) });
  expect(await explain('operator', 71)).toMatchObject({
    calls: [{ spans: [{ otherTraces: [toTraceId(72)] }] }],
    billedElsewhere: [],
  });
  expect(await explain('operator', 72)).toMatchObject({
    calls: [],
    billedElsewhere: [{ otherTraces: [toTraceId(71)] }],
  });
  const [asProxy, asClient] = [await explain('proxy', 72), await explain('acme', 71)];
  expect(asProxy.billedElsewhere).toMatchObject([{ otherTraces: [] }]);
  expect(JSON.stringify(asProxy)).not.toMatch(new RegExp(`acme|${toTraceId(71)}`));
  expect(JSON.stringify(asClient)).not.toMatch(new RegExp(`proxy|${toTraceId(72)}`));
  expect(await api.as('proxy').expectError('getTrace', { traceId: toTraceId(71) })).toMatch(/^404/);
});
