// Corrections that need more than one span. Each runs only on a trace that has a span of its kind.
import type { Call, Trace } from '../types.js';
import { applyCacheEvidence, assumesCacheInside } from './cache-evidence.js';
import { inheritModels, lacksModel } from './inherited-model.js';
import { addIterations } from './iterations.js';
import { countLoopRequests, isSummedStep } from './loop-totals.js';
import { hasAgentTotal, noteMissingCalls } from './missing-calls.js';
import { isRunningTotalStep, subtractRunningTotals } from './running-totals.js';
import { dropStampedSpans, isInferredRequest } from './stamped-spans.js';

const SPAN_CORRECTIONS = [
  { appliesTo: lacksModel, correct: inheritModels },
  { appliesTo: isRunningTotalStep, correct: subtractRunningTotals },
  { appliesTo: assumesCacheInside, correct: applyCacheEvidence },
];

/** Corrects the models and counts of spans before they are merged. `trace` is unchanged, and indexes stay valid. */
export function correctSpans(trace: Trace): Trace {
  let corrected = trace;
  for (const { appliesTo, correct } of SPAN_CORRECTIONS) {
    if (!trace.spans.some(appliesTo)) continue;
    corrected = { ...trace, spans: [...corrected.spans] };
    correct(corrected.spans, trace.parents);
  }
  return corrected;
}

export function correctCalls(mergedCalls: Call[], trace: Trace): Call[] {
  const { spans } = trace;
  let calls = mergedCalls;
  if (spans.some(isInferredRequest)) calls = dropStampedSpans(calls, spans);
  if (spans.some(isSummedStep)) calls = countLoopRequests(calls, trace);
  if (spans.some(hasAgentTotal)) calls = noteMissingCalls(calls, trace);
  return spans.some((span) => span.call?.iterations) ? calls.flatMap((call) => addIterations(call, spans)) : calls;
}
