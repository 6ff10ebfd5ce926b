import { createLogger } from '../common/logger.js';
import { OPERATOR } from '../common/operator.js';
import type { Report } from '../reporting/types.js';
import { startServer } from '../server/serve.js';
import { acquireResourceWithTimeout, waitForStopSignal } from './lifecycle.js';
import type { LocalLedger } from './local-ledger.js';
import { printResult } from './output.js';
import { createLocalSession } from './session.js';
import { type DemoKey, renderRunningDemo } from './views/demo.js';

const MAX_PRINCIPAL_KEYS = 8;

async function createDemoKeys(ledger: LocalLedger, { principals }: Report): Promise<DemoKey[]> {
  const { call } = await createLocalSession(ledger);
  const holders = [
    { role: 'operator', label: 'operator' } as const,
    ...principals
      .filter(({ principal }) => principal !== OPERATOR)
      .slice(0, MAX_PRINCIPAL_KEYS)
      .map(({ principal }) => ({ role: 'principal', principal, label: principal }) as const),
    { role: 'collector', label: 'collector' } as const,
  ];
  const keys: DemoKey[] = [];
  for (const holder of holders) {
    const { principal, token } = await call('createKey', holder);
    keys.push({ role: holder.role, principal, token });
  }
  return keys;
}

/** Serves the demo's ledger on free loopback ports until a stop signal. */
export async function serveDemo(ledger: LocalLedger, report: Report): Promise<void> {
  const keys = await createDemoKeys(ledger, report);
  const { services, db } = ledger;
  const ports = { host: '127.0.0.1', port: 0, otlpHttpPort: 0, otlpGrpcPort: 0 };
  const { web, otlpHttp, otlpGrpc, temporalUi } = await acquireResourceWithTimeout(
    () => startServer({ services, db, ...ports, logger: createLogger('warn'), schedules: true }),
    (server) => server.close(),
  );
  const stopped = waitForStopSignal();
  await printResult({ ...report, web, otlpHttp, otlpGrpc, temporalUi, keys }, renderRunningDemo);
  await stopped;
}
