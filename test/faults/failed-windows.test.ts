import { sql } from 'kysely';
import { expect } from 'vitest';
import { createActivities } from '../../src/activities/index.js';
import { findRules } from '../../src/attribution/rule-service.js';
import { verifyAllInvariants } from '../../src/billing/verification-service.js';
import { findPeriodClose } from '../../src/ledger/period-repository.js';
import { WindowPipeline } from '../../src/reconciliation/pipeline.js';
import { findLedgerGauges } from '../../src/reporting/gauge-repository.js';
import { retryDeadLetters } from '../../src/traces/dead-letter-repository.js';
import { findBacklog } from '../../src/traces/pending-repository.js';
import { encodeSpansByTrace } from '../../src/traces/span-codec.js';
import { closePeriodNow, runReconcile } from '../../src/workers/requests.js';
import { startWorker } from '../../src/workers/worker.js';
import { createInflatedTrace, type TestLedger } from '../support/ledger.js';
import { getCaseWorkflow, setDiscount, ledgerTest as test } from '../support/ledger-test.js';
import { buildChatSpan, normalizeTestSpan, toTraceId } from '../support/spans.js';

const ONE_DOLLAR_CALL = buildChatSpan({ input: 0, output: 100_000 });

/** Replaces the ledger's worker with one that throws a `TypeError` when it saves trace 1, until `fixBug` is called. */
async function startBuggyWorker(ledger: TestLedger) {
  let isFixed = false;
  const db = ledger.db.withPlugin({
    transformQuery({ node }) {
      const statement = JSON.stringify(node, (_, value) => (typeof value === 'bigint' ? `${value}` : value));
      if (!isFixed && statement.includes('insert into traces') && statement.includes(toTraceId(1))) {
        throw new TypeError('injected bug');
      }
      return node;
    },
    transformResult: async ({ result }) => result,
  });
  await ledger.worker.stop();
  const worker = await startWorker(ledger.temporalContext, ledger.temporal, {
    activities: createActivities({ ...ledger.temporalContext, db }),
  });
  const fixBug = () => {
    isFixed = true;
  };
  return { fixBug, [Symbol.asyncDispose]: () => worker.stop() };
}

test('a repricing that hits a programming error stays pending, and a later run applies it', async ({ ledger }) => {
  expect((await ledger.post([ONE_DOLLAR_CALL])).billedUsd).toEqual({ acme: '1' });
  await using worker = await startBuggyWorker(ledger);
  await setDiscount(ledger.db, 50);

  await expect(runReconcile(ledger.temporalContext)).rejects.toMatchObject({
    cause: { message: expect.stringMatching(/^Window 2 failed, .*TypeError: injected bug$/) },
  });
  expect(await ledger.report()).toMatchObject({ billedUsd: { acme: '1' }, setAside: [] });
  expect(await findBacklog(ledger.db)).toEqual({ packs: 1, spans: 0, oldest: expect.any(Date) });
  await expect(closePeriodNow(ledger.temporalContext, '2026-11', 'test')).rejects.toThrow(/failed/);
  expect(await findPeriodClose(ledger.db, '2026-11')).toBeUndefined();

  expect(await findLedgerGauges(ledger.db)).toMatchObject({ failedWindows: 1 });

  worker.fixBug();
  expect((await ledger.post()).billedUsd).toEqual({ acme: '0.5' });
  expect(await findLedgerGauges(ledger.db)).toMatchObject({ failedWindows: 0 });
  expect(await findBacklog(ledger.db)).toMatchObject({ packs: 0 });
});

test('a programming error splits no window, and the run still posts the others and starts their cases', async ({
  ledger,
}) => {
  await ledger.configure('reconcile', { windowSpans: 6 });
  await using _worker = await startBuggyWorker(ledger);
  await ledger.send([
    buildChatSpan({ trace: 1, from: 0 }),
    buildChatSpan({ trace: 2, from: 0 }),
    ...createInflatedTrace({ trace: 3 }),
  ]);
  await expect(runReconcile(ledger.temporalContext)).rejects.toMatchObject({ cause: { type: 'WindowsFailed' } });

  expect(await ledger.db.selectFrom('windows').select(['traces', 'postedAt']).orderBy('id').execute()).toEqual([
    { traces: 2, postedAt: null },
    { traces: 1, postedAt: expect.any(Date) },
  ]);
  expect((await ledger.report()).setAside).toEqual([]);
  expect((await getCaseWorkflow(ledger, 'C1').describe()).status.name).toBe('RUNNING');
});

test('in the rules, a size limit dead-letters the trace and any other error fails the window', async ({ ledger }) => {
  const { rules } = await findRules(ledger.db);
  const pending = encodeSpansByTrace([normalizeTestSpan(ONE_DOLLAR_CALL)]);
  const priceWithError = (error: Error) => {
    const book = new Proxy(rules.book, {
      get() {
        throw error;
      },
    });
    return new WindowPipeline([{ pending }]).price(book);
  };
  expect(priceWithError(new RangeError('Maximum call stack size exceeded')).deadLetters).toMatchObject([{ spans: 1 }]);
  for (const error of [new TypeError('bug'), new RangeError('Division by zero'), new Error('broken invariant')]) {
    expect(() => priceWithError(error)).toThrow(
      expect.objectContaining({ type: 'InternalError', message: `${error} (trace ${toTraceId(1)})` }),
    );
  }
});

const DATA_ERRORS = {
  'a constraint violation': [
    sql`alter table traces add constraint poison check (revision = 1)`,
    sql`alter table traces drop constraint poison`,
  ],
  'undecodable stored spans': [
    sql`update traces set pack = '!' || pack`,
    sql`update traces set pack = substr(pack, 2)`,
  ],
};

for (const [name, [breakData, repairData]] of Object.entries(DATA_ERRORS)) {
  test(`a repricing that fails on ${name} fails verification until it is retried`, async ({ ledger }) => {
    const { db } = ledger;
    await ledger.post([ONE_DOLLAR_CALL]);
    await breakData.execute(db);
    await setDiscount(db, 50);
    expect(await ledger.post()).toMatchObject({ billedUsd: { acme: '1' }, setAside: [{ spans: 0 }] });
    const violations = (await verifyAllInvariants(db)).checks.flatMap((check) => check.faults);
    expect(violations).toEqual([expect.stringContaining(`Trace ${toTraceId(1)} was not reprocessed`)]);

    await repairData.execute(db);
    expect(await retryDeadLetters(db)).toBe(1);
    expect(await ledger.post()).toMatchObject({ billedUsd: { acme: '0.5' }, setAside: [] });
  });
}

test('retried spans keep their start time, and are dated at the retry', async ({ ledger }) => {
  const { db } = ledger;
  await sql`alter table traces add constraint poison check (false)`.execute(db);
  await ledger.post([ONE_DOLLAR_CALL]);
  expect(await retryDeadLetters(db)).toBe(1);
  expect(Date.now() - Number((await findBacklog(db)).oldest)).toBeLessThan(60_000);
  expect(await db.selectFrom('pending').select('startUs').execute()).toEqual([{ startUs: ONE_DOLLAR_CALL.startUs }]);
});
