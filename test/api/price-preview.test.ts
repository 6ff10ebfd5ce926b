import { afterAll, beforeAll, expect, test } from 'vitest';
import { parseUsd, toUsd } from '../../src/common/money.js';
import { openTestApi, type TestApi } from '../support/api.js';
import { buildChatSpan } from '../support/spans.js';

const RATE = { kind: 'rate', provider: 'openai', model: 'gpt-4o' };
let api: TestApi;

beforeAll(async () => {
  api = await openTestApi();
  const flexAttributes = { 'openai.response.service_tier': 'flex' };
  await api.post([
    buildChatSpan({ principal: 'standard' }),
    buildChatSpan({ trace: 2, principal: 'flex', attributes: flexAttributes }),
  ]);
});
afterAll(() => api.close());

/** Applies `change`, and checks that each principal's bill moved by exactly the previewed amount. */
async function applyPreviewedChange(change: object) {
  const before = (await api.report()).billedUsd;
  const preview = await api.operator.call('previewPrices', change);
  await api.operator.call('putPrices', change);
  const changes = Object.entries((await api.post()).billedUsd)
    .map(([principal, usd]) => ({ principal, usd: toUsd(parseUsd(usd) - parseUsd(before[principal] ?? '0')) }))
    .filter(({ usd }) => usd !== '0');
  expect(preview.changes).toEqual(changes);
  return preview;
}

test('the rate that is offered for a flex call prices only flex calls', async () => {
  const { items } = await api.operator.call('listMissingRates', { provider: 'openai', model: 'gpt-4o' });
  expect(items).toEqual([{ tier: 'flex', units: ['input', 'output'] }]);
  const preview = await applyPreviewedChange({
    rules: [{ ...RATE, tier: 'flex', prices: { input: '1', output: '4' } }],
  });
  expect(preview).toMatchObject({ changes: [{ principal: 'flex' }], newlyPricedCalls: 1, repricedCalls: 0 });
});

test('a mistyped rate is corrected without losing its other prices, and an undated fix names the rule that wins', async () => {
  const from = '2026-11-01';
  await applyPreviewedChange({ rules: [{ ...RATE, from, prices: { input: '20', output: '8' } }] });
  const undatedFix = await api.operator.call('previewPrices', { rules: [{ ...RATE, prices: { input: '2' } }] });
  expect(undatedFix).toMatchObject({ changes: [], overriddenBy: [{ from }] });

  await applyPreviewedChange({ rules: [{ ...RATE, from, prices: { input: '2' } }], keepOmittedPrices: true });
  const findStandardRules = async () =>
    (await api.operator.call('listPrices')).rules.filter(({ rule }) => rule.tier === 'standard');
  const [{ id, rule }] = await findStandardRules();
  expect(rule.prices).toEqual({ input: '2', output: '8' });
  await applyPreviewedChange({ rules: [{ ...RATE, prices: { input: '3' } }], remove: [id] });
  expect(await findStandardRules()).toHaveLength(1);
});
