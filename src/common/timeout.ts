import { setTimeout as sleep } from 'node:timers/promises';

/** Sleeps for `durationMs`, and resolves early if `signal` aborts. */
export const sleepUnlessAborted = (durationMs: number, signal: AbortSignal): Promise<void> =>
  sleep(durationMs, undefined, { signal }).catch(() => {});

/** Rejects if `promise` does not settle within `timeoutMs`. The underlying work is not cancelled. */
export function withTimeout<T>(timeoutMs: number, promise: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`timed out after ${timeoutMs / 1000} seconds`)), timeoutMs);
    promise.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
