import { randomUUID } from 'node:crypto';
import { expect } from 'vitest';
import { verifyAllInvariants } from '../../src/billing/verification-service.js';
import { findCase } from '../../src/cases/case-repository.js';
import type { Decision } from '../../src/cases/decisions.js';
import type { Span } from '../../src/formats/span.js';
import { importBatches } from '../../src/ingest/import-service.js';
import { openDatabase } from '../../src/ledger/bootstrap-service.js';
import { updateSettings } from '../../src/reconciliation/rule-change-service.js';
import { loadReport } from '../../src/reporting/report-service.js';
import type { ReportScope } from '../../src/reporting/types.js';
import type { Settings } from '../../src/settings/settings-schema.js';
import { connectTemporal } from '../../src/workers/connection.js';
import { runReconcile, submitDecision } from '../../src/workers/requests.js';
import { installRuntime, startWorker, type WorkerOptions } from '../../src/workers/worker.js';
import { createDatabase, createTemporalEnvironment, hasRealPostgres } from './services.js';
import { buildAgentSpan, buildChatSpan, type SpanOptions } from './spans.js';

let sharedEnvironment: ReturnType<typeof createTemporalEnvironment> | undefined;

/** A new ledger on real services, with a worker. Ledgers of one test file share a namespace. Call `close()`. */
export async function openLedger(options: WorkerOptions = {}) {
  installRuntime();
  sharedEnvironment ??= createTemporalEnvironment();
  const [database, environment] = await Promise.all([createDatabase(), sharedEnvironment]);
  const db = await openDatabase({ databaseUrl: database.url, pglite: !hasRealPostgres });
  const temporal = { connectionOptions: { address: environment.address }, namespace: environment.namespace as string };
  const temporalContext = await connectTemporal(db, temporal);
  const worker = await startWorker(temporalContext, temporal, options);
  const send = (spans: Span[]) => importBatches(db, [{ spans, logs: [], deadLetters: [] }]);
  const report = (scope?: ReportScope) => loadReport(db, scope);

  return {
    db,
    temporalContext,
    temporal,
    worker,
    databaseUrl: database.url,
    send,
    report,
    /** Sends the spans, reconciles, and returns the report. */
    async post(spans: Span[] = []) {
      await send(spans);
      await runReconcile(temporalContext);
      return report();
    },
    /** Decides on the case's current revision unless one is given, and waits for the outcome. */
    async decide(caseId: string, decision: Pick<Decision, 'action' | 'as'> & Partial<Decision>) {
      const { revision } = await findCase(db, caseId);
      const defaults = { id: randomUUID(), caseId, revision, actor: 'test', reason: 'as agreed' };
      return submitDecision(temporalContext, { ...defaults, ...decision }, 60_000);
    },
    configure<Group extends keyof Settings>(group: Group, values: Partial<Settings[Group]>) {
      return updateSettings(db, (settings) => ({ ...settings, [group]: { ...settings[group], ...values } }), 'test');
    },
    async expectVerified() {
      expect((await verifyAllInvariants(db)).checks.flatMap((check) => check.faults)).toEqual([]);
    },
    async close() {
      await worker.stop();
      await temporalContext.client.connection.close();
      await db.destroy();
      await database.drop();
    },
  };
}

export type TestLedger = Awaited<ReturnType<typeof openLedger>>;

/** The planner pays $0.007. The writer's call is $0.1075, of which $0.0975 is claimed from the retriever. */
export function createInflatedTrace(options: Pick<SpanOptions, 'trace' | 'baseUs'> = {}): Span[] {
  return [
    buildAgentSpan({ ...options, id: 1, principal: 'planner', from: 0, to: 60_000 }),
    buildChatSpan({ ...options, id: 2, parent: 1, principal: 'planner', input: 800, output: 500 }),
    buildAgentSpan({ ...options, id: 3, parent: 1, principal: 'retriever', to: 50_000 }),
    buildChatSpan({ ...options, id: 4, parent: 3, principal: 'writer', input: 41_000, output: 500, declared: 2000 }),
  ];
}
