// Response caches and gateways that share no id with their clients, against a real ledger.
import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { checkFiles } from '../../src/check/check-files.js';
import { Random } from '../../src/demo/random.js';
import { readFiles } from '../formats/support.js';
import { ledgerTest as test } from '../support/ledger-test.js';
import { buildChatSpan } from '../support/spans.js';

const CAPTURE = 'test/fixtures/gateways/litellm-cache.otlp.pb.gz';
const { requestCount, tally } = JSON.parse(readFileSync('test/fixtures/gateways/litellm-cache.tally.json', 'utf8'));
const sumTokens = (field: string, provider?: string) =>
  tally.reduce((sum, call) => sum + (!provider || call.provider === provider ? call[field] : 0), 0);

test("a LiteLLM proxy's traffic equals the mock model's tally, in any order", async ({ ledger }) => {
  const microdollars =
    sumTokens('input', 'openai') * 2.5 +
    sumTokens('output', 'openai') * 10 +
    sumTokens('input', 'azure') * 2 +
    sumTokens('output', 'azure') * 8;
  const total = String(microdollars / 1e6);
  const expected = {
    calls: tally.length,
    tokens: { input: sumTokens('input'), output: sumTokens('output') },
    usd: { total, billed: total },
    responseCache: { hits: requestCount - tally.length, savedUsd: String((2 * microdollars) / 1e6) },
  };
  const { report } = await checkFiles([CAPTURE]);
  expect(report).toMatchObject(expected);
  expect((await checkFiles([CAPTURE], { memoryBytes: 5000 })).report).toEqual(report);

  const random = new Random(3);
  const spans = (await Array.fromAsync(readFiles([CAPTURE]))).flatMap((batch) => batch.spans);
  for (const batch of Map.groupBy(spans, () => random.integer(0, 2)).values()) await ledger.post(batch);
  expect(await ledger.report()).toMatchObject({ ...expected, billedUsd: report.billedUsd });
  const lines = await ledger.db.selectFrom('usageTotals').select(['provider', 'input']).execute();
  const azureInput = lines.reduce((sum, line) => sum + (line.provider === 'azure' ? line.input : 0), 0);
  expect(azureInput).toBe(sumTokens('input', 'azure'));
});

test('a response stays billed once through many replays, and a late original takes the charge', async ({ ledger }) => {
  const responseId = 'chatcmpl-Cj4xzvxxhTcFqIdven62KgHXNPUCI';
  const buildReplays = (first: number) =>
    Array.from({ length: 40 }, (_, index) =>
      buildChatSpan({ trace: first + index, responseId, from: (first + index) * 3.6e6 }),
    );
  await ledger.post(buildReplays(10));
  await ledger.post([buildChatSpan({ principal: 'first', responseId })]);
  const report = await ledger.post(buildReplays(100));
  expect(report).toMatchObject({ calls: 1, responseCache: { hits: 80, savedUsd: '0.28' } });
  expect(report.billedUsd).toEqual({ first: '0.0035' });
});

test("a gateway's billed span moves to quarantine when its probable client arrives", async ({ ledger }) => {
  await ledger.post([buildChatSpan({ principal: 'gateway', from: 540_000, to: 540_480 })]);
  expect(await ledger.post([buildChatSpan({ trace: 2, from: 660_000 })])).toMatchObject({
    usd: { billed: '0.0035', quarantined: '0.0035' },
    billedUsd: { acme: '0.0035' },
    cases: [{ kind: 'quarantine', respondent: 'gateway' }],
    health: [{ code: 'possible-copy', usd: '0.0035' }],
  });
});
