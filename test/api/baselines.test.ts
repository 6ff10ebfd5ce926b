import { afterAll, beforeAll, expect, test } from 'vitest';
import { renderBaseline, renderCallBaseline } from '../../src/cli/views/baseline.js';
import { DAY_MS } from '../../src/common/time.js';
import { openTestApi, readAllPages, type TestApi } from '../support/api.js';
import { buildAgentSpan, buildChatSpan, buildToolSpan, START_US, toTraceId } from '../support/spans.js';

let api: TestApi;
let traceCount = 0;
beforeAll(async () => {
  api = await openTestApi();
});
afterAll(() => api.close());

/** `count` traces on the `day`th day, in which retriever calls `principal` with `input` tokens. */
const createTraces = (principal: string, day: number, count: number, input: number) =>
  Array.from({ length: count }).flatMap(() => {
    const common = { trace: ++traceCount, baseUs: START_US + day * DAY_MS * 1000 + traceCount * 1e7 };
    return [
      buildAgentSpan({ ...common, id: 1, principal: 'retriever', to: 9000 }),
      buildAgentSpan({ ...common, id: 2, parent: 1, principal, to: 8000 }),
      buildChatSpan({ ...common, id: 3, parent: 2, principal, input }),
    ];
  });

const listCases = async (principal: string) => (await api.as(principal).call('listCases')).items;
const listOpenCases = async (principal: string) =>
  (await listCases(principal)).filter(({ state }) => state !== 'settled');
const getFirstBaseline = async (principal: string) => (await api.as(principal).call('listBaselines')).items[0];
const countRevisedTraces = async () =>
  (await api.db.selectFrom('traces').select('traceId').where('revision', '>', 1).execute()).length;

test('quarantine is released once the site has a baseline, and later learning reprocesses nothing', async () => {
  await api.post(createTraces('writer', 0, 4, 2000));
  expect(await listCases('writer')).toMatchObject([{ kind: 'quarantine', state: 'open', calls: 4 }]);
  expect(await getFirstBaseline('writer')).toMatchObject({ name: 'writer', caller: 'retriever', state: 'learning' });

  await api.post(createTraces('writer', 0, 16, 2000));
  expect(await listCases('writer')).toMatchObject([{ kind: 'quarantine', outcome: 'released' }]);
  expect(await countRevisedTraces()).toBe(4);
  expect((await api.post(createTraces('writer', 1, 100, 2400))).usd).toMatchObject({ held: '0', quarantined: '0' });
  expect(await countRevisedTraces()).toBe(4);
});

test('a case and an explanation show the stored version that the call was tested against', async () => {
  await api.post(createTraces('writer', 2, 3, 10_000));
  const [{ id: caseId }] = await listOpenCases('writer');
  const { largestCall } = await api.as('retriever').call('getCase', { caseId });
  // Expected is the top of the 2% bin that holds 2,400.
  const baseline = {
    measure: 'input',
    value: 10_000,
    expected: 2440,
    limit: 7320,
    sampleCount: 120,
    lastDay: '2026-11-04',
  };
  expect(largestCall).toMatchObject({ expected: { tokens: 2440, from: 'baseline' }, excessTokens: 7560, baseline });
  expect(largestCall.baseline.buckets.map(({ count }) => count)).toEqual([20, 100]);
  const { calls } = await api.operator.call('explainTrace', { traceId: largestCall.traceId });
  expect(calls[0].baseline).toEqual(largestCall.baseline);
  expect([renderCallBaseline(largestCall.baseline)].flat(9).join('\n')).toMatch(
    /█ 100\n.*7,320 .* limit\n.*10,000 {2}◀ this call/,
  );
});

test('only the emitter and the operator see or reset a baseline', async () => {
  const { id: baselineId } = await getFirstBaseline('writer');
  expect((await api.as('retriever').call('listBaselines')).items).toEqual([]);
  for (const name of ['getBaseline', 'resetBaseline'] as const) {
    expect(await api.as('retriever').expectError(name, { baselineId })).toMatch(/^404/);
  }
  const baseline = await api.operator.call('getBaseline', { baselineId });
  expect(baseline).toMatchObject({ state: 'shifted', days: [{ count: 20 }, { count: 100 }, { count: 3 }] });
  expect([renderBaseline(baseline)].flat(9).join('\n')).toContain(`baselines reset ${baselineId}`);
});

test('a withdrawal can accept the size as normal, and a plain one does not', async () => {
  const withdraw = async (acceptAsNormal: boolean) => {
    const [{ id: caseId, revision }] = await listOpenCases('writer');
    const decision = { caseId, revision, acceptAsNormal };
    if (acceptAsNormal) {
      expect(await api.as('retriever').expectError('decideCase', { ...decision, action: 'accept' })).toMatch(
        /^400.*withdraw/,
      );
    }
    await api.as('writer').call('decideCase', { ...decision, action: 'withdraw' });
  };
  await withdraw(false);
  await api.post(createTraces('writer', 3, 2, 10_000));
  await withdraw(true);
  await api.post([...createTraces('writer', 4, 150, 2000), ...createTraces('writer', 5, 2, 11_000)]);
  expect(await listOpenCases('writer')).toEqual([]);
  await api.post(createTraces('writer', 6, 1, 90_000));
  expect(await listOpenCases('writer')).toMatchObject([{ respondent: 'retriever', calls: 1 }]);
});

test('a reset shows the amount first, and releases the holds from its day only', async () => {
  await api.post(
    [0, 1, 2].flatMap((day) => createTraces('editor', day, day === 0 ? 30 : 4, day === 0 ? 2000 : 20_000)),
  );
  const getHeldCallCount = async () => (await listOpenCases('editor')).reduce((sum, { calls }) => sum + calls, 0);
  const { id: baselineId } = await getFirstBaseline('editor');
  const preview = await api.as('editor').call('resetBaseline', { baselineId, dryRun: true });
  expect(preview).toMatchObject({ fromDay: '2026-11-05', heldCalls: 4, heldUsd: '0.204', tracesToRework: 0 });
  await api.post();
  expect(await getHeldCallCount()).toBe(8);

  expect(await api.as('editor').call('resetBaseline', { baselineId })).toEqual({ ...preview, tracesToRework: 4 });
  await api.post(createTraces('editor', 3, 4, 21_000));
  expect(await getHeldCallCount()).toBe(4);
});

test("lists page through every site, and hide the names of other principals' tools", async () => {
  const common = { trace: ++traceCount, parent: 1, principal: 'helper' };
  await api.post([
    buildAgentSpan({ ...common, id: 1, parent: undefined, to: 9000 }),
    buildChatSpan({ ...common, id: 2 }),
    buildToolSpan({ ...common, id: 3, principal: 'crm', tool: 'secret_tool' }),
    buildChatSpan({ ...common, id: 4, input: 2000 }),
  ]);
  const all = await readAllPages((cursor) => api.operator.call('listBaselines', { limit: 1, cursor }));
  expect(all.map(({ principal, after }) => [principal, after])).toEqual([
    ['editor', undefined],
    ['helper', 'crm: secret_tool'],
    ['helper', undefined],
    ['writer', undefined],
  ]);
  expect(await getFirstBaseline('helper')).toMatchObject({ after: 'crm' });
});

test('learnBaselines=false keeps the strict rule, and turning it on releases that quarantine', async () => {
  await api.configure('attribution', { learnBaselines: false });
  await api.post(createTraces('strict', 0, 20, 2000));
  expect(await listOpenCases('strict')).toMatchObject([{ kind: 'quarantine', calls: 20 }]);
  await api.configure('attribution', { learnBaselines: true });
  await api.post();
  expect(await listOpenCases('strict')).toEqual([]);
  const { calls } = await api.operator.call('explainTrace', { traceId: toTraceId(traceCount) });
  expect(calls).toMatchObject([{ class: 'normal', expected: { from: 'baseline' } }]);
  await api.expectVerified();
});
