import { setTimeout as sleep } from 'node:timers/promises';
import { findCostDays } from '../baselines/baseline-repository.js';
import { negateCosts } from '../baselines/cost-baseline.js';
import { applyChangesToHistories, SiteBaselines } from '../baselines/sites/site-baselines.js';
import { findSeriesHistories, findSeriesRegistry } from '../baselines/sites/site-repository.js';
import { findPreviousTurns } from '../baselines/sites/turn-repository.js';
import { findHolds } from '../cases/hold-repository.js';
import { isFixedHold } from '../cases/hold-rules.js';
import { getCallKey } from '../common/call-key.js';
import { type Db, withSnapshot } from '../database/connection.js';
import { findGateDays } from '../gate/summary-repository.js';
import { findClockAndClosedPeriods } from '../ledger/period-repository.js';
import { findSettings } from '../settings/settings-repository.js';
import type { AttributionSettings } from '../settings/settings-schema.js';
import { findTraces } from '../traces/trace-repository.js';
import type { BaselineSource } from './pipeline.js';
import type { SiteSource } from './site-observations.js';
import type { PostedTrace, TraceSource } from './types.js';
import { findPredecessorSiteChanges, findSiblingCosts, hasUnpublishedPredecessor } from './window-cost-repository.js';
import { findWindowRows } from './window-repository.js';

/** Longer than it takes to retry a step whose worker died. */
const PREDECESSOR_TIMEOUT_MS = 30_000;
const POLL_INTERVAL_MS = 25;

/** A window's input is immutable: its pending rows are fixed, and no other unposted window has its traces. */
export async function loadTraceSources(db: Db, windowId: number): Promise<TraceSource[]> {
  const rowsByTrace = Map.groupBy(await findWindowRows(db, windowId), (row) => row.traceId);
  const storedRows = await findTraces(db, [...rowsByTrace.keys()]);
  const settingsByVersion = new Map<number, AttributionSettings>();
  for (const version of new Set(storedRows.map((row) => row.settingsVersion))) {
    settingsByVersion.set(version, (await findSettings(db, version)).settings.attribution);
  }
  const storedIds = storedRows.map((row) => row.traceId);
  const holds = storedIds.length > 0 ? await findHolds(db, storedIds) : [];
  const decidedHolds = Map.groupBy(holds.filter(isFixedHold), (hold) => hold.traceId);
  const closedPeriods = new Set(storedIds.length > 0 ? (await findClockAndClosedPeriods(db)).closedPeriods : []);
  const postedTraces = new Map<string, PostedTrace>();
  for (const row of storedRows) {
    postedTraces.set(row.traceId, {
      spanCount: row.spans,
      encodedSpans: row.pack,
      encodedRecord: row.record,
      settings: settingsByVersion.get(row.settingsVersion) as AttributionSettings,
      isPruned: row.prunedRevision > 0,
      closedPeriods,
      decidedCallKeys: new Set(decidedHolds.get(row.traceId)?.map(getCallKey)),
    });
  }
  return Array.from(rowsByTrace, ([traceId, pending]) => ({ pending, posted: postedTraces.get(traceId) }));
}

const createSiteSource = (db: Db, windowId: number): SiteSource => ({
  findSeriesRegistry: (principals) => findSeriesRegistry(db, principals),
  findPreviousTurns: (turns) => findPreviousTurns(db, turns),
  async findSiteBaselines({ firstDays, changes }, settings) {
    if (firstDays.size === 0) return new SiteBaselines(new Map(), settings);
    const [histories, predecessorChanges] = await withSnapshot(
      db,
      async (snapshot) =>
        [await findSeriesHistories(snapshot, firstDays), await findPredecessorSiteChanges(snapshot, windowId)] as const,
    );
    applyChangesToHistories(histories, [
      ...predecessorChanges.filter(({ seriesId }) => firstDays.has(seriesId)),
      ...changes,
    ]);
    return new SiteBaselines(histories, settings);
  },
});

export const createBaselineSource = (db: Db, windowId: number): BaselineSource => ({
  sites: createSiteSource(db, windowId),
  findGateDays: (days) => findGateDays(db, days),
  // The cost baselines as they would be if the window's siblings had posted in order.
  findCostDays: (days, agents) =>
    withSnapshot(db, async (snapshot) => {
      const stored = await findCostDays(snapshot, days, agents);
      const corrections = (await findSiblingCosts(snapshot, windowId)).flatMap(({ changes, isPosted }) =>
        isPosted ? changes.map((change) => ({ ...change, summary: negateCosts(change.summary) })) : changes,
      );
      return stored.concat(corrections);
    }),
});

/**
 * Waits until the window's predecessors have published their costs. After a timeout the window is evaluated without
 * the missing ones, which can change outlier labels but no amount.
 */
export async function waitForPredecessorCosts(db: Db, windowId: number): Promise<void> {
  const deadline = Date.now() + PREDECESSOR_TIMEOUT_MS;
  while ((await hasUnpublishedPredecessor(db, windowId)) && Date.now() < deadline) await sleep(POLL_INTERVAL_MS);
}
