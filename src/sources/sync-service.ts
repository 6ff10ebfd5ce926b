import { formatPlural } from '../common/format.js';
import { DAY_MS } from '../common/time.js';
import { formatRange } from '../common/time-format.js';
import { toJson } from '../database/bulk.js';
import { type Db, withTransaction } from '../database/connection.js';
import { findRetentionLimit, getLookbackMs } from './completeness.js';
import { listWindows, openConnector, probeConnector } from './connector-service.js';
import { getSource, lockSource, updateSource } from './source-repository.js';
import { SOURCE_TRAITS } from './source-types.js';
import {
  deleteReceiptsBefore,
  findUnfinishedSync,
  getSync,
  insertSync,
  listSyncWindows,
  markSyncFinished,
} from './sync-repository.js';
import { getTailRange, isSweep, SWEEP_MS } from './tail-range.js';
import { mergeRanges, subtractRanges, type TimeRange, toIsoTime } from './time-ranges.js';

/** Bounds a workflow's payloads, and its history between two chances to continue as new. */
const WINDOWS_PER_ROUND = 200;

export interface SyncResult {
  windows: number;
  /** The spans that were read, including those that the ledger already had. */
  spans: number;
  setAside: number;
  firstSpanAt?: string;
  /** Why part of the range is not complete. */
  problem?: string;
}

/** Probes the store, and creates a sync of `range` or resumes an interrupted one. Without a range it is a tail run. */
export async function startSync(db: Db, name: string, range: TimeRange | undefined, signal?: AbortSignal) {
  const { id: sourceId, config } = await getSource(db, name);
  await using connector = await openConnector(config, signal);
  const { retentionMs } = await probeConnector(connector);

  const sync = await withTransaction(db, async (trx) => {
    const source = await lockSource(trx, sourceId);
    const unfinished = await findUnfinishedSync(trx, sourceId, range);
    if (unfinished) {
      // A sync that began while its range was still receiving spans is repeated, or it would miss the later ones.
      if (!range || range.toMs <= unfinished.startedAtMs - getLookbackMs(config)) return unfinished;
      await markSyncFinished(trx, unfinished);
    }
    const nowMs = Date.now();
    const { fromMs, toMs } = range ?? getTailRange(source, nowMs);
    const fields = {
      sourceId,
      isTail: range === undefined,
      fromMs,
      toMs,
      startedAtMs: nowMs,
      reportedRetentionMs: retentionMs ?? null,
      byUploadTime: connector.listUploadWindows !== undefined,
    };
    return insertSync(trx, fields, listWindows(connector, config.type, { fromMs, toMs: Math.min(toMs, nowMs) }, nowMs));
  });
  return { syncId: sync.id, concurrency: SOURCE_TRAITS[config.type].concurrency };
}

/** Returns the next windows to read, oldest first, and the progress so far. */
export async function listOpenWindows(db: Db, syncId: number) {
  const windows = await listSyncWindows(db, syncId);
  const openWindows = windows.filter(({ done }) => !done);
  return {
    windows: openWindows.slice(0, WINDOWS_PER_ROUND).map((window) => ({ id: window.id, summary: formatRange(window) })),
    windowCount: windows.length,
    doneWindowCount: windows.length - openWindows.length,
    spanCount: windows.reduce((total, { spanCount }) => total + spanCount, 0),
  };
}

/** Records what a sync whose windows are all done has proved complete. */
export function finishSync(db: Db, syncId: number): Promise<SyncResult> {
  return withTransaction(db, async (trx) => {
    const sync = await getSync(trx, syncId);
    const source = await lockSource(trx, sync.sourceId);
    const windows = await listSyncWindows(trx, syncId);
    const failedWindows = windows.filter(({ problem }) => problem !== null);
    const firstSpanMs = windows.reduce((first, window) => Math.min(first, window.firstSpanMs ?? first), Infinity);

    const observedMs = Math.max(source.observedRetentionMs, sync.startedAtMs - firstSpanMs);
    const evidence = { reportedMs: sync.reportedRetentionMs ?? undefined, observedMs };
    const limit = findRetentionLimit(source.config, evidence, sync, Date.now());
    const provedRange = {
      fromMs: limit?.startMs ?? sync.fromMs,
      toMs: Math.min(sync.toMs, sync.startedAtMs - getLookbackMs(source.config)),
    };
    // An object that cannot be read may hold spans of any time before its upload.
    const unprovedRanges = sync.byUploadTime && failedWindows.length > 0 ? [provedRange] : failedWindows;
    const coverage = mergeRanges([...source.coverage, ...subtractRanges(provedRange, unprovedRanges)]);

    // A range that has left the store's retention is no problem if an earlier sync completed it.
    const isLost = limit && subtractRanges({ ...sync, toMs: Math.min(sync.toMs, limit.startMs) }, coverage).length > 0;
    const windowProblem =
      failedWindows[0] && `${formatPlural(failedWindows.length, 'window')} failed: ${failedWindows[0].problem}`;
    const problem = [windowProblem, isLost && limit.problem].filter(Boolean).join('; ') || undefined;

    const hasSwept = sync.isTail && isSweep(sync, source);
    if (sync.finishedAt === null) {
      await updateSource(trx, source.id, {
        coverage: toJson(coverage),
        observedRetentionMs: observedMs,
        readToMs: Math.max(source.readToMs ?? 0, Math.min(sync.toMs, sync.startedAtMs)),
        ...(sync.isTail && { tailedToMs: sync.toMs }),
        ...(hasSwept && { sweptAtMs: sync.startedAtMs }),
        ...(problem && { lastError: problem, lastErrorAt: new Date() }),
        ...(!problem && { lastError: null, lastErrorAt: null }),
      });
      await markSyncFinished(trx, sync);
      if (hasSwept) await deleteReceiptsBefore(trx, source.id, new Date(sync.startedAtMs - SWEEP_MS - DAY_MS));
    }
    return {
      windows: windows.length,
      spans: windows.reduce((total, { spanCount }) => total + spanCount, 0),
      setAside: windows.reduce((total, { deadLetterCount }) => total + deadLetterCount, 0),
      firstSpanAt: firstSpanMs === Infinity ? undefined : toIsoTime(firstSpanMs),
      problem,
    };
  });
}

export async function recordSourceError(db: Db, name: string, message: string): Promise<void> {
  await updateSource(db, (await getSource(db, name)).id, { lastError: message, lastErrorAt: new Date() });
}
