import type { ColumnType, Generated } from 'kysely';
import type { Period } from '../common/time.js';
import type { Json } from './tables.js';

export interface SourceTables {
  sources: {
    id: Generated<number>;
    name: string;
    config: Json<unknown>;
    /** The ranges that syncs have proved complete. */
    coverage: ColumnType<{ fromMs: number; toMs: number }[], undefined, string>;
    /** The greatest age at which the store has returned a span. */
    observedRetentionMs: Generated<number>;
    readToMs: number | null;
    tailedToMs: number | null;
    sweptAtMs: number | null;
    lastError: string | null;
    lastErrorAt: Date | null;
    createdAt: Generated<Date>;
    createdBy: string;
    removedAt: Date | null;
    removedBy: string | null;
  };
  sourceSyncs: {
    id: Generated<number>;
    sourceId: number;
    isTail: boolean;
    fromMs: number;
    toMs: number;
    startedAtMs: number;
    reportedRetentionMs: number | null;
    /** Its windows are ranges of upload time, not of start time. */
    byUploadTime: boolean;
    finishedAt: Date | null;
  };
  sourceWindows: {
    id: Generated<number>;
    syncId: number;
    fromMs: number;
    toMs: number;
    cursor: string | null;
    done: Generated<boolean>;
    spanCount: Generated<number>;
    deadLetterCount: Generated<number>;
    firstSpanMs: number | null;
    problem: string | null;
  };
  /** The excluded range holds the object's spans that the sync which read it did not request. */
  sourceObjects: {
    sourceId: number;
    key: string;
    etag: string;
    excludedFromMs: number | null;
    excludedToMs: number | null;
  };
  sourceReceipts: { sourceId: number; digest: string; receivedAt: Generated<Date> };
  sourceWaivers: { sourceId: number; period: Period; actor: string; reason: string; at: Generated<Date> };
}
