import { type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  closeSync,
  existsSync,
  openSync,
  readFileSync,
  realpathSync,
  renameSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../common/errors.js';
import { createPrivateDirectory, readFileIfExists } from './directories.js';
import { countLeases, createLease, withLock } from './locks.js';
import { findFreePort } from './ports.js';
import {
  getProcessId,
  isRunning,
  POLL_INTERVAL_MS,
  type ProcessId,
  type StopSequence,
  stopProcess,
} from './processes.js';
import type { TaskContext } from './programs.js';

const START_ATTEMPTS = 8;
const START_TIMEOUT_MS = 600_000;
const SLOW_START_MS = 5_000;
const WATCH_INTERVAL_MS = 500;
const MAX_LOG_BYTES = 10_000_000;

/**
 * The content of `server.json`, which describes the last server started in a directory. Other versions of Spanledger
 * read it.
 */
export interface ServerRecord {
  process: ProcessId;
  /** The real path of the server's directory. */
  folder: string;
  program: string;
  ports: number[];
  /** False while the server starts or stops. A server left in that state is replaced, not reused. */
  ready: boolean;
}

export interface LaunchOptions {
  program: string;
  args: (ports: number[]) => string[];
  account?: Pick<SpawnOptions, 'uid' | 'gid'>;
  /** A directory to pass as file descriptor 3. */
  inheritedDirectory?: string;
}

/** The parts of running a server that differ between Postgres and Temporal. */
export interface ServerDefinition {
  name: string;
  directory: string;
  portCount: number;
  stopSequence: StopSequence;
  /** Locates the program and initializes its data. The previous server, if any, has exited. */
  prepare(previous: ServerRecord | undefined, context: TaskContext): Promise<LaunchOptions>;
  isReady(record: ServerRecord): Promise<boolean>;
}

const getRecordPath = (server: ServerDefinition): string => join(server.directory, 'server.json');
const getLogPath = (server: ServerDefinition): string => join(server.directory, 'server.log');
const getLockDirectory = (server: ServerDefinition): string => join(server.directory, 'lock');
const getLeaseDirectory = (server: ServerDefinition): string => join(server.directory, 'users');

/**
 * Ignores a record that was copied from another home, because the copy's commands would otherwise write to the original
 * ledger.
 */
export function readServerRecord(server: ServerDefinition): ServerRecord | undefined {
  const text = readFileIfExists(getRecordPath(server));
  const record: ServerRecord | undefined = text ? JSON.parse(text) : undefined;
  return record && record.folder === realpathSync(server.directory) ? record : undefined;
}

function writeServerRecord(server: ServerDefinition, record: ServerRecord): ServerRecord {
  writeFileSync(`${getRecordPath(server)}.new`, JSON.stringify(record), { flush: true });
  renameSync(`${getRecordPath(server)}.new`, getRecordPath(server));
  return record;
}

/** A server may outlive this command, so it inherits no user environment and does not receive the terminal's SIGINT. */
export const getDetachedSpawnOptions = () => ({
  cwd: '/',
  env: { PATH: process.env.PATH, LC_ALL: 'C', TZ: 'UTC' },
  detached: true,
});

/** The shell waits for a line on stdin before it execs the server, so no server runs without a record. */
async function spawnServer(server: ServerDefinition, launch: LaunchOptions, ports: number[]): Promise<ServerRecord> {
  const logBytes = statSync(getLogPath(server), { throwIfNoEntry: false })?.size ?? 0;
  const logDescriptor = openSync(getLogPath(server), logBytes > MAX_LOG_BYTES ? 'w' : 'a');
  const inheritedDescriptors = launch.inheritedDirectory ? [openSync(launch.inheritedDirectory, 'r')] : [];
  const child = spawn('/bin/sh', ['-c', 'read -r _ && exec "$@"', 'sh', launch.program, ...launch.args(ports)], {
    ...launch.account,
    ...getDetachedSpawnOptions(),
    stdio: ['pipe', logDescriptor, logDescriptor, ...inheritedDescriptors],
  });
  for (const descriptor of [logDescriptor, ...inheritedDescriptors]) closeSync(descriptor);
  await once(child, 'spawn');
  child.unref();
  try {
    const id = getProcessId(child.pid as number) as ProcessId;
    const directory = realpathSync(server.directory);
    const record = writeServerRecord(server, {
      process: id,
      folder: directory,
      program: launch.program,
      ports,
      ready: false,
    });
    child.stdin?.write('\n');
    return record;
  } finally {
    child.stdin?.end();
  }
}

async function waitUntilReady(
  server: ServerDefinition,
  record: ServerRecord,
  { log, signal }: TaskContext,
): Promise<boolean> {
  const deadline = performance.now() + START_TIMEOUT_MS;
  const slowStartTimer = setTimeout(
    log,
    SLOW_START_MS,
    `Waiting for ${server.name} to start. Its log is ${getLogPath(server)}.`,
  );
  try {
    while (isRunning(record.process)) {
      if (await server.isReady(record)) return true;
      if (performance.now() > deadline) throw createStartError(server);
      await sleep(POLL_INTERVAL_MS, undefined, { signal });
    }
    return false;
  } finally {
    clearTimeout(slowStartTimer);
  }
}

function createStartError(server: ServerDefinition): UserError {
  const tail = readFileSync(getLogPath(server), 'utf8').trim().split('\n').slice(-5).join('\n');
  return new UserError('unavailable', `${server.name} did not start. The end of ${getLogPath(server)}:\n${tail}`);
}

async function stopServer(server: ServerDefinition): Promise<void> {
  const record = readServerRecord(server);
  if (!record || !isRunning(record.process)) return;
  try {
    writeServerRecord(server, { ...record, ready: false });
  } finally {
    await stopProcess(record.process, server.stopSequence);
  }
}

/** Reuses the running server or starts one. The caller must hold the lock. */
async function ensureRunning(
  server: ServerDefinition,
  keepPorts: boolean,
  context: TaskContext,
): Promise<ServerRecord> {
  // Retry, because another process may take a port first, or children of a killed Postgres may still be running.
  for (let attempt = 0; attempt < START_ATTEMPTS; attempt++) {
    const previous = readServerRecord(server);
    if (previous?.ready && isRunning(previous.process)) return previous;
    await stopServer(server);
    await sleep(attempt * 100, undefined, { signal: context.signal });
    const launch = await server.prepare(previous, context);
    const preferredPorts = Array.from({ length: server.portCount }, (_, index) => previous?.ports[index]);
    const ports = keepPorts && previous ? previous.ports : await Promise.all(preferredPorts.map(findFreePort));
    const record = await spawnServer(server, launch, ports);
    if (await waitUntilReady(server, record, context)) return writeServerRecord(server, { ...record, ready: true });
  }
  throw createStartError(server);
}

export async function stopIfUnused(server: ServerDefinition): Promise<void> {
  if (!existsSync(server.directory) || countLeases(getLeaseDirectory(server)) > 0) return;
  await withLock(getLockDirectory(server), async () => {
    if (countLeases(getLeaseDirectory(server)) === 0) await stopServer(server);
  });
}

/** Takes a lease on the server without starting it. Returns the function that releases the lease. */
export function acquireServerLease(server: ServerDefinition): () => Promise<void> {
  createPrivateDirectory(server.directory);
  const releaseLease = createLease(getLeaseDirectory(server));
  return () => {
    releaseLease();
    return stopIfUnused(server);
  };
}

/** Reuses or starts the server, and leaves it running for the lease holders. */
export function startServer(server: ServerDefinition, context: TaskContext): Promise<ServerRecord> {
  const start = () => ensureRunning(server, countLeases(getLeaseDirectory(server)) > 1, context);
  return withLock(getLockDirectory(server), start, context.signal);
}

/** Restarts the server on the same ports whenever it exits, until `signal` aborts. */
async function superviseServer(
  server: ServerDefinition,
  initialRecord: ServerRecord,
  { log, signal }: Required<TaskContext>,
): Promise<void> {
  let record = initialRecord;
  while (!signal.aborted) {
    try {
      await sleep(WATCH_INTERVAL_MS, undefined, { signal, ref: false });
      if (isRunning(record.process)) continue;
      // Starting from scratch would serve an empty ledger at the same address.
      if (!readServerRecord(server)) return log(`${server.name} stopped, and ${server.directory} was deleted.`);
      log(`${server.name} stopped unexpectedly. Starting it again.`);
      record = await withLock(getLockDirectory(server), () => ensureRunning(server, true, { log, signal }), signal);
    } catch (error) {
      if (!signal.aborted) log((error as Error).message);
    }
  }
}

export interface ServerHandle {
  record: ServerRecord;
  close(): Promise<void>;
}

/** Reuses or starts the server and supervises it. Closing the last handle stops the server. */
export async function openServer(server: ServerDefinition, context: TaskContext): Promise<ServerHandle> {
  const release = acquireServerLease(server);
  try {
    const record = await startServer(server, context);
    const closing = new AbortController();
    const supervision = superviseServer(server, record, { log: context.log, signal: closing.signal });
    const close = async () => {
      closing.abort();
      await supervision;
      // If the directory was deleted, the record and the leases are gone too, so stop the process directly.
      await (readServerRecord(server) ? release() : stopProcess(record.process, server.stopSequence));
    };
    return { record, close };
  } catch (error) {
    await release();
    throw error;
  }
}
