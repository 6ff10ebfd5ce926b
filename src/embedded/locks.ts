import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CURRENT_PROCESS_ID, isRunning, POLL_INTERVAL_MS } from './processes.js';

/**
 * Creates a lease: a file in `directory` named after this process. It lasts until the returned function is called or
 * the process exits.
 */
export function createLease(directory: string): () => void {
  mkdirSync(directory, { recursive: true });
  const file = join(directory, `${CURRENT_PROCESS_ID}.${randomBytes(6).toString('hex')}`);
  writeFileSync(file, '');
  return () => rmSync(file, { force: true });
}

/** Counts the leases of running processes, and deletes the others. */
export function countLeases(directory: string): number {
  mkdirSync(directory, { recursive: true });
  let leaseCount = 0;
  for (const name of readdirSync(directory)) {
    if (isRunning(name.split('.')[0] ?? '')) leaseCount++;
    else rmSync(join(directory, name), { force: true });
  }
  return leaseCount;
}

/**
 * Runs `work` while this call holds the only lease in `directory`. The lock has no timeout, so a slow or suspended
 * holder keeps it, and a killed holder releases it immediately.
 */
export async function withLock<T>(directory: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  for (;;) {
    if (countLeases(directory) === 0) {
      const releaseLease = createLease(directory);
      try {
        if (countLeases(directory) === 1) return await work();
      } finally {
        releaseLease();
      }
    }
    await sleep(POLL_INTERVAL_MS * (1 + 4 * Math.random()), undefined, { signal });
  }
}
