import { assembleTrace } from '../calls/assemble-trace.js';
import { UserError } from '../common/errors.js';
import type { DeadLetterEntry } from '../traces/dead-letters.js';
import { decodeRecord } from '../traces/record-codec.js';
import { decodeNormalizedSpans, deduplicateCopies } from '../traces/span-codec.js';
import { applySpanLimit } from './limits.js';
import type { TraceSource, WindowTrace } from './types.js';

/** The decoders do not validate their input, so any error from them means that it is corrupt. */
function decodeSource({ pending, posted }: TraceSource) {
  const { traceId } = pending[0];
  try {
    return {
      received: pending.flatMap(({ encodedSpans }) =>
        encodedSpans === null ? [] : decodeNormalizedSpans(traceId, encodedSpans),
      ),
      known: posted ? decodeNormalizedSpans(traceId, posted.encodedSpans) : [],
      record: posted && decodeRecord(traceId, posted.encodedRecord),
    };
  } catch (cause) {
    throw new UserError('invalid', 'the stored spans or record of the trace cannot be decoded', { cause });
  }
}

/** Merges a trace's pending spans with its posted ones. Spans above the limit are returned as dead letters. */
export function assembleWindowTrace(source: TraceSource): { input: WindowTrace; deadLetters: DeadLetterEntry[] } {
  const { pending, posted } = source;
  const { received, known, record } = decodeSource(source);
  const isSingleRow = !posted && pending.length === 1;
  const distinct = isSingleRow ? received : deduplicateCopies(known.concat(received));
  const { copies, deadLetters } = applySpanLimit(pending[0].traceId, distinct);
  const trace = assembleTrace(copies);
  const hasNewSpans = copies.length > known.length;
  if (!posted || !record) {
    const encodedSpans = isSingleRow && copies === distinct ? pending[0].id : undefined;
    return { input: { trace, copies, pending, hasNewSpans, encodedSpans }, deadLetters };
  }
  const previous = { ...posted, record, trace: hasNewSpans ? assembleTrace(known) : trace };
  const encodedSpans = hasNewSpans ? undefined : posted.encodedSpans;
  const knownCopies = new Set(hasNewSpans ? known : []);
  const lateCopies = hasNewSpans ? copies.filter((copy) => !knownCopies.has(copy)) : [];
  return { input: { trace, copies, pending, hasNewSpans, lateCopies, encodedSpans, previous }, deadLetters };
}
