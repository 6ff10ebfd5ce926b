import type { Period } from '../common/time.js';
import type { Db } from '../database/connection.js';
import { importBatches } from '../ingest/import-service.js';
import { updateSettings } from '../reconciliation/rule-change-service.js';
import type { TemporalContext } from '../workers/connection.js';
import { SAMPLE_DIMENSIONS } from './dimensions.js';
import { generateSampleMonth } from './sample.js';

/** The ledger that the demo runs on. The caller opens and closes it. */
export interface DemoContext {
  db: Db;
  /** Starts a worker on first use. */
  ensureWorker(): Promise<TemporalContext>;
  /** Posts all pending traces and waits for completion. */
  reconcile(): Promise<void>;
}

export async function postSampleMonth(
  context: DemoContext,
  period: Period,
  options: { withIncidents: boolean },
): Promise<void> {
  await updateSettings(
    context.db,
    (settings) => ({ ...settings, dimensions: { ...settings.dimensions, ...SAMPLE_DIMENSIONS } }),
    'demo',
  );
  // The worker starts while the spans are imported.
  await Promise.all([context.ensureWorker(), importBatches(context.db, generateSampleMonth(period, options))]);
  await context.reconcile();
}
