import { createDimensionHash } from '../calls/dimensions.js';
import { type BreakdownQuery, calculateBreakdown, listBreakdownColumns } from '../reporting/spend/breakdown.js';
import { CallIndex, type Segment } from '../reporting/spend/call-index.js';
import { LINE_KEYS, parseFilter, requireKeys } from '../reporting/spend/spend-keys.js';
import type { DimensionSettings } from '../settings/dimension-settings.js';
import type { TraceRecord } from '../traces/records.js';
import { COST_COLUMNS, LINE_COLUMN, SegmentWriter, UNPRICED_COLUMN } from '../traces/segment-codec.js';

const TRACES_PER_SEGMENT = 5000;

export interface SpendRequest {
  by: readonly string[];
  where: readonly string[];
  limit: number;
}

/** Holds the columns that one spend query needs, as the segments of a ledger would. */
export class SpendAccumulator {
  readonly #query: BreakdownQuery;
  readonly #index = new CallIndex();
  readonly #segments: Segment[] = [];
  #writer = new SegmentWriter();
  #traceCount = 0;

  constructor({ by, where, limit }: SpendRequest, sources: DimensionSettings, hashKey: Uint8Array) {
    const keys = {
      lineKeys: LINE_KEYS,
      dimensions: Object.keys(sources),
      sources,
      hashValue: createDimensionHash(hashKey),
    };
    requireKeys(keys, by);
    this.#query = { filter: parseFilter(keys, where), by, limit, countsDistinct: true };
  }

  add(record: TraceRecord): void {
    this.#writer.add(record);
    this.#traceCount += 1;
    if (this.#traceCount % TRACES_PER_SEGMENT === 0) this.#flush();
  }

  calculateBreakdown() {
    this.#flush();
    return calculateBreakdown({ index: this.#index, segments: this.#segments }, this.#query);
  }

  #flush(): void {
    const columns = [LINE_COLUMN, UNPRICED_COLUMN, ...COST_COLUMNS, ...listBreakdownColumns(this.#query)];
    for (const encoded of this.#writer.encode()) this.#segments.push(this.#index.decodeSegment(encoded, columns));
    this.#writer = new SegmentWriter();
  }
}
