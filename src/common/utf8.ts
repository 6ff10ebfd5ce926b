import { UserError } from './errors.js';

/** Decodes a user's file. A lenient decoder would map different invalid bytes to one character, and so merge names. */
export function decodeUtf8(name: string, bytes: Uint8Array | ArrayBuffer): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (cause) {
    const message = `${name} is not UTF-8 text. Decompress it if it is compressed, or save it as UTF-8 ("CSV UTF-8" in a spreadsheet).`;
    throw new UserError('invalid', message, { cause });
  }
}
