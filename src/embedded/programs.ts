import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, realpathSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { UserError } from '../common/errors.js';
import { getCacheDirectory, IS_ROOT } from './directories.js';
import { withLock } from './locks.js';

export const runProgram = promisify(execFile);

/** The logger and abort signal of a slow operation. */
export interface TaskContext {
  log: (line: string) => void;
  signal?: AbortSignal;
}

/** Postgres cannot run as root, so root runs it as `nobody`. */
export const POSTGRES_ACCOUNT = IS_ROOT ? { uid: 65534, gid: 65534 } : undefined;

export const MIN_POSTGRES_VERSION = 14;

/** Debian, Red Hat, Homebrew and Postgres.app install each major version in a subdirectory of one of these. */
const POSTGRES_INSTALL_ROOTS = [
  ['/usr/lib/postgresql', /^\d+$/],
  ['/usr', /^pgsql-\d+$/],
  ['/opt/homebrew/opt', /^postgresql/],
  ['/usr/local/opt', /^postgresql/],
  ['/Applications/Postgres.app/Contents/Versions', /^\d+$/],
] as const;

const findOnPath = (name: string): string[] =>
  (process.env.PATH ?? '')
    .split(delimiter)
    .filter(Boolean)
    .map((directory) => join(directory, name))
    .filter((file) => existsSync(file));

const getInstallMarkerPath = (name: string): string => join(getCacheDirectory(), name, '.installed');

const findCachedBin = (name: string): string | undefined =>
  existsSync(getInstallMarkerPath(name)) ? join(getCacheDirectory(), name, 'bin') : undefined;

/**
 * Installs into the cache once, even if several processes call it. A failure is logged rather than thrown, so that the
 * caller can try the next source.
 */
async function installInCache(
  name: string,
  source: string,
  populate: (directory: string) => Promise<unknown>,
  context: TaskContext,
) {
  const directory = join(getCacheDirectory(), name);
  context.log(`Installing ${name} from ${source} into ${directory}. This happens once and may take a minute.`);
  const populateOnce = async () => {
    if (findCachedBin(name)) return;
    rmSync(directory, { recursive: true, force: true });
    await populate(directory);
    writeFileSync(getInstallMarkerPath(name), '');
  };
  try {
    await withLock(`${directory}.lock`, populateOnce, context.signal);
  } catch (error) {
    context.signal?.throwIfAborted();
    context.log(`Could not install ${name} from ${source}: ${(error as Error).message.trim().split('\n').at(-1)}`);
  }
  return findCachedBin(name);
}

async function installFromConda(name: string, spec: string, context: TaskContext): Promise<string | undefined> {
  const [conda] = ['micromamba', 'mamba', 'conda'].flatMap(findOnPath);
  if (!conda) return undefined;
  const args = ['create', '--yes', '--quiet', '--override-channels', '--channel', 'conda-forge', spec, '--prefix'];
  return installInCache(
    name,
    'conda-forge',
    (directory) => runProgram(conda, [...args, directory], { signal: context.signal }),
    context,
  );
}

/**
 * The SDK downloads the CLI only by starting a server, which prints a banner and takes the process's only Runtime, so
 * this runs in a child process.
 */
const SDK_DOWNLOAD_SCRIPT = `
  const [, testing, downloadDir] = process.argv;
  require(testing).TestWorkflowEnvironment
    .createLocal({ server: { executable: { type: 'cached-download', downloadDir } } })
    .then((environment) => environment.teardown())
    .then(() => process.exit(0), (error) => { console.error(error.message); process.exit(1); });`;

async function downloadTemporal(directory: string, signal: AbortSignal | undefined): Promise<void> {
  const bin = join(directory, 'bin');
  mkdirSync(bin, { recursive: true });
  const testing = createRequire(import.meta.url).resolve('@temporalio/testing');
  await runProgram(process.execPath, ['--eval', SDK_DOWNLOAD_SCRIPT, testing, bin], { signal });
  const [file = 'temporal'] = readdirSync(bin);
  renameSync(join(bin, file), join(bin, 'temporal'));
}

/** Returns the path of `temporal`, if it is already installed. */
export function findTemporal(): string | undefined {
  const bin = findCachedBin('temporal');
  return bin ? join(bin, 'temporal') : findOnPath('temporal')[0];
}

export async function ensureTemporal(context: TaskContext): Promise<string> {
  const installed = findTemporal();
  if (installed) return installed;
  const bin =
    (await installFromConda('temporal', 'temporalio-cli', context)) ??
    (await installInCache(
      'temporal',
      "Temporal's site",
      (directory) => downloadTemporal(directory, context.signal),
      context,
    ));
  if (bin) return join(bin, 'temporal');
  throw new UserError(
    'unavailable',
    'The Temporal CLI is not installed and could not be downloaded. Put `temporal` on PATH (`brew install temporal`, ' +
      'or see https://docs.temporal.io/cli), or set TEMPORAL_ADDRESS. `spanledger check FILE` needs no services.',
  );
}

function* listPostgresDirectories(): Generator<string> {
  for (const initdb of findOnPath('initdb')) yield dirname(realpathSync(initdb));
  for (const [parent, pattern] of POSTGRES_INSTALL_ROOTS) {
    const names = existsSync(parent) ? readdirSync(parent).filter((name) => pattern.test(name)) : [];
    names.sort((a, b) => b.localeCompare(a, 'en', { numeric: true }));
    for (const name of names) yield join(parent, name, 'bin');
  }
}

/** Returns the major version of the server in `bin`, or NaN if the Postgres account cannot run it. */
async function getPostgresVersion(bin: string): Promise<number> {
  const version = runProgram(join(bin, 'postgres'), ['--version'], { ...POSTGRES_ACCOUNT, cwd: '/' });
  return Number(/\) (\d+)/.exec((await version.catch(() => undefined))?.stdout ?? '')?.[1]);
}

/** What an existing data directory requires: the major version that created it, preferably from the same `bin`. */
export interface PostgresRequirement {
  major?: number;
  bin?: string;
}

const getCacheName = ({ major }: PostgresRequirement): string => (major ? `postgresql-${major}` : 'postgresql');

/** Returns the directory of installed Postgres programs that meet `requirement`. */
export async function findPostgres(requirement: PostgresRequirement): Promise<string | undefined> {
  for (const bin of [
    requirement.bin,
    ...listPostgresDirectories(),
    findCachedBin('postgresql'),
    findCachedBin(getCacheName(requirement)),
  ]) {
    if (!bin) continue;
    const version = await getPostgresVersion(bin);
    if (requirement.major ? version === requirement.major : version >= MIN_POSTGRES_VERSION) return bin;
  }
  return undefined;
}

export async function ensurePostgres(
  requirement: PostgresRequirement,
  context: TaskContext,
): Promise<string | undefined> {
  if (process.env.SPANLEDGER_POSTGRES === 'pglite') return undefined;
  const installed = await findPostgres(requirement);
  if (installed) return installed;
  await installFromConda(
    getCacheName(requirement),
    requirement.major ? `postgresql=${requirement.major}` : 'postgresql',
    context,
  );
  return findPostgres(requirement);
}

/** Returns the shell command that installs Postgres on this platform. */
export function getPostgresInstallCommand(): string {
  if (process.platform === 'darwin') return 'brew install postgresql@17';
  return findOnPath('dnf').length > 0 ? 'sudo dnf install postgresql-server' : 'sudo apt-get install postgresql';
}
