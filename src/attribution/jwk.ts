import { UserError } from '../common/errors.js';

export interface PublicJwk {
  kty: 'OKP';
  crv: 'Ed25519';
  x: string;
}

/** Validates a parsed JWK and keeps only the members needed for verification. */
export function parsePublicJwk(value: unknown): PublicJwk {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    throw new UserError('invalid', 'The key must be one JWK: a JSON object with "kty", "crv" and "x"');
  }
  if ('d' in value || 'privateKey' in value) {
    throw new UserError('invalid', 'This holds a private key. Keep it secret, and register only the public key');
  }
  const { kty, crv, x } = value as Record<string, unknown>;
  if (kty !== 'OKP' || crv !== 'Ed25519') {
    throw new UserError('invalid', 'The key must be an Ed25519 JWK, with "kty": "OKP" and "crv": "Ed25519"');
  }
  if (typeof x !== 'string' || !/^[\w-]{43}$/.test(x)) {
    throw new UserError('invalid', 'The key\'s "x" must be 32 bytes in base64url, without padding');
  }
  return { kty, crv, x };
}
