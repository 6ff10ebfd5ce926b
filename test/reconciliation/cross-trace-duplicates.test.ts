// A gateway that starts traces of its own, against a real ledger.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { encodeOtlpSpans } from '../../bench/traffic/otlp-encoder.js';
import { checkFiles } from '../../src/check/check-files.js';
import { Random } from '../../src/demo/random.js';
import { pruneTraces } from '../../src/traces/retention-service.js';
import { setDiscount, ledgerTest as test } from '../support/ledger-test.js';
import { generateHomePath } from '../support/services.js';
import { buildChatSpan } from '../support/spans.js';

const createResponseOptions = (n: number) => ({ responseId: `chatcmpl-${String(n).padStart(24, '0')}` });
const createClientSpan = (n = 1, overrides = {}) =>
  buildChatSpan({ ...createResponseOptions(n), trace: 1 + (n % 7), id: n, to: n * 1000 + 900, ...overrides });
const createGatewaySpan = (n = 1, overrides = {}) =>
  buildChatSpan({ ...createResponseOptions(n), trace: 1000 + n, id: n, principal: 'proxy', ...overrides });
const BILLED_ONCE = { spans: 2, calls: 1, usd: { total: '0.0035' }, billedUsd: { acme: '0.0035' } };

test.for([
  ['together', [[createClientSpan(), createGatewaySpan()]]],
  ['after the client', [[createClientSpan()], [createGatewaySpan()]]],
  ['before the client', [[createGatewaySpan()], [createClientSpan()]]],
  [
    'repeatedly',
    [[createGatewaySpan()], [createGatewaySpan(), createClientSpan()], [createClientSpan()], [createGatewaySpan()]],
  ],
])("the client pays once when the gateway's span comes %s", async ([, batches], { ledger }) => {
  for (const spans of batches) await ledger.post(spans);
  const report = await ledger.report();
  expect(report).toMatchObject(BILLED_ONCE);
  expect(report.billedUsd.proxy ?? '0').toBe('0');
  expect(report.health).toMatchObject([{ principal: 'acme', code: 'in-two-traces', count: 1 }]);
});

test("gateway usage in excess of the client's is quarantined", async ({ ledger }) => {
  await ledger.post([createClientSpan()]);
  expect(await ledger.post([createGatewaySpan(1, { output: 150 })])).toMatchObject({
    usd: { total: '0.004', billed: '0.0035', quarantined: '0.0005' },
    cases: [{ kind: 'quarantine', respondent: 'acme' }],
  });
});

test('cross-trace duplicates survive pruning and a change of rates', async ({ ledger }) => {
  await ledger.post([createClientSpan()]);
  await pruneTraces(ledger.db, '2100-01-01');
  expect(await ledger.post([createGatewaySpan()])).toMatchObject(BILLED_ONCE);
  await pruneTraces(ledger.db, '2100-01-01');
  await setDiscount(ledger.db, 20);
  expect(await ledger.post([createGatewaySpan()])).toMatchObject({ calls: 1, usd: { total: '0.0028' } });
});

test('concurrent senders and runs give the same result as check, with or without spilling', async ({ ledger }) => {
  const random = new Random(5);
  const reused = Array.from({ length: 40 }, (_, n) => createGatewaySpan(999, { trace: 5000 + n, principal: `p${n}` }));
  const spans = Array.from({ length: 300 }, (_, n) => [
    createClientSpan(n + 1),
    createGatewaySpan(n + 1, { output: 100 + (n % 2) }),
  ])
    .flat()
    .concat(reused);
  const directory = generateHomePath();
  mkdirSync(directory);
  writeFileSync(join(directory, 'spans.json'), encodeOtlpSpans(spans, 'json'));
  const { report } = await checkFiles([directory]);
  expect(report).toMatchObject({ calls: 340, billedUsd: { acme: '1.05' }, usd: { quarantined: '0.0015' } });
  expect((await checkFiles([directory], { memoryBytes: 5000 })).report).toEqual(report);

  await ledger.configure('reconcile', { windowSpans: 100 });
  const shuffled = spans.map((span) => ({ span, sender: random.integer(0, 3), round: random.integer(0, 2) }));
  const runSender = async (sender: number) => {
    for (const round of [0, 1, 2]) {
      await ledger.post(
        shuffled.filter((entry) => entry.sender === sender && entry.round === round).map(({ span }) => span),
      );
    }
  };
  await Promise.all([0, 1, 2, 3].map(runSender));
  const { spans: spanCount, calls, tokens, usd, health } = report;
  expect(await ledger.report()).toMatchObject({ spans: spanCount, calls, tokens, usd, health });
});
