import { LRUCache } from 'lru-cache';
import { type Db, findLedgerIdentity } from '../database/connection.js';
import { findIngestSettings } from '../settings/settings-repository.js';
import type { IngestSettings } from '../settings/settings-schema.js';
import { BatchWriter } from './batch-writer-service.js';
import { runDigestJob } from './digest-job.js';
import { digestOnThread, startDigestThreads } from './digest-threads.js';
import type { IngestHandler } from './otlp/types.js';

/** The maximum delay before a settings change reaches a receiver. */
const SETTINGS_TTL_MS = 1000;
/** Below this size, digesting a request is faster than transferring it to a thread. */
const MIN_THREADED_BYTES = 32 * 1024;

/** Creates the receivers' request handler, which decodes a request, replaces its text with digests and commits it. */
export async function createAcceptor(db: Db): Promise<IngestHandler['accept']> {
  const hashKey = (await findLedgerIdentity(db)).hashKey.toString('hex');
  await startDigestThreads();
  const writer = new BatchWriter(db);
  const settingsCache = new LRUCache<'ingest', IngestSettings>({
    max: 1,
    ttl: SETTINGS_TTL_MS,
    fetchMethod: () => findIngestSettings(db),
  });
  return async ({ body, signal, encoding, principal }) => {
    const settings = await settingsCache.forceFetch('ingest');
    const documents = [{ encoding, bytes: Buffer.from(body.buffer, body.byteOffset, body.length) }];
    const digest = body.length < MIN_THREADED_BYTES ? runDigestJob : digestOnThread;
    const batch = await digest({ documents, startIndex: 0, signal, principal, settings, hashKey });
    await writer.write(batch, principal);
    const [firstDeadLetter] = batch.deadLetters;
    return {
      accepted: batch.recordCount - batch.deadLetters.length,
      rejected: batch.deadLetters.length,
      ...(firstDeadLetter && { reason: firstDeadLetter.reason }),
    };
  };
}
