import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { sql } from 'kysely';
import { expect } from 'vitest';
import { encodeOtlpSpans } from '../../bench/traffic/otlp-encoder.js';
import { decodeOtlp } from '../../src/formats/otlp.js';
import { importBatches } from '../../src/ingest/import-service.js';
import { MAX_SPANS_IN_TRACE } from '../../src/reconciliation/limits.js';
import { retryDeadLetters } from '../../src/traces/dead-letter-repository.js';
import { insertPendingSpans } from '../../src/traces/pending-repository.js';
import { encodeNormalizedSpans } from '../../src/traces/span-codec.js';
import { closePeriodNow } from '../../src/workers/requests.js';
import type { TestLedger } from '../support/ledger.js';
import { ledgerTest as test } from '../support/ledger-test.js';
import { hasRealPostgres } from '../support/services.js';
import {
  buildAgentSpan,
  buildChatSpan,
  buildSpan,
  normalizeTestSpan,
  START_US,
  toSpanId,
  toTraceId,
} from '../support/spans.js';

/** Imports through the JSON decoder, like an OTLP request. */
async function importAndPost(ledger: TestLedger, spans: Parameters<typeof encodeOtlpSpans>[0]) {
  await importBatches(ledger.db, [decodeOtlp(encodeOtlpSpans(spans, 'json'), 'traces', 'json')]);
  return ledger.post();
}

test('a trace that cannot be processed is dead-lettered, and blocks neither its window nor a close', async ({
  ledger,
}) => {
  await ledger.send([1, 2, 3, 4].map((trace) => buildChatSpan({ trace, principal: `team-${trace}` })));
  // Trace 2 fails while decoding, and trace 3 fails on a Postgres constraint.
  await sql`update pending set pack = '[[0],0,7]' where trace_id = ${toTraceId(2)}`.execute(ledger.db);
  await sql`alter table principals add constraint poison check (name <> 'team-3')`.execute(ledger.db);
  await closePeriodNow(ledger.temporalContext, '2026-11', 'test');
  const { billedUsd, setAside } = await ledger.report();
  expect(billedUsd).toEqual({ 'team-1': '0.0035', 'team-4': '0.0035' });
  expect(setAside.map(({ spans }) => spans)).toEqual([1, 1]);

  await sql`alter table principals drop constraint poison`.execute(ledger.db);
  await retryDeadLetters(ledger.db);
  expect(await ledger.post()).toMatchObject({ billedUsd: { 'team-3': '0.0035' }, setAside: [{ spans: 1 }] });
});

test('parent cycles, invalid counts and scores, and out-of-range times are priced correctly or reported', async ({
  ledger,
}) => {
  const startAt = (time: string) => ({ baseUs: Date.parse(time) * 1000, from: 0 });
  const counts = [-5, 1.5, 1e18, Number.NaN];
  const report = await importAndPost(ledger, [
    buildChatSpan({ trace: 1, id: 1, parent: 1 }),
    buildAgentSpan({ trace: 2, id: 1, parent: 2 }),
    buildAgentSpan({ trace: 2, id: 2, parent: 3 }),
    buildChatSpan({ trace: 2, id: 3, parent: 1 }),
    ...counts.map((input, index) => buildChatSpan({ trace: 3, id: index + 1, input })),
    buildChatSpan({
      trace: 4,
      input: 1e9,
      output: 1e9,
      declared: -1,
      attributes: { 'spanledger.score.odd': Number.NaN },
    }),
    buildChatSpan({ trace: 5, id: 1, ...startAt('2000-01-01T00:00:00Z') }),
    buildChatSpan({ trace: 5, id: 2, ...startAt('2099-12-31T23:59:58Z') }),
    buildChatSpan({ trace: 6, ...startAt('1970-01-02') }),
    buildChatSpan({ trace: 7, ...startAt('2200-01-01') }),
    buildChatSpan({ trace: 8, from: 5000, to: 1000 }),
  ]);
  expect(report).toMatchObject({ calls: 10, unpricedCalls: 4, billedUsd: { acme: '12500.0175' } });
  expect(report.setAside.reduce((total, { spans }) => total + spans, 0)).toBe(2);
});

test('every name is a distinct principal through a case and a close', async ({ ledger }) => {
  const names = ['a\0b', 'a\ud800b', 'a\udc00b', 'a\nb', '__proto__', '@operator', '"\\{}\',', '界'.repeat(5000)];
  const { cases } = await importAndPost(
    ledger,
    names.flatMap((name, index) => {
      const common = { trace: index + 1, name, resource: { 'service.name': name } };
      return [
        buildAgentSpan({ ...common, id: 1, principal: name, to: 60_000 }),
        buildChatSpan({ ...common, id: 2, parent: 1, principal: 'writer', input: 41_000, output: 500, declared: 2000 }),
        buildChatSpan({ ...common, id: 3, parent: 1, principal: name, provider: name, model: name, from: 0, to: 9000 }),
      ].map((item) => ({ ...item, attributes: new Map([...item.attributes, [`spanledger.score.${name}`, 0.99]]) }));
    }),
  );
  await Promise.all(cases.map(({ id, respondent }) => ledger.decide(id, { action: 'accept', as: respondent })));
  await closePeriodNow(ledger.temporalContext, '2026-11', 'test');
  const { billedUsd, setAside, unpricedCalls } = await ledger.report();
  expect([setAside, unpricedCalls, billedUsd['@operator']]).toEqual([[], names.length, undefined]);
  expect(Object.values(billedUsd).sort()).toEqual(['0.08', ...names.map(() => '0.0975')]);
});

test.skipIf(!hasRealPostgres)(
  'a trace far over the span limit is truncated in bounded memory, and another principal’s span in it is billed',
  async ({ ledger }) => {
    const [spansPerBatch, batchCount] = [50_000, 16];
    const templateSpan = normalizeTestSpan(buildSpan({ principal: 'flood' }));
    for (let index = 0; index < batchCount; index++) {
      const spans = Array.from({ length: spansPerBatch }, (_, offset) => ({
        ...templateSpan,
        spanId: toSpanId(index * spansPerBatch + offset + 2),
      }));
      await insertPendingSpans(ledger.db, [
        {
          traceId: toTraceId(1),
          startUs: START_US,
          spanCount: spansPerBatch,
          encodedSpans: encodeNormalizedSpans(spans),
          responseKeys: [],
          countEntries: [],
        },
      ]);
    }
    await ledger.send([buildChatSpan({ from: 0 })]);

    const getModuleUrl = (file: string) => JSON.stringify(new URL(`../../dist/src/${file}.js`, import.meta.url));
    const workerScript = `
      import { createWindowSteps } from ${getModuleUrl('reconciliation/window-service')};
      import { createReconcileActivities } from ${getModuleUrl('activities/reconcile')};
      import { connectDatabase } from ${getModuleUrl('database/connection')};
      const db = connectDatabase(process.env.LEDGER);
      const findNextWindow = async () =>
        (await createReconcileActivities({ db }).cutWindows({ everything: true })).windows[0];
      const steps = createWindowSteps(db);
      for (let window; (window = await findNextWindow()); )
        for (const step of Object.values(steps)) await step(window.id);
      await db.destroy();`;
    const options = { env: { LEDGER: ledger.databaseUrl } };
    await promisify(execFile)(
      process.execPath,
      ['--max-old-space-size=400', '--input-type=module', '-e', workerScript],
      options,
    );

    const { spans, billedUsd, setAside } = await ledger.report();
    expect([spans, billedUsd]).toEqual([MAX_SPANS_IN_TRACE + 1, { acme: '0.0035' }]);
    expect(setAside).toEqual([
      {
        reason: 'a principal may have 200,000 spans in one trace',
        spans: spansPerBatch * batchCount - MAX_SPANS_IN_TRACE,
      },
    ]);
  },
  240_000,
);
