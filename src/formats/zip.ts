import zlib from 'node:zlib';
import { UserError } from '../common/errors.js';
import { sanitizeLabel } from '../common/label.js';
import type { ByteQueue } from './byte-queue.js';
import { MAX_DOCUMENT_BYTES, MIB } from './limits.js';

/** Hidden files, as in a directory, and the metadata that macOS adds to an archive. */
const IGNORED_ENTRY = /(^|\/)(\.[^./]|__MACOSX\/)/;

export const hasZipMagic = (head: Buffer): boolean => head.toString('latin1', 0, 4) === 'PK\x03\x04';

/** Yields what `readEntry` yields for each file in a ZIP archive. Its index is at the end, so it is buffered. */
export async function* mapZipEntries<T>(
  queue: ByteQueue,
  readEntry: (chunks: AsyncIterable<Buffer>) => AsyncIterable<T>,
): AsyncIterable<T> {
  if (await queue.fill(MAX_DOCUMENT_BYTES + 1)) {
    throw new UserError(
      'too_large',
      `the ZIP archive is larger than the limit of ${MAX_DOCUMENT_BYTES / MIB} MiB: extract it`,
    );
  }
  let location = '';
  try {
    for (const entry of zlib.ZipEntry.read(queue.bytes)) {
      if (!entry.isFile || IGNORED_ENTRY.test(entry.name)) continue;
      location = ` (in ${sanitizeLabel(entry.name)})`;
      yield* readEntry(entry.contentIterator());
    }
  } catch (error) {
    if (error instanceof UserError) throw new UserError(error.code, error.message + location);
    throw new UserError('invalid', `the ZIP archive is truncated, corrupt or encrypted${location}`, { cause: error });
  }
}
