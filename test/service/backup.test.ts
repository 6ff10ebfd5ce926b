import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { createInflatedTrace } from '../support/ledger.js';
import { generateHomePath, hasRealPostgres, runCli } from '../support/services.js';
import { createServiceLedger, PAST_PERIOD, PAST_PERIOD_US, startServe, waitUntil } from './support.js';

const RESTORE_OPTIONS = ['--no-owner', '--no-privileges', '--single-transaction', '--dbname=spanledger'];

// These are the commands of docs/operations.md and docs/cases.md.
test.skipIf(!hasRealPostgres)(
  'a dump restored with no Temporal state verifies, and its cases can be decided',
  { timeout: 300_000 },
  async () => {
    const ledger = await createServiceLedger();
    const [server, collector, retriever] = await Promise.all([
      ledger.serve(),
      ledger.createKey('collector'),
      ledger.createKey('principal', 'retriever'),
    ]);
    await server.send(collector, createInflatedTrace({ baseUs: PAST_PERIOD_US }));
    await ledger.cli('periods', 'close', PAST_PERIOD);
    await server.send(collector, createInflatedTrace({ trace: 2, baseUs: Date.now() * 1000 }));
    await waitUntil(async () => expect((await server.callApi(retriever, '/report')).cases).toHaveLength(2));
    const statementArgs = ['statement', 'planner', '--period', PAST_PERIOD, '--json'];
    const issued = await ledger.cli(...statementArgs);
    // Follows docs/sql.md. The role does not exist on the restored server.
    await sql`create role bi_reader; grant usage on schema bi to bi_reader`.execute(ledger.db);
    const directory = generateHomePath();
    mkdirSync(directory);
    const file = join(directory, 'ledger.dump');
    await ledger.cli('services', 'run', '--', 'pg_dump', '--format=custom', `--file=${file}`);
    await server.stop();

    const env = { SPANLEDGER_HOME: generateHomePath() };
    const runRestoredCli = async (...args: string[]) => {
      const { code, stdout, stderr } = await runCli(args, env);
      expect(code, stderr).toBe(0);
      return stdout;
    };
    await runRestoredCli('services', 'run', '--', 'pg_restore', ...RESTORE_OPTIONS, file);
    await runRestoredCli('verify');
    const restored = await startServe(env);
    expect(await runRestoredCli(...statementArgs)).toBe(issued);
    await restored.callApi(retriever, '/cases/C1/decisions', { action: 'accept', revision: 1 });

    // The first reconcile run restarts the workflow of the other case.
    const { taskQueue } = JSON.parse(await runRestoredCli('services', '--json'));
    const sendSignal = (name: string, input: object) => {
      const signalArgs = ['--workflow-id', `${taskQueue}.case-C2`, '--name', name, '--input', JSON.stringify(input)];
      return runRestoredCli('services', 'run', '--', 'temporal', 'workflow', 'signal', ...signalArgs);
    };
    await waitUntil(() => sendSignal('dispute', { reason: 'The writer asked for these documents' }));
    await sendSignal('rule', { respondentPaysUsd: '0.05', reason: 'Both are at fault' });
    await waitUntil(async () =>
      expect((await restored.callApi(retriever, '/report')).billedUsd.retriever).toBe('0.1475'),
    );
    await runRestoredCli('verify');
  },
);
