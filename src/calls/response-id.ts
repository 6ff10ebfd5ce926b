import { hash } from 'node:crypto';

/** 66 bits in base64, which is plenty: ids are compared only within one trace, or within a few minutes. */
const DIGEST_LENGTH = 11;
const SYNTHETIC_PREFIX = '~';
/** Libraries that receive no id generate one, or use the id of the HTTP request. */
const SYNTHETIC_ID = /^(?:aitxt|aiobj|run|lc_run|req)[-_]|-[0-9a-f]{4}-[0-9a-f]{12}$/;
const SHORT_ID_SUFFIX = '.';
/** Shorter ids repeat by chance: Ollama has a thousand of them. */
const MIN_UNIQUE_LENGTH = 20;

/** A response id can fetch a stored response from its provider, so only a digest is kept. */
export const digestResponseId = (id: string): string =>
  (SYNTHETIC_ID.test(id) ? SYNTHETIC_PREFIX : '') +
  hash('sha256', id, 'base64url').slice(0, DIGEST_LENGTH) +
  (id.length < MIN_UNIQUE_LENGTH ? SHORT_ID_SUFFIX : '');

/** Two libraries that record the same response agree on a provider-assigned id. */
export const isProviderAssignedId = (digest: string): boolean => !digest.startsWith(SYNTHETIC_PREFIX);

/** Whether the id is long enough to identify a response across traces. */
export const isUniqueId = (digest: string): boolean => !digest.endsWith(SHORT_ID_SUFFIX);

/** The first 48 bits of a digest. Keys are stored: changing them needs a migration. */
export function toResponseKey(digest: string): number {
  const start = isProviderAssignedId(digest) ? 0 : SYNTHETIC_PREFIX.length;
  return Buffer.from(digest.slice(start, start + 8), 'base64url').readUIntBE(0, 6);
}
