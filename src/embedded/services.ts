import { dirname, join } from 'node:path';
import { UserError } from '../common/errors.js';
import { loadExternalTemporal, type TemporalService } from '../workers/temporal-service.js';
import { getHomeDirectory } from './directories.js';
import { createEphemeralHome, removeAbandonedHomes, removeEphemeralHome } from './ephemeral-home.js';
import { startPglite } from './pglite.js';
import { definePostgresServer, getDatabaseUrl, PostgresNotFoundError } from './postgres.js';
import { findPostgres, findTemporal, getPostgresInstallCommand, type TaskContext } from './programs.js';
import { openServer, stopIfUnused } from './server.js';
import { defineTemporalServer, getEmbeddedTemporalService } from './temporal.js';

export interface ServiceOptions {
  /** Ephemeral state ignores DATABASE_URL, SPANLEDGER_HOME and all Temporal settings, and is deleted on close. */
  state: 'persistent' | 'ephemeral';
  temporal: boolean;
  log: (line: string) => void;
}

export interface Services {
  /** Includes the password. */
  databaseUrl: string;
  /** PGlite has one session: use one connection at a time, and no `COPY`. */
  pglite: boolean;
  temporal?: TemporalService;
  /** The data directory of the embedded servers. */
  home: string;
  embedded: { postgres: boolean; temporal: boolean };
  /** Returns the paths of the installed tools that match these servers. */
  findPrograms(): Promise<{ temporal?: string; pgDump?: string; pgRestore?: string; psql?: string }>;
  /** Stops the embedded servers unless another command is using them. Safe to call twice. */
  close(): Promise<void>;
}

interface StartupContext extends TaskContext {
  home: string;
  persistent: boolean;
  closers: (() => Promise<void>)[];
}

function getExternalDatabaseUrl(): string | undefined {
  const url = process.env.DATABASE_URL?.trim();
  if (!url || /^postgres(ql)?:\/\//i.test(url)) return url || undefined;
  throw new UserError('invalid', 'DATABASE_URL must look like postgresql://USER:PASSWORD@HOST:5432/DATABASE.');
}

async function openPostgres(context: StartupContext): Promise<{ url: string; pglite: boolean; bin?: string }> {
  const server = definePostgresServer(context.home, context.persistent);
  try {
    const { record, close } = await openServer(server, context);
    context.closers.push(close);
    return { url: getDatabaseUrl(server, record), pglite: false, bin: dirname(record.program) };
  } catch (error) {
    if (context.persistent || !(error instanceof PostgresNotFoundError)) throw error;
  }
  context.log(
    `No Postgres was found, so this run uses PGlite, in memory. To install it: ${getPostgresInstallCommand()}`,
  );
  const { url, close } = await startPglite(context.home);
  context.closers.push(close);
  return { url, pglite: true };
}

async function openTemporal(context: StartupContext): Promise<TemporalService> {
  const { record, close } = await openServer(defineTemporalServer(context.home, context.persistent), context);
  context.closers.push(close);
  return getEmbeddedTemporalService(record);
}

/** Like `Promise.all`, but waits for every promise to settle before it rejects. */
async function waitForAll<T extends readonly unknown[] | []>(promises: T) {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}

async function startServices(
  { state, temporal: needsTemporal, log }: ServiceOptions,
  signal: AbortSignal,
): Promise<Services> {
  const persistent = state === 'persistent';
  const externalUrl = persistent ? getExternalDatabaseUrl() : undefined;
  const externalTemporalService = persistent && needsTemporal ? await loadExternalTemporal() : undefined;
  const embedded = { postgres: !externalUrl, temporal: needsTemporal && !externalTemporalService };
  const home = persistent ? getHomeDirectory() : createEphemeralHome();
  const failure = new AbortController();
  const context: StartupContext = {
    home,
    persistent,
    log,
    signal: AbortSignal.any([signal, failure.signal]),
    closers: [],
  };

  // A killed command may have left a server running that this command does not need.
  const unusedServers = [
    ...(embedded.postgres ? [] : [definePostgresServer(home, persistent)]),
    ...(embedded.temporal ? [] : [defineTemporalServer(home, persistent)]),
  ];
  const cleanUpOrphans = () =>
    waitForAll([removeAbandonedHomes(), ...unusedServers.map(stopIfUnused)]).catch((error: Error) =>
      log(`Could not clean up after a previous command: ${error.message}`),
    );

  let closed: Promise<void> | undefined;
  const close = () => {
    closed ??= waitForAll(context.closers.map((closer) => closer())).then(() =>
      persistent ? undefined : removeEphemeralHome(home),
    );
    return closed;
  };
  const abortStartup = (error: unknown): never => {
    failure.abort(error);
    throw error;
  };

  try {
    const [postgres, temporal] = await waitForAll([
      externalUrl ? { url: externalUrl, pglite: false, bin: undefined } : openPostgres(context).catch(abortStartup),
      embedded.temporal ? openTemporal(context).catch(abortStartup) : externalTemporalService,
      cleanUpOrphans(),
    ]);
    signal.throwIfAborted();
    const findPrograms = async () => {
      const bin = postgres.bin ?? (await findPostgres({}));
      const [pgDump, pgRestore, psql] = ['pg_dump', 'pg_restore', 'psql'].map((name) => bin && join(bin, name));
      return { temporal: findTemporal(), pgDump, pgRestore, psql };
    };
    return { databaseUrl: postgres.url, pglite: postgres.pglite, temporal, home, embedded, findPrograms, close };
  } catch (error) {
    await close();
    throw context.signal?.reason ?? error;
  }
}

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/**
 * Connects to or starts Postgres and, if `options.temporal` is set, Temporal. The caller has nothing to close until
 * this returns, so a stop signal before then is handled here: started servers are stopped, and the signal is raised
 * again.
 */
export async function openServices(options: ServiceOptions): Promise<Services> {
  const interrupted = new AbortController();
  let receivedSignal: NodeJS.Signals | undefined;
  const interrupt = (signal: NodeJS.Signals) => {
    receivedSignal = signal;
    interrupted.abort(new UserError('unavailable', 'Interrupted while the services were starting.'));
  };
  for (const signal of STOP_SIGNALS) process.on(signal, interrupt);
  try {
    return await startServices(options, interrupted.signal);
  } finally {
    for (const signal of STOP_SIGNALS) process.off(signal, interrupt);
    if (receivedSignal && process.listenerCount(receivedSignal) === 0) process.kill(process.pid, receivedSignal);
  }
}
