import { expect } from 'vitest';
import { checkFiles } from '../../src/check/check-files.js';
import type { Span } from '../../src/formats/span.js';
import { importBatches } from '../../src/ingest/import-service.js';
import { collectBatches, readFiles } from '../formats/support.js';
import type { TestLedger } from '../support/ledger.js';
import { ledgerTest as test } from '../support/ledger-test.js';
import { buildChatSpan, buildSpan } from '../support/spans.js';

const CLAUDE = { provider: 'anthropic', model: 'claude-sonnet-4-6' };

async function postSpans(ledger: TestLedger, spans: Span[]) {
  await importBatches(ledger.db, [{ spans, logs: [], deadLetters: [] }]);
  return ledger.post();
}

test("bills Codex's log events once when their spans arrive later", async ({ ledger }) => {
  // Codex 0.182.0, captured against a mock model server. These totals are the server's own tally.
  const file = 'test/fixtures/dialects/codex-spans.otlp.json.gz';
  const expected = { calls: 2, unpricedCalls: 0, tokens: { input: 9079, cacheRead: 4480, cacheWrite: 0, output: 433 } };
  const { spans } = await collectBatches(readFiles([file]));
  const events = spans.filter((span) => span.name === 'codex.sse_event');
  expect(await postSpans(ledger, events)).toMatchObject(expected);
  expect(
    await postSpans(
      ledger,
      spans.filter((span) => !events.includes(span)),
    ),
  ).toMatchObject(expected);
  expect((await checkFiles([file])).report).toMatchObject({ ...expected, health: [], setAside: [] });
});

test('reports both amounts and unrecognized spans, until later spans resolve them', async ({ ledger }) => {
  const advice = { type: 'advisor_message', model: 'claude-opus-4-8', input_tokens: 20_000, output_tokens: 1500 };
  const response = {
    type: 'message',
    role: 'assistant',
    usage: { input_tokens: 1000, output_tokens: 100, iterations: [advice] },
  };
  const first = await postSpans(ledger, [
    buildChatSpan({ trace: 1, ...CLAUDE, input: 100_000, cacheRead: 60_000, output: 1000 }),
    buildSpan({ trace: 2, attributes: { 'acme.promptTokens': 90 } }),
  ]);
  expect(first.health).toMatchObject([
    { code: 'cache-assumed-inside', count: 1, usd: '0.153', alternativeUsd: '0.333' },
    { code: 'no-calls-recognized', count: 1 },
  ]);

  const second = await postSpans(ledger, [
    buildChatSpan({ trace: 1, id: 2, ...CLAUDE, input: 1000, cacheRead: 100_000, output: 1000 }),
    buildChatSpan({
      trace: 2,
      id: 2,
      ...CLAUDE,
      attributes: { 'openinference.span.kind': 'LLM', 'output.value': JSON.stringify(response) },
    }),
  ]);
  expect(second.health.map(({ code, usd }) => [code, usd])).toEqual([['cache-outside-input', '0.381']]);
  expect(second).toMatchObject({ calls: 4, usd: { billed: '0.523' } });
});
