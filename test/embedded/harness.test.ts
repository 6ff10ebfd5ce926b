import { expect, onTestFinished, test } from 'vitest';
import { createDatabase, createTemporalEnvironment, runQuery } from '../support/services.js';

test('each database starts empty', async () => {
  const [first, second] = await Promise.all([createDatabase(), createDatabase()]);
  await runQuery(first.url, 'create table entries (amount bigint)');
  expect(await runQuery(first.url, "select to_regclass('entries') as found")).toEqual([{ found: 'entries' }]);
  expect(await runQuery(second.url, "select to_regclass('entries') as found")).toEqual([{ found: null }]);
  await Promise.all([first.drop(), second.drop()]);
});

test('each Temporal environment has its own workflow ids, and the search attributes', async () => {
  for (const period of ['2026-10', '2026-11']) {
    const environment = await createTemporalEnvironment();
    onTestFinished(() => environment.teardown());
    const { workflow } = environment.client;
    const searchAttributes = { SpanledgerPeriod: [period], SpanledgerPrincipal: ['planner', 'writer'] };
    await workflow.start('waits', { workflowId: 'same', taskQueue: 'none', searchAttributes });
    const countWorkflows = async () => (await workflow.count(`SpanledgerPeriod = "${period}"`)).count;
    await expect.poll(countWorkflows, { timeout: 20_000 }).toBe(1);
  }
});
