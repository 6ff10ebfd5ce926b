import type { NormalizedSpan, Trace } from '../calls/types.js';
import type { Period } from '../common/time.js';
import type { AttributionSettings } from '../settings/settings-schema.js';
import type { TraceRecord } from '../traces/records.js';

/** The spans of one trace from one batch, or a request to reprocess a posted trace. */
export interface PendingRow {
  /** Absent in `check`, which stores nothing. */
  id?: number;
  traceId: string;
  spanCount: number;
  /** Null for a reprocessing request. */
  encodedSpans: string | null;
}

/** The stored state of a trace that was posted before. */
export interface PostedTrace {
  spanCount: number;
  encodedSpans: string;
  encodedRecord: string;
  /** The settings of its first evaluation, which it keeps. */
  settings: AttributionSettings;
  isPruned: boolean;
  /** The calls in these periods, and those with these `getCallKey`s, keep their call-site baselines. */
  closedPeriods: ReadonlySet<Period>;
  decidedCallKeys: ReadonlySet<string>;
}

/** One trace's input to the pipeline. */
export interface TraceSource {
  pending: readonly [PendingRow, ...PendingRow[]];
  posted?: PostedTrace | undefined;
}

export interface WindowTrace {
  trace: Trace;
  /** Every distinct copy of the trace's spans and log records. */
  copies: NormalizedSpan[];
  pending: TraceSource['pending'];
  /** An existing encoding of exactly these copies, or the id of the pending row that holds one. */
  encodedSpans: string | number | undefined;
  /** False when only duplicates arrived, or when the trace is reprocessed because a rule changed. */
  hasNewSpans: boolean;
  /** For a trace that was posted before: the copies that have arrived since. */
  lateCopies?: NormalizedSpan[];
  previous?: PostedTrace & { trace: Trace; record: TraceRecord };
}

export interface EvaluatedTrace {
  input: WindowTrace;
  record: TraceRecord;
}
