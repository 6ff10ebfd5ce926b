import { hash } from 'node:crypto';

/** Returns 11 URL-safe characters (66 bits) that reveal nothing about the text without the key. */
export type KeyedHash = (text: string) => string;

const HASH_LENGTH = 11;

/**
 * Truncated SHA-256 of a secret prefix and the text. Truncation prevents length extension, which is all that HMAC would
 * add, at a third of the cost. Hashes with different `purpose` values are unrelated.
 */
export function createKeyedHash(key: Uint8Array, purpose = 'text'): KeyedHash {
  const prefix = hash('sha256', `${Buffer.from(key).toString('hex')}:${purpose}`, 'base64url');
  return (text) => hash('sha256', prefix + text, 'base64url').slice(0, HASH_LENGTH);
}
