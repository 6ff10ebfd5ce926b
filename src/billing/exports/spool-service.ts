import { randomUUID } from 'node:crypto';
import { open, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { type Db, withSnapshot } from '../../database/connection.js';

/**
 * Streams text that is read from one snapshot. The text is spooled to a temporary file, so that a slow or stalled
 * download holds neither memory nor a database connection.
 */
export async function* streamFromSnapshot(
  db: Db,
  produce: (snapshot: Db) => AsyncIterable<string>,
): AsyncGenerator<string> {
  const path = join(tmpdir(), `spanledger-export-${randomUUID()}`);
  const file = await open(path, 'ax+', 0o600);
  await rm(path);
  const chunkSizes = new PassThrough({ objectMode: true });
  const writeCompletion = withSnapshot(db, async (snapshot) => {
    for await (const text of produce(snapshot)) {
      await file.appendFile(text);
      if (chunkSizes.destroyed) return;
      chunkSizes.write(Buffer.byteLength(text));
    }
  }).then(
    () => chunkSizes.end(),
    (error) => chunkSizes.destroy(error),
  );
  try {
    let position = 0;
    for await (const size of chunkSizes) {
      const { buffer } = await file.read(Buffer.allocUnsafe(size), 0, size, position);
      position += size;
      yield buffer.toString();
    }
  } finally {
    chunkSizes.destroy();
    await writeCompletion;
    await file.close();
  }
}
