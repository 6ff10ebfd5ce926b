import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { totalmem } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { UserError } from '../common/errors.js';
import { IS_ROOT, readFileIfExists } from './directories.js';
import { LOOPBACK } from './ports.js';
import { getPid } from './processes.js';
import { ensurePostgres, getPostgresInstallCommand, MIN_POSTGRES_VERSION, POSTGRES_ACCOUNT } from './programs.js';
import { getDetachedSpawnOptions, type ServerDefinition, type ServerRecord } from './server.js';

const DATABASE_NAME = 'spanledger';
const UNUSED_PID = 2 ** 31 - 1;
const memoryMb = Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY) / 2 ** 20;

const SERVER_SETTINGS = {
  listen_addresses: LOOPBACK,
  unix_socket_directories: '',
  max_connections: 200,
  timezone: 'UTC',
  log_timezone: 'UTC',
  jit: 'off',
  shared_buffers: `${Math.floor(Math.min(512, memoryMb / 8))}MB`,
  work_mem: '32MB',
  maintenance_work_mem: '128MB',
  random_page_cost: 1.1,
  // Infrequent checkpoints and no replication keep bulk writes cheap.
  wal_level: 'minimal',
  max_wal_senders: 0,
  wal_buffers: '32MB',
  max_wal_size: '4GB',
  checkpoint_timeout: '15min',
  log_checkpoints: 'off',
};
const EPHEMERAL_SETTINGS = { fsync: 'off', synchronous_commit: 'off', full_page_writes: 'off' };

/** Postgres is not installed, and installing it failed or was not possible. */
export class PostgresNotFoundError extends UserError {
  constructor() {
    super(
      'unavailable',
      `This command stores a ledger, so it needs Postgres ${MIN_POSTGRES_VERSION} or later, and none was found. Install it ` +
        `with \`${getPostgresInstallCommand()}\`, or set DATABASE_URL. To try Spanledger, \`spanledger check FILE\` and ` +
        '`spanledger demo FILE` work without it.',
    );
  }
}

/** The directory of the password and the data. The Postgres account owns it. */
const getClusterDirectory = (directory: string): string => join(directory, 'cluster');

/**
 * Returns a path that the Postgres process can open. `nobody` cannot traverse root's private directories, but can use
 * an inherited file descriptor.
 */
const toPostgresPath = (cluster: string, name: string): string => join(IS_ROOT ? '/proc/self/fd/3' : cluster, name);

function setPostgresOwner(path: string): void {
  if (POSTGRES_ACCOUNT) fs.chownSync(path, POSTGRES_ACCOUNT.uid, POSTGRES_ACCOUNT.gid);
}

async function runInCluster(cluster: string, program: string, args: string[], input = ''): Promise<void> {
  const descriptor = fs.openSync(cluster, 'r');
  const child = spawn(program, args, {
    ...POSTGRES_ACCOUNT,
    ...getDetachedSpawnOptions(),
    stdio: [input ? 'pipe' : 'ignore', 'ignore', 'pipe', descriptor],
  });
  fs.closeSync(descriptor);
  // A program that fails before reading its input is reported by its exit status.
  child.stdin?.on('error', () => {}).end(input);
  const [[status], stderr] = await Promise.all([once(child, 'close'), child.stderr && text(child.stderr)]);
  if (status !== 0) throw new UserError('unavailable', `Could not create a database in ${cluster}:\n${stderr?.trim()}`);
}

/**
 * Initializes the data directory under a temporary name, so that an interrupted first start leaves no partial cluster.
 */
async function createCluster(cluster: string, bin: string, persistent: boolean): Promise<void> {
  fs.mkdirSync(cluster, { recursive: true, mode: 0o700 });
  for (const name of fs.readdirSync(cluster).filter((name) => name.startsWith('draft-'))) {
    fs.rmSync(join(cluster, name), { recursive: true, force: true, maxRetries: 10 });
  }
  fs.writeFileSync(join(cluster, 'password'), randomBytes(24).toString('hex'), { mode: 0o600, flush: true });
  setPostgresOwner(join(cluster, 'password'));
  setPostgresOwner(cluster);

  const temporaryName = `draft-${randomBytes(4).toString('hex')}`;
  const dataArguments = ['-D', toPostgresPath(cluster, temporaryName)];
  await runInCluster(cluster, join(bin, 'initdb'), [
    ...dataArguments,
    ...['--username', DATABASE_NAME, '--pwfile', toPostgresPath(cluster, 'password'), '--auth', 'scram-sha-256'],
    ...['--encoding', 'UTF8', '--locale', 'C', persistent ? '--data-checksums' : '--no-sync'],
  ]);
  const singleUserArguments = [
    '--single',
    ...dataArguments,
    '-c',
    'exit_on_error=on',
    '-c',
    `fsync=${persistent}`,
    'postgres',
  ];
  await runInCluster(cluster, join(bin, 'postgres'), singleUserArguments, `create database ${DATABASE_NAME}\n`);
  fs.renameSync(join(cluster, temporaryName), join(cluster, 'data'));
}

const readLines = (file: string): string[] => readFileIfExists(file)?.split('\n') ?? [];

/**
 * Postgres does not start while any process has the pid in its lock file, even a zombie or an unrelated process that
 * reused the pid. The other lines are kept, because Postgres uses them to detect children of the dead server that are
 * still writing.
 */
function clearStalePid(pidFile: string, deadServer: ServerRecord): void {
  const [pid, ...rest] = readLines(pidFile);
  if (Number(pid) === getPid(deadServer.process)) fs.writeFileSync(pidFile, [UNUSED_PID, ...rest].join('\n'));
}

export function definePostgresServer(home: string, persistent: boolean): ServerDefinition {
  const directory = join(home, 'postgres');
  const cluster = getClusterDirectory(directory);
  const pidFile = join(cluster, 'data', 'postmaster.pid');
  const settings = Object.entries({ ...SERVER_SETTINGS, ...(persistent ? {} : EPHEMERAL_SETTINGS) });
  return {
    name: 'Postgres',
    directory,
    portCount: 1,
    // SIGINT writes a final checkpoint. After SIGQUIT, the next start replays the WAL.
    stopSequence: [...(persistent ? [['SIGINT', 120_000] as const] : []), ['SIGQUIT', 10_000]],

    async prepare(previous, progress) {
      if (IS_ROOT && process.platform !== 'linux') {
        throw new UserError('invalid', 'Postgres cannot run as root here. Run as another user, or set DATABASE_URL.');
      }
      const major = Number(readLines(join(cluster, 'data', 'PG_VERSION'))[0]) || undefined;
      const bin = await ensurePostgres({ major, bin: previous && dirname(previous.program) }, progress);
      if (!bin && !major) throw new PostgresNotFoundError();
      if (!bin) {
        throw new UserError('unavailable', `The ledger in ${home} needs Postgres ${major}. Install that version.`);
      }
      if (!major) await createCluster(cluster, bin, persistent);
      if (previous) clearStalePid(pidFile, previous);
      return {
        program: join(bin, 'postgres'),
        args: ([port]) => [
          ...['-D', toPostgresPath(cluster, 'data'), '-p', `${port}`],
          ...settings.flatMap(([name, value]) => ['-c', `${name}=${value}`]),
        ],
        account: POSTGRES_ACCOUNT,
        inheritedDirectory: cluster,
      };
    },

    async isReady(record) {
      const lines = readLines(pidFile);
      return Number(lines[0]) === getPid(record.process) && lines[7]?.trim() === 'ready';
    },
  };
}

export function getDatabaseUrl(server: ServerDefinition, record: ServerRecord): string {
  const password = fs.readFileSync(join(getClusterDirectory(server.directory), 'password'), 'utf8');
  return `postgresql://${DATABASE_NAME}:${password}@${LOOPBACK}:${record.ports[0]}/${DATABASE_NAME}?sslmode=disable`;
}
