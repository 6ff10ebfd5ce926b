import { createHash } from 'node:crypto';

/** Returns the SHA-256 of `text`, in hex. */
export const computeSha256 = (text: string): string => createHash('sha256').update(text).digest('hex');

/** Returns a deterministic 16-byte id, in hex. Stored rows and issued statements depend on this exact encoding. */
export const computeRowId = (...values: unknown[]): string => computeSha256(JSON.stringify(values)).slice(0, 32);
