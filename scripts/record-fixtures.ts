// Runs a small month on real services, and saves its workflow histories and database as test fixtures. Released
// fixtures must keep passing, so each version writes to its own directory.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { sql } from 'kysely';
import { toSpan } from '../bench/simulation/traffic.js';
import { wakeCase } from '../src/activities/temporal-context.js';
import { listStatements } from '../src/billing/statements/statement-service.js';
import { findCase } from '../src/cases/case-repository.js';
import { openServices } from '../src/embedded/services.js';
import { importBatches } from '../src/ingest/import-service.js';
import { openDatabase } from '../src/ledger/bootstrap-service.js';
import { updateSettings, upsertRules } from '../src/reconciliation/rule-change-service.js';
import { loadReport } from '../src/reporting/report-service.js';
import { connectTemporal, type TemporalContext } from '../src/workers/connection.js';
import { runReconcile, submitContest, submitDecision } from '../src/workers/requests.js';
import type { TemporalService } from '../src/workers/temporal-service.js';
import { startWorker } from '../src/workers/worker.js';
import { getCaseWorkflowId, getWorkflowId } from '../src/workflows/names.js';

const PERIOD = '2025-11';
const START_MS = Date.parse(`${PERIOD}-03`);

/**
 * A call by `emitter` under a retriever span. It is held in a claim if `declared` is far below its input, and is
 * otherwise billed.
 */
function createTrace(trace: number, emitter: string, declared: number) {
  const commonFields = { trace, start: START_MS + trace * 60_000, end: START_MS + trace * 60_000 + 500 };
  const call = { response: `${trace}`, model: 'gpt-4o-2024-08-06', input: 41_000, output: 500, declared };
  return [
    toSpan({ ...commonFields, id: 1, principal: 'retriever' }),
    toSpan({ ...commonFields, id: 2, parent: 1, principal: emitter, call }),
  ];
}

async function runMonth(temporalContext: TemporalContext): Promise<void> {
  const { db, client, taskQueue } = temporalContext;
  const importTraces = (...traces: ReturnType<typeof createTrace>[]) =>
    importBatches(db, [{ spans: traces.flat(), logs: [], deadLetters: [] }]);
  const startWorkflow = (type: string, args: unknown[]) =>
    client.workflow.start(`${type}Workflow`, { workflowId: getWorkflowId(taskQueue, type), taskQueue, args });
  const waitUntil = async (condition: () => Promise<unknown>) => {
    while (!(await condition())) await sleep(50);
  };

  await importTraces(
    createTrace(1, 'author', 2000),
    createTrace(2, 'editor', 2000),
    createTrace(3, 'writer', 2000),
    createTrace(4, 'writer', 41_000),
  );
  await runReconcile(temporalContext);
  const decision = { id: '1', revision: 1, as: 'retriever', actor: 'fixture' };
  await submitDecision(temporalContext, { ...decision, caseId: 'C1', action: 'accept' }, 60_000);
  await db.updateTable('cases').set({ deadline: sql`now() + interval '1 second'` }).where('id', '=', 'C2').execute();
  await wakeCase(temporalContext, await findCase(db, 'C2'));
  await waitUntil(async () => (await findCase(db, 'C2')).state === 'escalated');

  const graceHours = (Date.now() + 3000 - Date.parse('2025-12-01')) / 3_600_000;
  await updateSettings(
    db,
    (settings) => ({ ...settings, periods: { ...settings.periods, graceHours, requireApproval: true } }),
    'fixture',
  );
  const periodHandle = await startWorkflow('period', [{ period: PERIOD }]);
  await waitUntil(async () =>
    JSON.stringify((await periodHandle.describe()).searchAttributes).includes('awaiting-approval'),
  );
  await periodHandle.signal('approve');
  await periodHandle.result();
  await updateSettings(
    db,
    (settings) => ({ ...settings, periods: { ...settings.periods, graceHours: 72 } }),
    'fixture',
  );

  const expiredCaseHandle = client.workflow.getHandle(getCaseWorkflowId(taskQueue, 'C2'));
  await expiredCaseHandle.signal('rule', { respondentPaysUsd: '0.05' });
  await expiredCaseHandle.signal('rule', { respondentPaysUsd: '0.05', reason: 'Both could have stopped it' });
  await expiredCaseHandle.result();
  const calls = { period: PERIOD };
  await submitContest(temporalContext, { id: '1', principal: 'writer', calls, actor: 'fixture', reason: 'A test run' });
  await upsertRules(db, 'price', [{ kind: 'discount', provider: 'openai', percent: '10' }], 'fixture');
  await importTraces(createTrace(5, 'author', 41_000), createTrace(6, 'unstorable', 41_000));
  await sql`alter table principals add constraint refused check (name <> 'unstorable')`.execute(db);
  await runReconcile(temporalContext);
  await sql`alter table principals drop constraint refused`.execute(db);
  await (await startWorkflow('audit', [])).result();
  await importTraces(createTrace(7, 'editor', 41_000));
}

/** A JSON replacer that removes worker identities (process id and host name) and stack traces (file paths). */
function redactHostDetails(key: string, value: unknown): unknown {
  if (key === 'identity' || key === 'stackTrace') return undefined;
  const queue = value as { kind?: string } | null;
  return queue?.kind === 'TASK_QUEUE_KIND_STICKY' ? { ...queue, name: 'sticky' } : value;
}

async function exportHistories({ client }: TemporalContext): Promise<string> {
  const histories: unknown[] = [];
  for await (const { workflowId, runId, type, status } of client.workflow.list()) {
    const history = JSON.parse(historyToJSON(await client.workflow.getHandle(workflowId, runId).fetchHistory()));
    histories.push({ workflowId, type, status: status.name, history });
  }
  return JSON.stringify(histories, redactHostDetails);
}

const outputDirectory = join('test/fixtures/releases', JSON.parse(readFileSync('package.json', 'utf8')).version);
const services = await openServices({ state: 'ephemeral', temporal: true, log: console.error });
try {
  const temporal = services.temporal as TemporalService;
  const { pgDump } = await services.findPrograms();
  if (!pgDump) throw new Error('Recording needs a real Postgres, with pg_dump.');
  const db = await openDatabase(services);
  const temporalContext = await connectTemporal(db, temporal);
  const worker = await startWorker(temporalContext, temporal);
  await runMonth(temporalContext).finally(() => worker.stop());

  // Remove psql meta-commands and version-specific settings, so that any client can load the dump.
  const dump = execFileSync(pgDump, ['--inserts', '--no-owner', '--no-privileges', services.databaseUrl], {
    maxBuffer: 2 ** 28,
  })
    .toString()
    .replace(/^(\\(un)?restrict|-- Dumped|SET transaction_timeout).*\n/gm, '');
  const { spans, calls, usd, billedUsd, cases } = await loadReport(db);
  const expected = {
    report: { spans, calls, usd, billedUsd, cases: cases.map(({ id, state, heldUsd }) => ({ id, state, heldUsd })) },
    statements: (await listStatements(db, PERIOD)).map(({ principal, status, totalUsd }) => ({
      principal,
      status,
      totalUsd,
    })),
  };
  rmSync(outputDirectory, { recursive: true, force: true });
  mkdirSync(outputDirectory, { recursive: true });
  writeFileSync(join(outputDirectory, 'histories.json.gz'), gzipSync(await exportHistories(temporalContext)));
  writeFileSync(join(outputDirectory, 'database.sql.gz'), gzipSync(dump));
  writeFileSync(join(outputDirectory, 'expected.json'), `${JSON.stringify(expected, null, 2)}\n`);
  console.log(`Wrote ${outputDirectory}.`);
  await temporalContext.client.connection.close();
  await db.destroy();
} finally {
  await services.close();
}
