import { afterEach, beforeEach, expect, test } from 'vitest';
import { openTestApi, readAllPages, type TestApi } from '../support/api.js';
import { buildOutputAttributes, buildToolResultAttributes } from '../support/content.js';
import { buildChatSpan, buildToolSpan, START_US, toSpanId, toTraceId } from '../support/spans.js';

let api: TestApi;
beforeEach(async () => {
  api = await openTestApi();
});
afterEach(() => api.close());

const SECRET = ['ghp', 'x7Kq2LmP9vRt4YwZ8nBc3JdF6hGs1AeU5oXi'].join('_');
const createSecretSource = (trace: number, principal: string) =>
  buildToolSpan({ trace, id: 1, principal, attributes: buildToolResultAttributes('c1', `the token is ${SECRET}`) });
const createSecretEcho = (trace: number, id: number, principal: string) =>
  buildChatSpan({ trace, id, principal, attributes: buildOutputAttributes(`Use ${SECRET} to sign in`) });

test('each principal sees a shared finding with the cost of its own calls, and none can dismiss it', async () => {
  const spans = [
    createSecretSource(1, 'retriever'),
    createSecretEcho(1, 2, 'writer'),
    createSecretEcho(1, 3, 'editor'),
  ];
  const findingId = (await api.post([...spans, buildChatSpan({ id: 4, principal: 'bystander' })])).findings[0].id;
  const getFindingAs = (callerName: string) => api.as(callerName).call('getFinding', { findingId });
  expect(await getFindingAs('operator')).toMatchObject({ affected: { calls: 2, usd: '0.007' }, mayDismiss: true });
  expect(await getFindingAs('writer')).toMatchObject({ affected: { calls: 1, usd: '0.0035' }, mayDismiss: false });
  expect(await getFindingAs('retriever')).toMatchObject({
    affected: { calls: 0 },
    events: [{ causalSpanId: toSpanId(1) }],
  });

  const trace = await api.as('retriever').call('getTrace', { traceId: toTraceId(1) });
  expect(trace.spans.map((span) => span.outline)).toEqual([false, true, true]);
  expect(trace.calls).toEqual([]);
  expect((await api.as('bystander').call('listFindings')).items).toEqual([]);
  expect(await api.as('bystander').expectError('getFinding', { findingId })).toMatch(/^404/);

  const dismissal = { findingId, reason: 'rotated' };
  expect(await api.as('retriever').expectError('dismissFinding', dismissal)).toMatch(/^403/);
  expect(await api.operator.expectError('acceptDrift', dismissal)).toMatch(/^400 invalid: .* not a drift/);
  expect((await api.operator.call('dismissFinding', dismissal)).dismissed).toMatchObject({ reason: 'rotated' });
  expect((await api.as('writer').call('listFindings')).items).toEqual([]);
  expect((await api.as('writer').call('listFindings', { state: 'dismissed' })).items).toHaveLength(1);
});

test("a principal's dismissal lasts until the finding involves another principal", async () => {
  const findingId = (await api.post([createSecretSource(1, 'retriever')])).findings[0].id;
  await api.as('retriever').call('dismissFinding', { findingId, reason: 'a test key' });
  expect((await api.post([createSecretSource(2, 'retriever')])).findings).toEqual([]);

  await api.post([createSecretEcho(3, 1, 'writer')]);
  const finding = await api.as('writer').call('getFinding', { findingId });
  expect(finding.dismissed).toBeUndefined();
  expect(finding.recurrences?.traceIds).toEqual([toTraceId(3)]);
  expect(JSON.stringify(finding)).not.toMatch('retriever');
});

test('a principal accepts its own drift, which is then not reported again', async () => {
  const createPaymentCalls = (from: number, count: number, currency: string) =>
    Array.from({ length: count }, (_, n) => {
      const attributes = { 'gen_ai.tool.call.arguments': JSON.stringify({ currency }) };
      return buildToolSpan({ trace: from + n, tool: 'pay', baseUs: START_US + (from + n) * 60e6, attributes });
    });
  const [drift] = (await api.post([...createPaymentCalls(1, 60, 'USD'), ...createPaymentCalls(61, 20, 'usd')]))
    .findings;
  expect(drift).toMatchObject({ kind: 'tool_drift', tool: 'pay' });
  expect((await api.as('acme').call('acceptDrift', { findingId: drift.id })).dismissed).toBeDefined();
  expect((await api.post(createPaymentCalls(81, 30, 'usd'))).findings).toEqual([]);
});

test('paginates findings in both sort orders', async () => {
  const createScoredCall = (trace: number) =>
    buildChatSpan({ trace, baseUs: START_US + (trace % 3) * 86_400e6, attributes: { 'spanledger.score.risk': 0.99 } });
  await api.post([1, 2, 3, 4, 5].map(createScoredCall));
  for (const sort of ['severity', 'newest'] as const) {
    const paged = await readAllPages((cursor) => api.as('acme').call('listFindings', { sort, limit: 2, cursor }));
    expect(new Set(paged.map((finding) => finding.id)).size).toBe(5);
    if (sort === 'newest') expect(paged.map((finding) => finding.day.at(-1))).toEqual(['5', '5', '4', '4', '3']);
  }
});
