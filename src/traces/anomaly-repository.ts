import { insertRows, isTraceIn } from '../database/bulk.js';
import type { Trx } from '../database/connection.js';
import type { AnomalousCall } from './anomalies.js';

/** Deletes the stored anomalies of `replacedTraceIds`, then inserts `anomalies`. */
export async function replaceAnomalies(
  trx: Trx,
  replacedTraceIds: readonly string[],
  anomalies: readonly AnomalousCall[],
): Promise<void> {
  if (replacedTraceIds.length > 0) {
    await trx.deleteFrom('anomalies').where(isTraceIn('traceId', replacedTraceIds)).execute();
  }
  await insertRows(trx, 'anomalies', anomalies);
}
