import { withNote } from '../../dialects/notes.js';
import type { Call, Trace } from '../types.js';

export const isSummedStep = (span: Trace['spans'][number]): boolean => span.loopStep === 'summed';

/** Marks each call that is the sum of a loop's steps, so that it is not priced as one long prompt. */
export function countLoopRequests(calls: Call[], { spans, parents }: Trace): Call[] {
  const stepCounts = new Map<number, number>();
  for (const [index, span] of spans.entries()) {
    const parent = parents[index] as number;
    if (isSummedStep(span) && spans[parent]?.principal === span.principal)
      stepCounts.set(parent, (stepCounts.get(parent) ?? 0) + 1);
  }
  return calls.map((call) => {
    const requestCount = stepCounts.get(call.spanIndexes[0] as number) ?? 0;
    return requestCount > 1 && call.usage ? { ...call, requestCount, notes: withNote(call.notes, 'loop-total') } : call;
  });
}
