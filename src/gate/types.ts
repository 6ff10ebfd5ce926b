import type { Day } from '../common/time.js';

export type FindingKind = 'credential_leak' | 'prompt_leak' | 'tool_drift' | 'score';

/** One independent event and its echoes. */
export interface FindingEvent {
  causalSpanId: string;
  /** The causal span's principal. */
  principal: string;
  /** Every span of the event, the causal one included. */
  spanIds: string[];
  echoes: { spanId: string; principal: string; link: 'witnessed' | 'inferred' }[];
  /** A display label: a credential rule, a scorer, or an argument path and shape. Never a recorded value. */
  label: string;
  /** The effective number of independent spans, n / (1 + (n - 1) rho). It does not affect severity. */
  effectiveSpans?: number;
  /** For a leak, the first span that sent the value on, in a model's output or a tool's arguments. */
  exposedSpanId?: string;
}

/** Plain JSON. There is one for each trace and kind, or for each tool that drifts. */
export interface Finding {
  /** Deterministic: detecting the same finding again gives the same id. */
  id: string;
  kind: FindingKind;
  /** For drift, the first trace affected. */
  traceId: string;
  day: Day;
  /** When that trace started. */
  startUs: number;
  tool?: string;
  attribution: 'span' | 'shared_ancestor' | 'refused';
  code?: 'CorrelatedSpanAggregationError';
  severity: number | null;
  /** In order of their causal spans. A refused finding has none. */
  events: FindingEvent[];
  /** The anomalous spans of a refused finding, for manual review. */
  unresolved?: { spanId: string; principal: string; label: string }[];
  /** Every principal with a span in the finding. */
  principals: string[];
  /** The within-trace correlation. `measured` is null until there are `baselineTraces` traces. */
  correlation?: { measured: number | null; bound: number; exceeded: boolean; traces: number };
  /** Keyed hashes of the leaked values, used to merge recurrences across traces into one standing finding. */
  values?: string[];
  /** Other traces that leaked nothing but these values: how many, the last day, and the latest of their ids. */
  recurrences?: { traces: number; lastDay: Day; traceIds: string[] };
  /** For drift: when it began, and by day how many traces called the tool and how many of them drifted. */
  drift?: { onsetUs: number; days: { day: Day; traces: number; drifted: number }[] };
}
