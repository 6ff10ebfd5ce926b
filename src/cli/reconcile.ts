import { setTimeout as sleep } from 'node:timers/promises';
import type { Db } from '../database/connection.js';
import { importFiles } from '../ingest/import-service.js';
import { findWindowProgress } from '../reconciliation/window-repository.js';
import { findBacklog } from '../traces/pending-repository.js';
import { runReconcile } from '../workers/requests.js';
import type { LocalLedger } from './local-ledger.js';
import { createProgressBar } from './progress.js';

const POLL_INTERVAL_MS = 400;
/**
 * Workflows retry through an outage of any length. A command fails after this timeout, and the next run resumes the
 * work.
 */
const OUTAGE_TIMEOUT_MS = 20_000;

/** Draws the progress bar until `signal` aborts. Rejects if Postgres is unreachable for OUTAGE_TIMEOUT_MS. */
async function watchProgress(db: Db, signal: AbortSignal): Promise<void> {
  const startedAt = new Date();
  const draw = createProgressBar('Reconciling');
  let pendingSpanCount: number | undefined;
  for (let lastSuccessMs = Date.now(); ;) {
    await sleep(POLL_INTERVAL_MS);
    if (signal.aborted) return;
    try {
      const { done, total } = await findWindowProgress(db, startedAt);
      pendingSpanCount ??= process.stderr.isTTY ? done + (await findBacklog(db)).spans : 0;
      if (!signal.aborted) draw(done, Math.max(total, pendingSpanCount));
      lastSuccessMs = Date.now();
    } catch (error) {
      if (Date.now() - lastSuccessMs > OUTAGE_TIMEOUT_MS) throw error;
    }
  }
}

/** Posts all pending traces and waits for completion. */
export async function reconcilePending(ledger: LocalLedger): Promise<void> {
  const temporalContext = await ledger.ensureWorker();
  const finished = new AbortController();
  await Promise.race([runReconcile(temporalContext), watchProgress(ledger.db, finished.signal)]).finally(() =>
    finished.abort(),
  );
}

export async function reconcileFiles(ledger: LocalLedger, files: string[]): Promise<void> {
  // The worker starts while the files are read.
  await Promise.all([
    ledger.ensureWorker(),
    files.length > 0 && importFiles(ledger.db, files, createProgressBar('Importing')),
  ]);
  await reconcilePending(ledger);
}
