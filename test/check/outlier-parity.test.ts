// Outlier labels depend on the baseline, and so on window boundaries and order. `check` and a ledger must agree on both.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect } from 'vitest';
import { encodeOtlpSpans } from '../../bench/traffic/otlp-encoder.js';
import { checkFiles } from '../../src/check/check-files.js';
import { Random } from '../../src/demo/random.js';
import { importFiles } from '../../src/ingest/import-service.js';
import { planWindows } from '../../src/reconciliation/window-planning-service.js';
import { createWindowSteps } from '../../src/reconciliation/window-service.js';
import type { Report } from '../../src/reporting/types.js';
import { DEFAULT_SETTINGS } from '../../src/settings/settings-schema.js';
import { ledgerTest as test } from '../support/ledger-test.js';
import { generateHomePath } from '../support/services.js';
import { buildChatSpan, START_US } from '../support/spans.js';

const TRACE_COUNT = 400;
const reconcile = { ...DEFAULT_SETTINGS.reconcile, windowSpans: 100 };
const settings = { ...DEFAULT_SETTINGS, reconcile };

// Costs rise over one day, so each window has a different baseline. Trace ids are not in time order.
const random = new Random(3);
const spans = Array.from({ length: TRACE_COUNT }, (_, index) => {
  const input = Math.round((1000 + 10 * index) * (1 + random.next() / 4) * (index % 13 === 0 ? 12 : 1));
  const options = { trace: ((index * 37) % TRACE_COUNT) + 1, baseUs: START_US + index * 20e6, input, output: 1 };
  return Array.from({ length: random.integer(1, 5) }, (_, offset) => buildChatSpan({ ...options, id: offset + 1 }));
}).flat();

const directory = generateHomePath();
mkdirSync(directory);
const file = join(directory, 'spans.json');
writeFileSync(file, encodeOtlpSpans(spans, 'json'));

const pickLabels = ({ classes, anomalies }: Report) => ({ classes, anomalies });

let expected: ReturnType<typeof pickLabels>;
beforeAll(async () => {
  expected = pickLabels((await checkFiles([file], { settings })).report);
});

test('the labels of this input depend on the window size', async () => {
  expect(expected.classes.trace_outlier).toBeGreaterThan(0);
  expect(pickLabels((await checkFiles([file])).report).classes).not.toEqual(expected.classes);
});

test('a spool that spills to disk gives the same labels', async () => {
  expect(pickLabels((await checkFiles([file], { settings, memoryBytes: 20_000 })).report)).toEqual(expected);
});

test('a reconcile run with concurrent windows gives the same labels', async ({ ledger }) => {
  await ledger.configure('reconcile', { ...reconcile, windowsAtOnce: 4 });
  await importFiles(ledger.db, [file]);
  expect(pickLabels(await ledger.post())).toEqual(expected);
  expect((await ledger.db.selectFrom('windows').select('id').execute()).length).toBeGreaterThan(10);
  expect(await ledger.db.selectFrom('window_costs').selectAll().execute()).toEqual([]);
});

test('windows that post in reverse order give the same labels', async ({ ledger }) => {
  await ledger.configure('reconcile', reconcile);
  await importFiles(ledger.db, [file]);
  const { windows } = await planWindows(ledger.db, { everything: true, pendingBy: undefined });
  const steps = createWindowSteps(ledger.db);
  for (const { id } of windows) await steps.fetchSpans(id);
  for (const { id } of windows.toReversed()) await steps.classifyAndPost(id);
  expect(pickLabels(await ledger.report())).toEqual(expected);
});
