// `check` and a ledger must produce the same report, however the work is batched.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect } from 'vitest';
import { generateTrace, toSpan } from '../../bench/simulation/traffic.js';
import { generateConversations } from '../../bench/traffic/conversations.js';
import { encodeOtlpSpans } from '../../bench/traffic/otlp-encoder.js';
import { checkFiles } from '../../src/check/check-files.js';
import { Random } from '../../src/demo/random.js';
import { importFiles } from '../../src/ingest/import-service.js';
import { upsertRules } from '../../src/reconciliation/rule-change-service.js';
import type { Report } from '../../src/reporting/types.js';
import { DEFAULT_SETTINGS } from '../../src/settings/settings-schema.js';
import { ledgerTest as test } from '../support/ledger-test.js';
import { generateHomePath } from '../support/services.js';

const random = new Random(7);
const prices = [{ kind: 'alias', name: 'sim-small', provider: 'openai', model: 'gpt-4o' } as const];
const federated = Array.from({ length: 150 }, (_, index) => generateTrace(random, index + 1).map(toSpan));
const withText = [...generateConversations({ traces: 25, seed: 7, faults: { echo: 0.3, two: 0.2 } })].map(
  ({ spans }) => spans,
);
const spans = [...federated, ...withText].flat();

// Each trace is spread over the files, and some spans are in two.
const directory = generateHomePath();
mkdirSync(directory);
const files = [0, 1, 2].map((part) => {
  const file = join(directory, `${part}.json`);
  writeFileSync(
    file,
    encodeOtlpSpans(
      spans.filter((_, index) => index % 3 === part || index % 10 === part),
      'json',
    ),
  );
  return file;
});

let checkReport: Report;
beforeAll(async () => {
  checkReport = (await checkFiles(files, { prices })).report;
});

/** Omits outlier labels and findings, which depend on the baseline at evaluation time. */
function pickAmounts({ spans, calls, unpricedCalls, tokens, usd, billedUsd, principals, health }: Report) {
  return { spans, calls, unpricedCalls, tokens, usd, billedUsd, principals, health };
}

test('a ledger produces the same report as check', async ({ ledger }) => {
  await upsertRules(ledger.db, 'price', prices, 'test');
  await importFiles(ledger.db, files);
  expect(await ledger.post()).toEqual(checkReport);
  expect([checkReport.cases.length, checkReport.findings.length, checkReport.unpricedCalls]).not.toContain(0);
});

test('a spool that spills to disk produces the same report', async () => {
  expect((await checkFiles(files, { prices, memoryBytes: 100_000 })).report).toEqual(checkReport);
});

test('small windows, and files imported one at a time, give the same amounts', async ({ ledger }) => {
  const reconcile = { ...DEFAULT_SETTINGS.reconcile, windowSpans: 150 };
  const inSmallWindows = await checkFiles(files, { prices, settings: { ...DEFAULT_SETTINGS, reconcile } });
  expect(pickAmounts(inSmallWindows.report)).toEqual(pickAmounts(checkReport));

  await ledger.configure('reconcile', reconcile);
  for (const file of files.toReversed()) {
    await importFiles(ledger.db, [file]);
    await ledger.post();
    await upsertRules(ledger.db, 'price', prices, 'test');
  }
  expect(pickAmounts(await ledger.report())).toEqual(pickAmounts(checkReport));
  expect((await ledger.db.selectFrom('windows').select('id').execute()).length).toBeGreaterThan(15);
});
