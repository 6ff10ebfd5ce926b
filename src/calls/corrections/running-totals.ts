import { withNote } from '../../dialects/notes.js';
import type { NormalizedCall, NormalizedSpan } from '../types.js';
import { BUCKETS, getObservedInput, getOutputTokens, type Usage } from '../usage.js';

export const isRunningTotalStep = (span: NormalizedSpan): boolean =>
  span.loopStep === 'running' && span.role === 'tool';

function subtractUsage(total: Usage, previousTotal: Usage): Usage | undefined {
  const usage = { ...total };
  for (const bucket of BUCKETS) usage[bucket] -= previousTotal[bucket];
  return BUCKETS.every((bucket) => usage[bucket] >= 0) && getOutputTokens(usage) > 0 ? usage : undefined;
}

/** Replaces the running totals among `siblings`, which are indexes in start order, with each request's own usage. */
function subtractInLoop(spans: NormalizedSpan[], siblings: number[], isFrameworkLoop: boolean): void {
  let previous: { call: NormalizedCall; total: Usage; usage: Usage } | undefined;
  let followsTool = false;
  for (const index of siblings) {
    const span = spans[index] as NormalizedSpan;
    const { call } = span;
    followsTool ||= isRunningTotalStep(span);
    if (call?.level !== 'request' || !call.usage) continue;
    const isNextRound =
      followsTool && previous?.call.requestModel === call.requestModel && previous?.call.scope === call.scope;
    let usage = previous && isNextRound ? subtractUsage(call.usage, previous.total) : undefined;
    // An application that runs the loop itself gets no totals. In a real total, each round's prompt has grown.
    if (usage && previous && !isFrameworkLoop && getObservedInput(usage) < getObservedInput(previous.usage))
      usage = undefined;
    if (usage) {
      const notes = isFrameworkLoop ? call.notes : withNote(call.notes, 'running-total-subtracted');
      spans[index] = { ...span, call: { ...call, usage, notes } };
    }
    previous = { call, total: call.usage, usage: usage ?? call.usage };
    followsTool = false;
  }
}

/** Gives each request of a tool loop its own usage, where the emitter reports the total of the loop so far. */
export function subtractRunningTotals(spans: NormalizedSpan[], parents: number[]): void {
  const getSiblingKey = (index: number) => {
    const { parentSpanId, principal, service } = spans[index] as NormalizedSpan;
    return `${parentSpanId}\n${principal}\n${service}`;
  };
  for (const siblings of Map.groupBy(spans.keys(), getSiblingKey).values()) {
    const parent = spans[parents[siblings[0]] as number];
    const isFrameworkLoop =
      parent?.loopStep === 'running' && parent.role !== 'tool' && parent.principal === spans[siblings[0]]?.principal;
    subtractInLoop(spans, siblings, isFrameworkLoop);
  }
}
