import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createApiKey } from '../../src/auth/key-service.js';
import { verifyAllInvariants } from '../../src/billing/verification-service.js';
import { selectDecidedCases } from '../../src/cases/case-repository.js';
import { getDecisionKey } from '../../src/cases/decisions.js';
import { parseUsd } from '../../src/common/money.js';
import type { Db } from '../../src/database/connection.js';
import { Random } from '../../src/demo/random.js';
import { createEphemeralHome, removeEphemeralHome } from '../../src/embedded/ephemeral-home.js';
import { LOOPBACK } from '../../src/embedded/ports.js';
import { definePostgresServer, getDatabaseUrl } from '../../src/embedded/postgres.js';
import { isRunning, stopProcess } from '../../src/embedded/processes.js';
import { openServer, readServerRecord, type ServerDefinition, type ServerRecord } from '../../src/embedded/server.js';
import { defineTemporalServer } from '../../src/embedded/temporal.js';
import { openDatabase } from '../../src/ledger/bootstrap-service.js';
import { updateSettings } from '../../src/reconciliation/rule-change-service.js';
import { listUnpostedWindows } from '../../src/reconciliation/window-repository.js';
import { loadReport } from '../../src/reporting/report-service.js';
import { findBacklog } from '../../src/traces/pending-repository.js';
import { COSTS, LoadGenerator, SUPPLIER } from './load-generator.js';
import { startProxy } from './proxy.js';
import { SupervisedProcess } from './supervised-process.js';

const RECOVERY_TIMEOUT_MS = 240_000;
const WINDOW_WAIT_TIMEOUT_MS = 2000;

export interface KillOptions {
  /** The built `spanledger` program. */
  cli: string;
  /** Each round injects every fault once, in a seeded order. */
  rounds: number;
  seed: number;
  log: (line: string) => void;
}

/**
 * Returns whether `condition` became truthy within `timeoutMs`. A rejection counts as false, since Postgres may be
 * down.
 */
async function waitUntil(condition: () => Promise<unknown> | unknown, timeoutMs: number): Promise<boolean> {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(25)) {
    if (await Promise.resolve(condition()).catch(() => false)) return true;
  }
  return false;
}

const assertRecovers = async (failureDescription: string, condition: () => Promise<unknown> | unknown) =>
  assert.ok(
    await waitUntil(condition, RECOVERY_TIMEOUT_MS),
    `No recovery within ${RECOVERY_TIMEOUT_MS} ms: ${failureDescription}.`,
  );

const getServerRecord = (server: ServerDefinition) => readServerRecord(server) as ServerRecord;
const isUp = (server: ServerDefinition) => getServerRecord(server).ready && isRunning(getServerRecord(server).process);

async function checkLedger(db: Db, { spans, cost, decisions }: LoadGenerator['acknowledged']): Promise<void> {
  const report = await loadReport(db);
  assert.deepEqual([report.spans, report.calls, parseUsd(report.usd.total)], [spans, spans / 2, cost]);
  const steps = await db.selectFrom('caseSteps').selectAll().execute();
  const filterSteps = (name: string) => steps.filter(({ step }) => step === name);
  assert.deepEqual(
    filterSteps('accepted')
      .map(({ caseId, decisionId }) => `${caseId} ${decisionId}`)
      .sort(),
    decisions.map(({ caseId, id }) => `${caseId} ${getDecisionKey(SUPPLIER, id)}`).sort(),
  );
  const accepted = decisions.map(({ caseId }) => caseId).sort();
  assert.deepEqual(
    filterSteps('settled')
      .map(({ caseId }) => caseId)
      .sort(),
    accepted,
  );
  const calls = report.cases.reduce((total, { id, calls }) => total + (accepted.includes(id) ? calls : 0), 0);
  assert.equal(parseUsd(report.billedUsd[SUPPLIER] ?? '0'), COSTS.claim * BigInt(calls));
  assert.deepEqual(
    (await verifyAllInvariants(db)).checks.flatMap(({ faults }) => faults),
    [],
  );
}

/**
 * Runs the service under load in a temporary home, repeatedly injects faults into each process, and verifies the
 * ledger.
 */
export async function runKills({ cli, rounds, seed, log }: KillOptions): Promise<Record<string, number>> {
  const cleanupSteps: (() => unknown)[] = [];
  try {
    const home = createEphemeralHome();
    cleanupSteps.push(() => removeEphemeralHome(home));
    // Use the settings of a persistent ledger, whose clients restart a server that has exited.
    const [postgres, temporal] = [definePostgresServer(home, true), defineTemporalServer(home, true)];
    const startProxiedServer = async (server: ServerDefinition) => {
      const { record, close } = await openServer(server, { log: () => {} });
      const proxy = await startProxy(record.ports[0] as number);
      cleanupSteps.push(close, proxy.close);
      return proxy;
    };
    const [postgresProxy, temporalProxy] = [await startProxiedServer(postgres), await startProxiedServer(temporal)];

    const db = await openDatabase({ databaseUrl: getDatabaseUrl(postgres, getServerRecord(postgres)) });
    cleanupSteps.push(() => db.destroy());
    const reconcileOverrides = { everySeconds: 1, quietSeconds: 0, windowSpans: 400 };
    await updateSettings(
      db,
      (settings) => ({ ...settings, reconcile: { ...settings.reconcile, ...reconcileOverrides } }),
      'kills',
    );
    const collector = (await createApiKey(db, { role: 'collector' })).token;
    const supplier = (await createApiKey(db, { role: 'principal', principal: SUPPLIER })).token;

    const env = {
      SPANLEDGER_HOME: join(home, 'unused'),
      DATABASE_URL: getDatabaseUrl(postgres, { ...getServerRecord(postgres), ports: [postgresProxy.port] }),
      TEMPORAL_ADDRESS: `${LOOPBACK}:${temporalProxy.port}`,
    };
    const service = new SupervisedProcess([cli, 'serve', '--port=0', '--otlp-http-port=0', '--otlp-grpc-port=0'], env);
    const worker = new SupervisedProcess([cli, 'worker'], env);
    const load = new LoadGenerator(service, { collector, supplier });
    cleanupSteps.push(() => Promise.all([load.abort(), service.stop(), worker.stop()]));

    const faults: Record<string, () => unknown> = {
      'receiver killed': () => service.kill(),
      'worker killed': () => worker.kill(),
      'Postgres killed': () => stopProcess(getServerRecord(postgres).process, []),
      'Temporal killed': () => stopProcess(getServerRecord(temporal).process, []),
      'Postgres connections cut': postgresProxy.dropConnections,
      'Temporal connections cut': temporalProxy.dropConnections,
    };
    const counts: Record<string, number> = {};
    const incrementCount = (event: string) => Object.assign(counts, { [event]: (counts[event] ?? 0) + 1 });
    const waitForIngest = async () => {
      await assertRecovers(
        'a process has not restarted',
        () => service.ready && worker.ready && isUp(postgres) && isUp(temporal),
      );
      const { spans } = load.acknowledged;
      await assertRecovers('no new spans are acknowledged', () => load.acknowledged.spans > spans);
    };
    const waitForDecisions = async () => {
      const { length } = load.acknowledged.decisions;
      await assertRecovers('no new case is decided', () => load.acknowledged.decisions.length > length + 3);
    };

    const random = new Random(seed);
    await waitForIngest();
    await waitForDecisions();
    for (let round = 1; round <= rounds; round++) {
      const order = Object.entries(faults).map(([name, inject]) => ({ name, inject, rank: random.next() }));
      for (const { name, inject } of order.sort((a, b) => a.rank - b.rank)) {
        await waitUntil(async () => (await listUnpostedWindows(db, 1)).length > 0, WINDOW_WAIT_TIMEOUT_MS);
        await sleep(random.integer(0, 150));
        await inject();
        incrementCount(name);
        await waitForIngest();
      }
      if (round % 3 === 0) {
        // The running server keeps its open file handles, so only the next one starts with empty state.
        for (const suffix of ['', '-wal', '-shm', '-journal'])
          rmSync(join(temporal.directory, `temporal.db${suffix}`), { force: true });
        await stopProcess(getServerRecord(temporal).process, []);
        incrementCount('Temporal state deleted');
      }
      await waitForDecisions();
      log(
        `Round ${round}: ${load.acknowledged.spans} spans and ${load.acknowledged.decisions.length} decisions are acknowledged.`,
      );
    }

    await load.finish();
    await assertRecovers('spans stay pending', async () => (await findBacklog(db)).packs === 0);
    await assertRecovers('decisions stay unsettled', async () => (await selectDecidedCases(db).execute()).length === 0);
    await checkLedger(db, load.acknowledged);
    assert.deepEqual(
      [...service.crashLogs, ...worker.crashLogs],
      [],
      'A process crashed because of a fault in another process.',
    );
    return {
      ...counts,
      'spans acknowledged': load.acknowledged.spans,
      'decisions acknowledged': load.acknowledged.decisions.length,
    };
  } finally {
    for (const step of cleanupSteps.reverse()) await step();
  }
}
