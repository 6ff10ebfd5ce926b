import type { Period } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import {
  findAdjustmentPostings,
  findBilledDayRanges,
  findTraceRevisions,
  findWindowBookingPeriods,
  scanBilledTraceIds,
} from './billed-call-repository.js';
import { type BilledCall, type BilledScope, calculateBilledCalls } from './billed-calls.js';

async function loadBilledCalls(db: Db, period: Period, traceIds: readonly string[]): Promise<BilledCall[]> {
  const revisions = await findTraceRevisions(db, traceIds);
  const bookingPeriods = await findWindowBookingPeriods(db, new Set(revisions.map((row) => row.windowId)));
  const adjustmentsByTrace = await findAdjustmentPostings(db, period, traceIds);
  const revisionsByTrace = Map.groupBy(revisions, (row) => row.traceId);
  return traceIds.flatMap((traceId) =>
    calculateBilledCalls(
      period,
      revisionsByTrace.get(traceId) ?? [],
      bookingPeriods,
      adjustmentsByTrace.get(traceId) ?? [],
    ),
  );
}

/**
 * Yields the calls billed in a period, in batches ordered by trace id. They sum to the daily totals, excluding gap
 * shares. `db` must be a snapshot.
 */
export async function* scanBilledCalls(db: Db, scope: BilledScope): AsyncGenerator<BilledCall[]> {
  const { period, principal } = scope;
  const ranges = await findBilledDayRanges(db, scope);
  if (ranges.length === 0) return;
  const matchesScope = ({ party, day }: BilledCall) =>
    (principal ?? party) === party && ranges.some(({ firstDay, lastDay }) => firstDay <= day && day <= lastDay);
  for await (const traceIds of scanBilledTraceIds(db, scope, ranges)) {
    yield (await loadBilledCalls(db, period, traceIds)).filter(matchesScope);
  }
}
