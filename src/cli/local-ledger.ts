import { UserError } from '../common/errors.js';
import type { Db } from '../database/connection.js';
import { openServices, type ServiceOptions, type Services } from '../embedded/services.js';
import type { TemporalContext } from '../workers/connection.js';
import type { TemporalService } from '../workers/temporal-service.js';
import type { WorkerOptions } from '../workers/worker.js';
import { getRootCauseMessage } from './failure.js';
import { acquireResource, acquireResourceWithTimeout, handleFatalError } from './lifecycle.js';
import { printDiagnostic } from './output.js';

/** A ledger that this process connects to directly. Its resources are released when the command exits. */
export interface LocalLedger {
  services: Services;
  db: Db;
  /** Connects to Temporal on first use. */
  connectTemporal(): Promise<TemporalContext>;
  /** Connects to Temporal and starts a worker in this process, on first use. */
  ensureWorker(): Promise<TemporalContext>;
}

/** The timeout for the first connection to an external service. */
const CONNECT_TIMEOUT_MS = 8000;
/** Earlier attempts of a failing activity are retried without a warning. */
const ATTEMPTS_BEFORE_WARNING = 3;

function memoizeAsync<T>(create: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () => (result ??= create());
}

export type LedgerOptions = Pick<ServiceOptions, 'temporal'> & Partial<ServiceOptions>;

export const acquireServices = (options: LedgerOptions): Promise<Services> =>
  acquireResource(
    () => openServices({ state: 'persistent', log: printDiagnostic, ...options }),
    (services) => services.close(),
  );

/** Fails fast if Postgres is unreachable. The pool would wait much longer for a host that drops packets. */
async function requirePostgres(connectionString: string): Promise<void> {
  const { default: pg } = await import('pg');
  let target = 'DATABASE_URL';
  try {
    const client = new pg.Client({ connectionString, connectionTimeoutMillis: CONNECT_TIMEOUT_MS });
    target = `${client.host}:${client.port}`;
    await client.on('error', () => {}).connect();
    await client.end();
  } catch (error) {
    throw new UserError('unavailable', `Cannot use Postgres at ${target}: ${getRootCauseMessage(error)}`);
  }
}

async function requireTemporal(service: TemporalService): Promise<void> {
  const { probeTemporal } = await import('../workers/connection.js');
  try {
    await probeTemporal(service, CONNECT_TIMEOUT_MS / 2);
  } catch (error) {
    const cause = getRootCauseMessage(error).replace(/\.? Resolution note:.*/s, '');
    throw new UserError('unavailable', `Cannot use Temporal at ${service.connectionOptions.address}: ${cause}`);
  }
}

const warnOnRepeatedFailure: WorkerOptions['log'] = (level, message, { activityType, attempt, error }) => {
  if (activityType ? attempt !== ATTEMPTS_BEFORE_WARNING : level !== 'error') return;
  printDiagnostic(
    `warning: ${activityType ? `${activityType} keeps failing` : message}${error ? `: ${getRootCauseMessage(error)}` : ''}`,
  );
};

export async function openLedger(options: LedgerOptions): Promise<LocalLedger> {
  // The libraries load while the servers start.
  const [services, { openDatabase }] = await Promise.all([
    acquireServices(options),
    import('../ledger/bootstrap-service.js'),
    options.temporal && import('../workers/worker.js'),
  ]);
  if (!services.embedded.postgres) await requirePostgres(services.databaseUrl);
  const db = await acquireResourceWithTimeout(
    () => openDatabase(services),
    (database) => database.destroy(),
  );

  const getTemporalService = memoizeAsync(
    async () =>
      services.temporal ?? ((await acquireServices({ ...options, temporal: true })).temporal as TemporalService),
  );
  const connectTemporal = memoizeAsync(async () => {
    const [service, connection] = await Promise.all([getTemporalService(), import('../workers/connection.js')]);
    await requireTemporal(service);
    return acquireResourceWithTimeout(
      () => connection.connectTemporal(db, service),
      ({ client }) => client.connection.close(),
    );
  });
  const ensureWorker = memoizeAsync(async () => {
    const [temporalContext, service, { startWorker }] = await Promise.all([
      connectTemporal(),
      getTemporalService(),
      import('../workers/worker.js'),
    ]);
    const worker = await acquireResourceWithTimeout(
      () => startWorker(temporalContext, service, { log: warnOnRepeatedFailure }),
      (runningWorker) => runningWorker.stop(),
    );
    worker.stopped.catch(handleFatalError);
    return temporalContext;
  });
  return { services, db, connectTemporal, ensureWorker };
}
