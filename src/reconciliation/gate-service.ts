import type { Db } from '../database/connection.js';
import { lockGate } from '../gate/finding-repository.js';
import { applyDriftObservations, saveGateFindings } from '../gate/finding-service.js';
import { emitEvents } from '../notifications/event-repository.js';
import { findSettings } from '../settings/settings-repository.js';
import type { GateEvaluation } from './pipeline.js';
import { clearDriftObservations, listDriftObservations, lockWindow, markWindowGated } from './window-repository.js';

const WINDOWS_PER_TRANSACTION = 8;

/** Saves a window's findings and observations idempotently. Returns the number of findings. */
export function saveGateEvaluation(db: Db, windowId: number, evaluation: GateEvaluation): Promise<number> {
  const { result, reevaluatedTraceIds } = evaluation;
  return db.transaction().execute(async (trx) => {
    const { findings: savedCount } = await lockWindow(trx, windowId);
    if (savedCount !== null) return savedCount;
    await emitEvents(trx, await saveGateFindings(trx, result, reevaluatedTraceIds));
    await markWindowGated(trx, windowId, result.findings.length, result.observations);
    return result.findings.length;
  });
}

/** Applies the drift observations of all posted windows, in time order. */
export async function advanceDriftSums(db: Db): Promise<void> {
  const { gate } = (await findSettings(db)).settings;
  for (let hasMore = true; hasMore;) {
    hasMore = await db.transaction().execute(async (trx) => {
      await lockGate(trx);
      const windows = await listDriftObservations(trx, WINDOWS_PER_TRANSACTION);
      if (windows.length === 0) return false;
      const observations = windows.flatMap((window) => window.observations);
      await emitEvents(trx, await applyDriftObservations(trx, observations, gate));
      const windowIds = windows.map(({ id }) => id);
      await clearDriftObservations(trx, windowIds);
      return windows.length === WINDOWS_PER_TRANSACTION;
    });
  }
}
