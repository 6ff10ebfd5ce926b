import { THREAD_COUNT, ThreadPool } from '../common/threads.js';
import type { FileChunk } from '../formats/chunks.js';
import { mapFiles, type ProgressCallback } from '../formats/files.js';
import type { IngestSettings } from '../settings/settings-schema.js';
import { type DigestJob, type DigestResult, runDigestJob } from './digest-job.js';

/** Below this size, reading the files is faster than starting a thread. */
const MIN_THREADED_FILE_BYTES = 16 * 2 ** 20;

const pool = new ThreadPool<DigestJob, DigestResult>('#digest-thread', THREAD_COUNT);

export async function startDigestThreads(): Promise<void> {
  await pool.start();
}

export function digestOnThread(job: DigestJob): Promise<DigestResult> {
  // The documents are views of buffers that are still in use, so their bytes are copied before the transfer.
  const copy = Buffer.allocUnsafeSlow(job.documents.reduce((total, { bytes }) => total + bytes.length, 0));
  let end = 0;
  const documents = job.documents.map(({ encoding, bytes }) => {
    end += bytes.copy(copy, end);
    return { encoding, bytes: copy.subarray(end - bytes.length, end) };
  });
  return pool.run({ ...job, documents }, [copy.buffer]);
}

/** For input whose size is known only as it is read. Digests on the calling thread until threads are worth starting. */
export function createAdaptiveDigester(): (job: DigestJob) => Promise<DigestResult> {
  let byteCount = 0;
  return (job) => {
    for (const { bytes } of job.documents) byteCount += bytes.length;
    return (byteCount > MIN_THREADED_FILE_BYTES ? digestOnThread : runDigestJob)(job);
  };
}

/** Yields the digested batches of these files, in order. A file may hold spans of any principal. */
export function digestFiles(paths: string[], settings: IngestSettings, hashKey: Buffer, onProgress?: ProgressCallback) {
  let isLargeInput = false;
  const trackProgress: ProgressCallback = (read, total) => {
    isLargeInput ||= total > MIN_THREADED_FILE_BYTES;
    onProgress?.(read, total);
  };
  const jobOptions = { principal: undefined, settings, hashKey: hashKey.toString('hex') };
  const digestAdaptively = createAdaptiveDigester();
  const digest = (chunk: FileChunk) => (isLargeInput ? digestOnThread : digestAdaptively)({ ...chunk, ...jobOptions });
  return mapFiles(paths, digest, { onProgress: trackProgress, ahead: 3 * THREAD_COUNT });
}
