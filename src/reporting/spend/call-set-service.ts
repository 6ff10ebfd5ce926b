import { LRUCache } from 'lru-cache';
import { UserError } from '../../common/errors.js';
import { formatCount } from '../../common/format.js';
import type { Db } from '../../database/connection.js';
import {
  COST_COLUMNS,
  LINE_COLUMN,
  REPLACED_COLUMN,
  TRACE_COLUMN,
  UNPRICED_COLUMN,
} from '../../traces/segment-codec.js';
import { findSegmentColumns, listSegments, type SegmentHeader } from '../../traces/segment-repository.js';
import { CallIndex, type CallSet, createSegment, type Segment } from './call-index.js';
import { type DayRange, formatRange } from './day-range.js';
import { encodeTotalsSegment } from './line-usage.js';
import { sumDailyUsage } from './spend-query-repository.js';

/** Bounds the memory of one query. Revisions of a call count separately. */
export const MAX_SCANNED_CALLS = 16_000_000;
/** A cache that has grown past this is discarded before the next query. */
const MAX_CACHED_CALLS = 8_000_000;
const CACHE_IDLE_MS = 30 * 60_000;
const CALLS_PER_READ = 100_000;
const BASE_COLUMNS = [LINE_COLUMN, REPLACED_COLUMN, UNPRICED_COLUMN, ...COST_COLUMNS];

/** Decoded segments. They are immutable, so nothing is ever invalidated, and each column is read on first use. */
export class SegmentCache {
  callCount = 0;
  readonly #index = new CallIndex();
  readonly #entries = new Map<string, { segment: Segment; loadedColumns: Set<string> }>();
  #lastLoad: Promise<unknown> = Promise.resolve();

  /** Loads run one at a time, so that concurrent queries do not read the same columns. */
  load(db: Db, headers: readonly SegmentHeader[], columns: readonly string[]): Promise<CallSet> {
    const result = this.#lastLoad.then(async () => {
      const segments = await this.#loadColumns(db, headers, [...new Set([...BASE_COLUMNS, ...columns])]);
      const replacedDays = new Set(segments.filter(({ codes }) => codes.has(REPLACED_COLUMN)).map(({ day }) => day));
      await this.#loadColumns(
        db,
        headers.filter(({ day }) => replacedDays.has(day)),
        [TRACE_COLUMN],
      );
      return { index: this.#index, segments };
    });
    this.#lastLoad = result.catch(() => {});
    return result;
  }

  async #loadColumns(db: Db, headers: readonly SegmentHeader[], columns: readonly string[]): Promise<Segment[]> {
    const segments: Segment[] = [];
    const batch = { ids: [] as string[], columns: new Set<string>(), callCount: 0 };
    for (const header of headers) {
      const { segment, loadedColumns } = this.#getEntry(header);
      segments.push(segment);
      const missing = columns.filter((name) => !loadedColumns.has(name));
      if (missing.length === 0) continue;
      batch.ids.push(header.id);
      for (const name of missing) batch.columns.add(name);
      batch.callCount += header.callCount;
      if (batch.callCount < CALLS_PER_READ) continue;
      await this.#read(db, batch.ids.splice(0), [...batch.columns]);
      batch.callCount = 0;
    }
    if (batch.ids.length > 0) await this.#read(db, batch.ids, [...batch.columns]);
    return segments;
  }

  #getEntry(header: SegmentHeader) {
    return this.#entries.getOrInsertComputed(header.id, () => {
      this.callCount += header.callCount;
      return { segment: createSegment(header), loadedColumns: new Set<string>() };
    });
  }

  async #read(db: Db, ids: readonly string[], columns: readonly string[]): Promise<void> {
    for (const { segmentId, name, data } of await findSegmentColumns(db, ids, columns)) {
      const entry = this.#entries.get(segmentId);
      if (entry && !entry.loadedColumns.has(name)) this.#index.decodeColumn(entry.segment, name, data);
    }
    for (const id of ids) for (const name of columns) this.#entries.get(id)?.loadedColumns.add(name);
  }
}

const caches = new LRUCache<Db, SegmentCache>({ max: 2, ttl: CACHE_IDLE_MS, ttlAutopurge: true, updateAgeOnGet: true });

function getSegmentCache(db: Db): SegmentCache {
  const cached = caches.get(db);
  if (cached && cached.callCount <= MAX_CACHED_CALLS) return cached;
  const cache = new SegmentCache();
  caches.set(db, cache);
  return cache;
}

const countCalls = (headers: readonly SegmentHeader[]): number =>
  headers.reduce((total, header) => total + header.callCount, 0);

export const isScannable = async (db: Db, range: DayRange): Promise<boolean> =>
  countCalls(await listSegments(db, range)) <= MAX_SCANNED_CALLS;

/** Loads the calls of each range with their lines, costs and `columns`. The sets share one index. */
export async function loadCallSets(
  db: Db,
  ranges: readonly DayRange[],
  columns: readonly string[],
): Promise<CallSet[]> {
  const cache = getSegmentCache(db);
  const callSets: CallSet[] = [];
  for (const range of ranges) {
    const headers = await listSegments(db, range);
    if (countCalls(headers) > MAX_SCANNED_CALLS) {
      throw new UserError(
        'too_large',
        `${formatRange(range)} has ${formatCount(countCalls(headers))} stored calls, and a query by dimension or trace ` +
          `is limited to ${formatCount(MAX_SCANNED_CALLS)}. Choose a shorter range.`,
      );
    }
    callSets.push(await cache.load(db, headers, columns));
  }
  return callSets;
}

export const loadCallSet = async (db: Db, range: DayRange, columns: readonly string[]): Promise<CallSet> =>
  (await loadCallSets(db, [range], columns))[0] as CallSet;

/** Loads the daily totals as a call set, for a query of any size that needs only the line keys. */
export async function loadTotalsSet(db: Db, range: DayRange, principal: string | undefined): Promise<CallSet> {
  const index = new CallIndex();
  return { index, segments: [index.decodeSegment(encodeTotalsSegment(await sumDailyUsage(db, range, principal)))] };
}
