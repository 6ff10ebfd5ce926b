// Orders spans that different hosts timed. Structure corrects a clock where it can, and a tolerance covers the rest.
import type { NormalizedSpan, Trace } from '../calls/types.js';
import { listParentsFirst } from '../common/span-tree.js';

/** For a span whose forwarded count or recorded text shows that it supplied the call. */
export const EVIDENCE_SKEW_US = 2_000_000;
/** For a span with no evidence of supplying the call. It is small, so that concurrent work exposes nothing. */
const ORDINARY_SKEW_US = 250_000;

/** Returns the smallest shift that moves `child` inside `parent`, or 0 if it is longer and so was not awaited. */
function calculateShiftUs(child: NormalizedSpan, parent: NormalizedSpan, parentOffsetUs: number): number {
  const minShiftUs = parent.startUs + parentOffsetUs - child.startUs;
  const maxShiftUs = parent.endUs + parentOffsetUs - child.endUs;
  return minShiftUs > maxShiftUs ? 0 : Math.min(Math.max(0, minShiftUs), maxShiftUs);
}

/** A tool or retrieval waits for the principal that it calls, so that principal's spans ran within it. */
function calculateOffsets({ spans, parents }: Trace): Map<NormalizedSpan, number> | undefined {
  const principal = spans[0]?.principal;
  if (spans.every((span) => span.principal === principal)) return undefined;
  const offsets = new Map<NormalizedSpan, number>();
  const isWaiting = new Uint8Array(spans.length);
  for (const index of listParentsFirst(parents)) {
    const span = spans[index] as NormalizedSpan;
    const parentIndex = parents[index] as number;
    if (span.role === 'tool' || span.role === 'retrieval') isWaiting[index] = 1;
    if (parentIndex < 0) continue;
    const parent = spans[parentIndex] as NormalizedSpan;
    let offsetUs = offsets.get(parent) ?? 0;
    if (parent.principal !== span.principal) {
      offsetUs = isWaiting[parentIndex] ? calculateShiftUs(span, parent, offsetUs) : 0;
    } else if (span.role === 'plain' && isWaiting[parentIndex]) isWaiting[index] = 1;
    if (offsetUs !== 0) offsets.set(span, offsetUs);
  }
  return offsets;
}

/** The corrected times of a trace's spans. */
export class SpanClock {
  /** Undefined if the trace has one principal. */
  readonly #offsets: Map<NormalizedSpan, number> | undefined;

  constructor(trace: Trace) {
    this.#offsets = calculateOffsets(trace);
  }

  getStartUs(span: NormalizedSpan): number {
    return span.startUs + (this.#offsets?.get(span) ?? 0);
  }

  getEndUs(span: NormalizedSpan): number {
    return span.endUs + (this.#offsets?.get(span) ?? 0);
  }

  /** Returns the latest end time at which another principal's span counts as having ended before `call` started. */
  getExposureCutoffUs(call: NormalizedSpan): number {
    return this.#getCutoffUs(call, ORDINARY_SKEW_US);
  }

  /** The same cutoff, for a span whose forwarded count or recorded text shows that it supplied input. */
  getEvidenceCutoffUs(call: NormalizedSpan): number {
    return this.#getCutoffUs(call, EVIDENCE_SKEW_US);
  }

  /** The tolerance stops at the call's midpoint, so that work which followed a short call does not precede it. */
  #getCutoffUs(call: NormalizedSpan, toleranceUs: number): number {
    const halfDurationUs = Math.max(0, Math.floor((call.endUs - call.startUs) / 2));
    return this.getStartUs(call) + (this.#offsets ? Math.min(toleranceUs, halfDurationUs) : 0);
  }
}
