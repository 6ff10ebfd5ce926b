import { getCallKey } from '../common/call-key.js';
import { isTraceIn } from '../database/bulk.js';
import type { Db } from '../database/connection.js';
import { decodeRecord } from './record-codec.js';
import type { CallRecord } from './records.js';

/** Returns the calls of these traces, keyed by trace id followed by `getCallKey`. */
export async function findCallRecords(db: Db, traceIds: string[]): Promise<Map<string, CallRecord>> {
  const rows = await db
    .selectFrom('traces')
    .select(['traceId', 'record'])
    .where(isTraceIn('traceId', traceIds))
    .execute();
  return new Map(
    rows.flatMap(({ traceId, record }) =>
      decodeRecord(traceId, record).calls.map((call) => [traceId + getCallKey(call), call] as const),
    ),
  );
}

/** Lists superseded revisions in order: the first, which explains the first posting, and those from `minRevision`. */
export async function listPreviousRevisions(db: Db, traceId: string, minRevision: number) {
  const rows = await db
    .selectFrom('earlierRecords')
    .selectAll()
    .where('traceId', '=', traceId)
    .where((eb) => eb.or([eb('revision', '=', 1), eb('revision', '>=', minRevision)]))
    .orderBy('revision')
    .execute();
  return rows.map((row) => ({ ...row, calls: decodeRecord(traceId, row.record).calls }));
}
