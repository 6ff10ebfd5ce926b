/** Spans that could not be processed. If `pack` is set, the entry can be retried. */
export interface DeadLetterEntry {
  principal: string | undefined;
  traceId: string | undefined;
  spanId: string | undefined;
  reason: string;
  spans: number;
  startUs?: number | undefined;
  /** The encoded spans, or `REPROCESSING_MARKER`. */
  pack?: string;
  /** Distinguishes spans that have no id. */
  origin?: string;
}

/** The `pack` of a failed reprocessing, which has no spans of its own. A retry queues the stored trace again. */
export const REPROCESSING_MARKER = '';
