import { sql } from 'kysely';
import { expect } from 'vitest';
import { createActivities } from '../../src/activities/index.js';
import { createReconcileActivities } from '../../src/activities/reconcile.js';
import { createWindowActivities } from '../../src/activities/windows.js';
import { closePeriod } from '../../src/billing/period-close-service.js';
import { issueStatements } from '../../src/billing/statements/issue-service.js';
import { contestCharges } from '../../src/cases/contest-service.js';
import { getPeriodAt } from '../../src/common/time.js';
import type { Db } from '../../src/database/connection.js';
import { upsertRules } from '../../src/reconciliation/rule-change-service.js';
import { createWindowSteps } from '../../src/reconciliation/window-service.js';
import { findBacklog } from '../../src/traces/pending-repository.js';
import { closePeriodNow, runReconcile } from '../../src/workers/requests.js';
import { startWorker } from '../../src/workers/worker.js';
import { createInflatedTrace } from '../support/ledger.js';
import { ledgerTest, setDiscount, waitUntilBlocked } from '../support/ledger-test.js';
import { hasRealPostgres } from '../support/services.js';
import { buildChatSpan } from '../support/spans.js';

const test = ledgerTest.skipIf(!hasRealPostgres);

/** Holds the ledger lock until all `tasks` are blocked on it, in the order given. */
async function queueForLock(db: Db, ...tasks: (() => Promise<unknown>)[]) {
  const started: Promise<unknown>[] = [];
  await db.transaction().execute(async (trx) => {
    await sql`select from ledger for update`.execute(trx);
    for (const startTask of tasks) await waitUntilBlocked(db, started.push(startTask()));
  });
  await Promise.all(started);
}

for (const first of ['rule', 'window']) {
  test(`a rule change that races a window applies to its traces, with the ${first} first`, async ({ ledger }) => {
    await ledger.send([buildChatSpan()]);
    const tasks = [() => setDiscount(ledger.db, 50), () => runReconcile(ledger.temporalContext)];
    await queueForLock(ledger.db, ...(first === 'rule' ? tasks : tasks.reverse()));
    expect((await ledger.post()).billedUsd).toEqual({ acme: '0.00175' });
  });
}

test('a window that loses the race with a close is booked as a correction', async ({ ledger }) => {
  await ledger.send([buildChatSpan()]);
  const close = () => closePeriod(ledger.db, '2026-11', 'test', issueStatements);
  await queueForLock(ledger.db, close, () => runReconcile(ledger.temporalContext));
  const booked = await ledger.db.selectFrom('entries').select(['period', 'usagePeriod']).distinct().execute();
  expect(booked).toEqual([{ period: getPeriodAt(new Date()), usagePeriod: '2026-11' }]);
});

for (const first of ['contest', 'window']) {
  test(`a contest that races a repricing holds the new cost, with the ${first} first`, async ({ ledger }) => {
    await ledger.post([buildChatSpan()]);
    await setDiscount(ledger.db, 50);
    const contest = { id: 'a', principal: 'acme', calls: { period: '2026-11' }, actor: 'test', reason: 'Not ours' };
    const tasks = [() => contestCharges(ledger.db, contest), () => runReconcile(ledger.temporalContext)];
    await queueForLock(ledger.db, ...(first === 'contest' ? tasks : tasks.reverse()));
    expect((await ledger.report()).usd).toEqual({ total: '0.00175', billed: '0', held: '0.00175', quarantined: '0' });
  });
}

test('overlapping runs, with spans still arriving, post everything once', async ({ ledger }) => {
  await ledger.configure('reconcile', { windowSpans: 12 });
  const traces = Array.from({ length: 12 }, (_, index) => createInflatedTrace({ trace: index + 1 }));
  const runs = [];
  for (const part of [3, 1, 0, 2, 3]) {
    await ledger.send(traces.map((spans) => spans[part]));
    runs.push(runReconcile(ledger.temporalContext));
  }
  await Promise.all(runs);
  const { spans, usd, cases } = await ledger.report();
  expect([spans, usd]).toEqual([48, { total: '1.374', billed: '0.084', held: '1.29', quarantined: '0' }]);
  expect(cases.filter(({ state }) => state === 'open')).toMatchObject([{ calls: 12, respondent: 'retriever' }]);
  expect(await findBacklog(ledger.db)).toMatchObject({ packs: 0 });
});

test('a run does not end while another run’s window blocks one of its traces', async ({ ledger }) => {
  const request = { everything: true, pendingBy: undefined };
  await ledger.send([buildChatSpan({ id: 1 })]);
  const [{ id }] = (await createReconcileActivities(ledger.temporalContext).cutWindows(request)).windows;
  await ledger.send([buildChatSpan({ id: 2 })]);

  // The other run posts its window immediately after this run has created its windows.
  const windowInsertIds = new Set();
  const db = ledger.db.withPlugin({
    transformQuery({ node, queryId }) {
      if (JSON.stringify(node).includes('insert into windows')) windowInsertIds.add(queryId);
      return node;
    },
    async transformResult({ result, queryId }) {
      if (windowInsertIds.has(queryId)) await createWindowSteps(ledger.db).classifyAndPost(id);
      return result;
    },
  });
  expect(
    (await createReconcileActivities({ ...ledger.temporalContext, db }).cutWindows(request)).windows,
  ).toMatchObject([{ spans: 1 }]);
});

test('a scheduled run skips a trace until it is idle, or has been pending for an hour', async ({ ledger }) => {
  const setReceivedAgo = (trace: string, interval: string) =>
    sql`update pending set received_at = now() - ${interval}::interval where right(trace_id::text, 1) = ${trace}`.execute(
      ledger.db,
    );
  await ledger.send([1, 2, 3].map((trace) => buildChatSpan({ trace })));
  await Promise.all([
    setReceivedAgo('1', '3 minutes'),
    setReceivedAgo('2', '3 minutes'),
    setReceivedAgo('3', '61 minutes'),
  ]);
  await ledger.send([2, 3].map((trace) => buildChatSpan({ trace, id: 2 })));
  const { client, taskQueue } = ledger.temporalContext;
  await client.workflow.execute('reconcileWorkflow', {
    workflowId: taskQueue,
    taskQueue,
    args: [{ everything: false }],
  });
  const pendingRows = await ledger.db.selectFrom('pending').select('traceId').distinct().execute();
  expect(pendingRows.map(({ traceId }) => Number(traceId))).toEqual([2]);
});

test('continuous template changes block neither a window nor a close', async ({ ledger }) => {
  await ledger.post(createInflatedTrace());
  await ledger.send([buildChatSpan({ trace: 2 })]);
  // Change a template immediately after a window has read the rules, whenever the ledger lock is free.
  let changeCount = 0;
  const baselineQueryIds = new Set();
  const db = ledger.db.withPlugin({
    transformQuery({ node, queryId }) {
      if (JSON.stringify(node).includes("kind = 'fleet'")) baselineQueryIds.add(queryId);
      return node;
    },
    async transformResult({ result, queryId }) {
      if (
        baselineQueryIds.has(queryId) &&
        (await sql`select from ledger for update skip locked`.execute(ledger.db)).rows.length
      ) {
        await upsertRules(
          ledger.db,
          'template',
          [{ principal: 'writer', template: 'a', maxInputTokens: ++changeCount }],
          'test',
        );
      }
      return result;
    },
  });
  await ledger.worker.stop();
  const activities = { ...createActivities(ledger.temporalContext), ...createWindowActivities(db) };
  const worker = await startWorker(ledger.temporalContext, ledger.temporal, { activities });
  await closePeriodNow(ledger.temporalContext, '2026-11', 'test').finally(() => worker.stop());
  expect(changeCount).toBe(1);
  expect((await ledger.report()).billedUsd).toEqual({ acme: '0.0035', planner: '0.007' });
});
