import { once } from 'node:events';
import { createServer } from 'node:http';
import { sql } from 'kysely';
import { expect } from 'vitest';
import { createActivities } from '../../src/activities/index.js';
import { findCase } from '../../src/cases/case-repository.js';
import { storeDecision } from '../../src/cases/decision-service.js';
import { createWindows } from '../../src/reconciliation/window-planning-service.js';
import { DEFAULT_SETTINGS } from '../../src/settings/settings-schema.js';
import { connectTemporal } from '../../src/workers/connection.js';
import { closePeriodNow, runReconcile } from '../../src/workers/requests.js';
import { startWorker } from '../../src/workers/worker.js';
import { createInflatedTrace } from '../support/ledger.js';
import {
  getCaseWorkflow,
  listCaseSteps,
  listEventTypes,
  moveDeadline,
  ledgerTest as test,
  waitUntil,
} from '../support/ledger-test.js';
import { createTemporalEnvironment } from '../support/services.js';
import { toTraceId } from '../support/spans.js';

const CATALOGUE = [
  {
    id: 'openai',
    api_pattern: 'openai',
    models: [{ id: 'gpt-9', match: { equals: 'gpt-9' }, prices: { input_mtok: 1 } }],
  },
];

test('a crash just after any activity’s commit changes nothing', async ({ ledger }) => {
  const { db, temporalContext } = ledger;
  const activityNames = Object.keys(createActivities(temporalContext));
  const crashedActivities = new Set<string>();
  const unacknowledgedCalls = new Set<string>();
  // Every activity runs twice, and the retry uses new activity instances with no cached state.
  const crashingActivities = activityNames.map((name) => [
    name,
    async (...input: unknown[]) => {
      const result = await createActivities(temporalContext)[name](...input);
      const callKey = JSON.stringify([name, input]);
      if (unacknowledgedCalls.delete(callKey)) return result;
      unacknowledgedCalls.add(callKey);
      crashedActivities.add(name);
      throw new Error('The acknowledgement was lost.');
    },
  ]);
  await ledger.worker.stop();
  const worker = await startWorker(temporalContext, ledger.temporal, {
    activities: Object.fromEntries(crashingActivities),
  });
  try {
    await ledger.configure('retention', { days: 1 });
    await ledger.send([...createInflatedTrace(), ...createInflatedTrace({ trace: 2 })]);
    await db.schema
      .alterTable('traces')
      .addCheckConstraint('poison', sql`trace_id <> ${sql.lit(toTraceId(2))}`)
      .execute();
    await ledger.post();
    await getCaseWorkflow(ledger, 'C1').signal('accept', { usd: '0.05' });
    await getCaseWorkflow(ledger, 'C1').signal('nonsense');
    await waitUntil(async () => expect(await listCaseSteps(db, 'C1')).toContain('signal_ignored'));
    await moveDeadline(ledger, 'C1', 0);
    await waitUntil(async () => expect((await findCase(db, 'C1')).state).toBe('escalated'));
    await closePeriodNow(temporalContext, '2026-11', 'test');
    await ledger.decide('C1', { action: 'rule', as: '@operator', amount: 50_000_000_000n });
    await using catalogueServer = createServer((_, response) =>
      response.writeHead(200, { connection: 'close' }).end(JSON.stringify(CATALOGUE)),
    ).listen(0, '127.0.0.1');
    await once(catalogueServer, 'listening');
    await ledger.configure('prices', { catalogueUrl: `http://127.0.0.1:${catalogueServer.address().port}/data.json` });
    const { client, taskQueue } = temporalContext;
    for (const type of ['auditWorkflow', 'pricesWorkflow'])
      await client.workflow.execute(type, { workflowId: `${taskQueue}.${type}`, taskQueue });
    expect(await db.selectFrom('catalogues').select('version').execute()).toHaveLength(2);
  } finally {
    await worker.stop();
  }

  expect([...crashedActivities].sort()).toEqual(activityNames.sort());
  const { billedUsd, setAside } = await ledger.report();
  expect([billedUsd, setAside]).toMatchObject([
    { planner: '0.007', retriever: '0.05', writer: '0.0575' },
    [{ spans: 4 }],
  ]);
  expect(await listCaseSteps(db, 'C1')).toEqual(['opened', 'offered', 'signal_ignored', 'expired', 'ruled', 'settled']);
  const caseEvents = (await listEventTypes(db)).filter((type) => /^Case|^Cross/.test(type));
  expect(caseEvents).toEqual([
    'CaseOpened',
    'CrossPrincipalCostAnomaly',
    'CaseOffered',
    'CaseEscalated',
    'CaseSettled',
  ]);
});

test('open cases and pending windows are recovered after Temporal’s state is lost', async ({ ledger }) => {
  const { db } = ledger;
  await ledger.post(createInflatedTrace());
  await ledger.decide('C1', { action: 'dispute', as: 'retriever' });
  await ledger.post(createInflatedTrace({ trace: 2 }));
  await waitUntil(async () => expect(await db.selectFrom('cases').where('stale', '=', true).execute()).toEqual([]));
  await ledger.worker.stop();
  await storeDecision(db, { id: 'a', caseId: 'C2', revision: 1, action: 'accept', as: 'retriever', actor: 'test' });
  await ledger.send(createInflatedTrace({ trace: 3 }).slice(0, 2));
  await createWindows(db, { everything: true, pendingBy: 'infinity', settings: DEFAULT_SETTINGS.reconcile });
  await ledger.send(createInflatedTrace({ trace: 4 }).slice(0, 2));

  const emptyTemporal = await createTemporalEnvironment();
  const temporal = { ...ledger.temporal, namespace: emptyTemporal.namespace as string };
  const temporalContext = await connectTemporal(db, temporal);
  const worker = await startWorker(temporalContext, temporal);
  try {
    await runReconcile(temporalContext);
    await getCaseWorkflow({ ...ledger, temporalContext }, 'C1').signal('rule', { absorb: true, reason: 'Our outage' });
    for (const id of ['C1', 'C2']) await getCaseWorkflow({ ...ledger, temporalContext }, id).result();
  } finally {
    await worker.stop();
    await temporalContext.client.connection.close();
    await emptyTemporal.teardown();
  }
  const { billedUsd } = await ledger.report();
  expect(billedUsd).toEqual({ '@operator': '0.1075', planner: '0.028', retriever: '0.0975', writer: '0.01' });
});
