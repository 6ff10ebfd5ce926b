import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { addDays, toDay } from '../../src/common/time.js';
import { generateKeyPair, signForwarded } from '../../src/sdk/index.js';
import { openTestApi, type TestApi } from '../support/api.js';
import { buildAgentSpan, buildChatSpan, type ChatOptions, toSpanId, toTraceId } from '../support/spans.js';

let api: TestApi;
beforeEach(async () => {
  api = await openTestApi();
});
afterEach(() => api.close());

const createHandoffTrace = (options: ChatOptions, forwarded?: number) => [
  buildAgentSpan({ id: 1, principal: 'retriever', from: 0, to: 9000, forwarded }),
  buildChatSpan({ id: 2, parent: 1, principal: 'writer', output: 0, ...options }),
];

describe('templates', () => {
  test("a principal's template releases only its own quarantine", async () => {
    await api.post(createHandoffTrace({ attributes: { 'spanledger.template.hash': 'summary' } }));
    const template = { template: 'summary', maxInputTokens: 2000 };
    await api.as('retriever').call('putTemplate', template);
    expect(await api.as('retriever').expectError('putTemplate', { ...template, principal: 'writer' })).toMatch(/^403/);
    expect((await api.post()).usd.quarantined).toBe('0.0025');

    expect(await api.as('writer').call('putTemplate', template)).toEqual({ tracesToRework: 1 });
    const { usd, cases } = await api.post();
    expect(usd).toMatchObject({ quarantined: '0', billed: '0.0025' });
    expect((await api.as('writer').call('getCase', { caseId: cases[0].id })).statement).toMatch(/^Nothing is held/);
  });

  test('only the operator manages global templates', async () => {
    await api.operator.call('putTemplate', { template: 'shared', maxInputTokens: 100 });
    await api.as('retriever').call('putTemplate', { template: 'private', maxInputTokens: 100 });
    const { items } = await api.as('writer').call('listTemplates');
    expect(items.map((item) => item.template)).toEqual(['shared']);
    expect(await api.as('writer').expectError('removeTemplate', { templateId: items[0].id })).toMatch(/^404/);
    await api.operator.call('removeTemplate', { templateId: items[0].id });
    expect((await api.operator.call('listTemplates')).items).toMatchObject([{ principal: 'retriever' }]);
  });
});

describe('standing shares', () => {
  const today = toDay(Date.now() * 1000);
  const tomorrow = addDays(today, 1);
  const halfShare = { basisPoints: 5000, fromDay: '2026-11-01' };

  beforeEach(async () => {
    await api.post(createHandoffTrace({ input: 10_000, declared: 10_000 }, 8000));
    await api.as('retriever').call('putShare', halfShare);
  });

  test('the supplier pays its share, and sees the call that it pays for', async () => {
    expect((await api.post()).billedUsd).toEqual({ retriever: '0.01', writer: '0.015' });
    const { calls } = await api.as('retriever').call('getTrace', { traceId: toTraceId(1) });
    expect(calls[0].shares).toMatchObject([{ party: 'retriever', item: 'share', usd: '0.01' }]);
    expect((await api.as('writer').call('getFlows')).flows).toMatchObject([
      { inheritedUsd: '0.01', sharedUsd: '0.01' },
    ]);
  });

  test('the supplier cannot reduce it for a day that has begun', async () => {
    const retriever = api.as('retriever');
    const [{ id: shareId }] = (await api.as('writer').call('listShares')).items;
    for (const reduction of [
      { ...halfShare, basisPoints: 4999 },
      { ...halfShare, untilDay: today },
      { basisPoints: 0, fromDay: '2026-11-02' },
      { basisPoints: 0, fromDay: '2026-01-01', emitter: 'writer' },
      { basisPoints: 0, fromDay: today },
    ]) {
      expect(await retriever.expectError('putShare', reduction)).toMatch(/^403 forbidden: A supplier can lower/);
    }
    expect(await retriever.expectError('endShare', { shareId, untilDay: today })).toMatch(/^403/);
    expect(await api.as('writer').expectError('endShare', { shareId })).toMatch(/^404/);
    expect(await api.as('writer').expectError('putShare', { ...halfShare, supplier: 'retriever' })).toMatch(/^403/);

    expect((await retriever.call('putShare', { basisPoints: 100 })).share.fromDay).toBe(tomorrow);
    expect((await retriever.call('endShare', { shareId })).share?.untilDay).toBe(tomorrow);
    expect((await api.post()).billedUsd.retriever).toBe('0.01');
  });

  test('the operator can end it retroactively', async () => {
    const [{ id: shareId }] = (await api.operator.call('listShares')).items;
    await api.operator.call('endShare', { shareId, untilDay: halfShare.fromDay });
    expect((await api.post()).billedUsd).toEqual({ writer: '0.025' });
  });
});

test('a signing key makes a claim witnessed, and cannot be removed to escape it', async () => {
  const { publicKey, privateKey } = generateKeyPair();
  const retriever = api.as('retriever');
  expect(await retriever.expectError('addSigningKey', { jwk: privateKey })).toMatch(
    /^400 invalid: This holds a private/,
  );
  await retriever.call('addSigningKey', { jwk: publicKey });
  const span = { setAttribute() {}, spanContext: () => ({ traceId: toTraceId(1), spanId: toSpanId(1) }) };
  const part = { ...signForwarded(span, { supplier: 'retriever', tokens: 39_000, privateKey }), expectedTokens: 0 };
  const attributes = { 'spanledger.context.manifest': JSON.stringify({ ownTokens: 2000, parts: [part] }) };
  const [{ id: caseId, revision, evidence }] = (await api.post(createHandoffTrace({ input: 41_000, attributes })))
    .cases;
  expect(evidence).toBe('witnessed');

  const [{ id: signingKeyId }] = (await retriever.call('listSigningKeys')).items;
  expect(await retriever.expectError('removeSigningKey', { signingKeyId })).toMatch(/^409 conflict/);
  await retriever.call('decideCase', { caseId, revision, action: 'accept' });
  await retriever.call('removeSigningKey', { signingKeyId });
  expect((await retriever.call('listSigningKeys')).items).toEqual([]);
});

describe('prices', () => {
  test('a rate prices the unpriced calls, and removing it makes them unpriced again', async () => {
    await api.post([buildChatSpan({ model: 'home-made' })]);
    expect(await api.as('acme').expectError('getPrice', { model: 'home-made' })).toMatch(/^404/);
    const text = 'rates:\n  - {provider: openai, model: home-made, prices: {input: 1, output: 2}}\n';
    const put = await api.operator.call('putPrices', { file: { name: 'prices.yaml', text } });
    expect(put).toEqual({ tracesToRework: 1, rules: 1, warnings: [] });
    expect((await api.post()).usd.billed).toBe('0.0012');
    const { rates } = await api.as('acme').call('getPrice', { model: 'home-made', provider: 'openai' });
    expect((await api.operator.call('listRates')).items).toEqual(rates);

    await api.operator.call('removePrice', { priceId: (await api.operator.call('listPrices')).rules[0].id });
    expect((await api.post()).unpricedCalls).toBe(1);
  });

  test('stores a misspelt rule with a warning, and rejects a malformed one', async () => {
    const rule = { kind: 'discount', provider: 'opnai', percent: '10' };
    expect((await api.operator.call('putPrices', { rules: [rule] })).warnings).toEqual([
      expect.stringMatching('opnai'),
    ]);
    expect(await api.operator.expectError('putPrices', { rules: [{ ...rule, percent: 10 }] })).toMatch(
      /rules.0.percent/,
    );
  });

  test('a catalogue is adopted once', async () => {
    expect((await api.operator.call('updateCatalogue')).adopted).toBe(false);
    const models = [{ id: 'm', match: { equals: 'm' }, prices: { input_mtok: 1, output_mtok: 1 } }];
    const data = [{ id: 'mine', name: 'Mine', api_pattern: 'https://mine.test', models }];
    expect((await api.operator.call('updateCatalogue', { data })).adopted).toBe(true);
    expect((await api.operator.call('listPrices')).catalogues).toHaveLength(2);
    expect(await api.operator.expectError('updateCatalogue', { data: { not: 'one' } })).toMatch(/^400/);
  });
});
