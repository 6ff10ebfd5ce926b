import { chmodSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { UserError } from '../common/errors.js';

export const IS_ROOT = process.getuid?.() === 0;

/** Returns the directory of persistent state. */
export function getHomeDirectory(): string {
  const dataDirectory = process.env.XDG_DATA_HOME || join(homedir(), '.local', 'share');
  return resolve(process.env.SPANLEDGER_HOME || join(dataDirectory, 'spanledger'));
}

/**
 * Returns the directory of downloaded programs and compiled code. Root's is outside its home, which the Postgres
 * account cannot enter.
 */
export function getCacheDirectory(): string {
  const cache = IS_ROOT ? '/var/cache' : process.env.XDG_CACHE_HOME || join(homedir(), '.cache');
  return resolve(process.env.SPANLEDGER_CACHE || join(cache, 'spanledger'));
}

/** Creates a directory with mode 0700. Throws if it exists and belongs to another user. */
export function createPrivateDirectory(directory: string): void {
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    throw new UserError(
      'invalid',
      `Cannot create ${directory} (${code}). Set SPANLEDGER_HOME to a writable directory.`,
      {
        cause,
      },
    );
  }
  const { uid } = statSync(directory);
  if (uid !== process.getuid?.()) {
    throw new UserError('forbidden', `${directory} belongs to user ${uid}. Run Spanledger as that user.`);
  }
  chmodSync(directory, 0o700);
}

/** Returns the file's text, or undefined if it does not exist. Safe against concurrent deletion. */
export function readFileIfExists(file: string): string | undefined {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}
