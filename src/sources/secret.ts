import { readFile } from 'node:fs/promises';
import { normalize } from 'node:path';
import { UserError } from '../common/errors.js';
import { MissingSecretError } from './errors.js';
import type { SourceConfig } from './source-config.js';

type SecretReference = Pick<SourceConfig, 'secretEnv' | 'secretFile'>;

const SHARED_VARIABLE_PREFIX = 'SPANLEDGER_SOURCE_';
const SHARED_FILE_PREFIX = '/run/secrets/spanledger-source-';

/** Reads the secret on each use, so that a rotated file takes effect without a restart. */
export async function readSecret({ secretEnv, secretFile }: SecretReference): Promise<string | undefined> {
  if (secretEnv !== undefined) {
    const secret = process.env[secretEnv]?.trim();
    if (secret) return secret;
    throw new MissingSecretError(`the variable ${secretEnv} is not set in the process that reads the source`);
  }
  if (secretFile === undefined) return undefined;
  const content = await readFile(secretFile, 'utf8').catch(({ code }: NodeJS.ErrnoException) => {
    throw new MissingSecretError(`cannot read the secret file ${secretFile}: ${code}`);
  });
  if (content.trim() === '') throw new MissingSecretError(`the secret file ${secretFile} is empty`);
  return content.trim();
}

/**
 * A source sends its secret to its URL. An API key must therefore not be able to name the server's other variables and
 * files, such as DATABASE_URL.
 */
export function requireSharedSecret({ secretEnv, secretFile }: SecretReference): void {
  if (secretEnv !== undefined && !secretEnv.startsWith(SHARED_VARIABLE_PREFIX)) {
    throw new UserError('forbidden', `Through the API, secretEnv must start with ${SHARED_VARIABLE_PREFIX}.`);
  }
  if (secretFile !== undefined && !normalize(secretFile).startsWith(SHARED_FILE_PREFIX)) {
    throw new UserError('forbidden', `Through the API, secretFile must start with ${SHARED_FILE_PREFIX}.`);
  }
}
