// The emitter accepts a new size as normal, by resetting a baseline or when it withdraws a claim.
import type { BaselineReset } from '../baselines/sites/learning.js';
import { getRootSeriesId } from '../baselines/sites/series.js';
import { insertReset, type StoredSeries } from '../baselines/sites/site-query-repository.js';
import { invalidateSeries } from '../baselines/sites/site-repository.js';
import { getCallKey } from '../common/call-key.js';
import type { Money } from '../common/money.js';
import type { Db } from '../database/connection.js';
import { withLedgerLock } from '../ledger/ledger-service.js';
import { decodeRecord } from '../traces/record-codec.js';
import { getDecidingCall } from '../traces/records.js';
import { type HeldCall, listLatestHeldCalls, scanUndecidedCalls } from './baseline-hold-repository.js';
import { reviewRoots } from './baseline-review-service.js';

/** The size that a withdrawal accepts is taken from this many of the case's latest calls. */
const MAX_ACCEPTED_CALLS = 200;

/** Returns the observation that decided a held call's verdict, if a baseline did. */
function getDecidingObservation(hold: HeldCall) {
  const { day, calls } = decodeRecord(hold.traceId, hold.record);
  const callsByKey = new Map(calls.map((call) => [getCallKey(call), call]));
  const call = callsByKey.get(getCallKey(hold));
  const observation = call && getDecidingCall(call, (key) => callsByKey.get(key))?.observation;
  return observation && { ...observation, day, isExcess: call.verdict?.originSpanId !== undefined };
}

/** Sums the undecided holds that a reset of `series` from `fromDay` may release to their emitter. */
export async function sumReleasableHolds(db: Db, series: StoredSeries, { fromDay }: BaselineReset) {
  const releasable: { calls: number; held: Money } = { calls: 0, held: 0n };
  for await (const hold of scanUndecidedCalls(db, series.labels.principal, series.id, fromDay)) {
    if (!getDecidingObservation(hold)?.seriesId.startsWith(series.id)) continue;
    releasable.calls += 1;
    releasable.held += hold.held;
  }
  return releasable;
}

/** Applies `resets`, which are by series id. Returns the number of traces that the next reconcile run reprocesses. */
export function resetBaselines(db: Db, resets: ReadonlyMap<string, BaselineReset>, actor: string): Promise<number> {
  return withLedgerLock(db, async (ledger) => {
    const { trx, now } = ledger;
    for (const [seriesId, reset] of resets) {
      const stored = { ...reset, actor, at: now.toISOString() };
      await invalidateSeries(trx, await insertReset(trx, seriesId, getRootSeriesId(seriesId), stored));
    }
    return reviewRoots(ledger, [...resets.keys()].map(getRootSeriesId));
  });
}

/** Returns, by series id, the resets that make the median excess of a case's calls normal from its latest day. */
export async function findAcceptingResets(db: Db, caseId: string): Promise<Map<string, BaselineReset>> {
  const observations = (await listLatestHeldCalls(db, caseId, MAX_ACCEPTED_CALLS))
    .flatMap((hold) => getDecidingObservation(hold) ?? [])
    .filter((observation) => observation.isExcess);
  const resets = new Map<string, BaselineReset>();
  for (const [seriesId, group] of Map.groupBy(observations, (observation) => observation.seriesId)) {
    const values = group.map(({ value }) => value).sort((a, b) => a - b);
    resets.set(seriesId, { fromDay: group[0].day, minExpected: values[values.length >> 1] });
  }
  return resets;
}
