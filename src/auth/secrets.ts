import { createCipheriv, createDecipheriv, createHash, createHmac, randomBytes } from 'node:crypto';

export const generateSecret = (): string => randomBytes(32).toString('base64url');

/** A secret has 256 random bits, so a slow hash would add nothing. */
export const hashSecret = (secret: string): string => createHash('sha256').update(secret).digest('hex');

export const generateToken = (): string => `slk_${generateSecret()}`;

export const isWellFormedToken = (token: string): boolean => /^slk_[\w-]{43}$/.test(token);

const IV_BYTES = 12;
const AUTH_TAG_BYTES = 16;

/** Unrelated to `hashSecret(secret)`, which is stored beside the ciphertext. */
const deriveKey = (secret: string): Buffer => createHmac('sha256', secret).update('encryption key').digest();

export function encryptText(text: string, secret: string): string {
  const iv = randomBytes(IV_BYTES);
  const cipher = createCipheriv('aes-256-gcm', deriveKey(secret), iv);
  return Buffer.concat([iv, cipher.update(text), cipher.final(), cipher.getAuthTag()]).toString('base64url');
}

export function decryptText(ciphertext: string, secret: string): string {
  const bytes = Buffer.from(ciphertext, 'base64url');
  const decipher = createDecipheriv('aes-256-gcm', deriveKey(secret), bytes.subarray(0, IV_BYTES));
  decipher.setAuthTag(bytes.subarray(-AUTH_TAG_BYTES));
  return Buffer.concat([decipher.update(bytes.subarray(IV_BYTES, -AUTH_TAG_BYTES)), decipher.final()]).toString();
}
