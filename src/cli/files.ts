import { stat } from 'node:fs/promises';

const MAX_SAMPLED_FILES = 8;
/** Reading a larger file twice could take longer than starting the services. */
const MAX_SAMPLED_BYTES = 2 ** 20;

/** Rejects a missing file, or a small file that is not a span file, before any service starts. */
export async function requireReadableFiles(paths: string[]): Promise<void> {
  const [{ mapFiles }, { decodeFileChunk }, { countBatchRecords }] = await Promise.all([
    import('../formats/files.js'),
    import('../formats/chunks.js'),
    import('../formats/batch.js'),
  ]);
  let sampledCount = 0;
  for (const path of paths.filter((name) => name !== '-')) {
    const stats = await stat(path).catch(() => undefined);
    // A pipe can be read only once.
    if (stats && !(stats.isFile() && stats.size <= MAX_SAMPLED_BYTES && sampledCount++ < MAX_SAMPLED_FILES)) continue;
    for await (const _ of mapFiles([path], async (chunk) => ({
      recordCount: countBatchRecords(decodeFileChunk(chunk)),
    })));
  }
}
