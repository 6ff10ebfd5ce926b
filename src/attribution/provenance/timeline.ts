import type { Call, Trace } from '../../calls/types.js';
import type { ContentDigest, PartDigest } from '../../content/types.js';
import { EVIDENCE_SKEW_US, SpanClock } from '../span-clock.js';
import type { TraceTree } from './trace-tree.js';

/** A span's input at its start, or its output at its end. */
export interface ContentEvent {
  span: number;
  direction: 'in' | 'out';
  parts: PartDigest[];
  /** The index of the call, if this is a call's input. */
  call: number | undefined;
  timeUs: number;
  rank: number;
}

/** Returns all inputs and outputs of a trace in time order. */
export function buildContentTimeline(trace: Trace, calls: Call[], tree: TraceTree): ContentEvent[] {
  const contents = trace.spans.map((span) => span.content);
  const callIndexBySpan = new Map<number, number>();
  // Use a call's content once, on its primary span, however many spans describe it.
  for (const call of calls) for (const span of call.spanIndexes) contents[span] = undefined;
  calls.forEach((call, index) => {
    const span = call.spanIndexes[0] as number;
    contents[span] = call.content;
    callIndexBySpan.set(span, index);
  });

  const events: ContentEvent[] = [];
  const clock = new SpanClock(trace);
  const firstReadUs = findFirstReadTimes(calls, clock);
  const starts = new Float64Array(contents.length);
  const ends = new Float64Array(contents.length);
  for (const span of tree.preorder) {
    const timedSpan = tree.getSpan(span);
    const [startUs, endUs] = [clock.getStartUs(timedSpan), clock.getEndUs(timedSpan)];
    const parent = tree.getParent(span);
    const start = Math.max(startUs, starts[parent] ?? 0);
    const content = contents[span];
    const outputParts = content && (content.documents ?? content.result ?? content.output);
    const readUs = content?.result?.[0] && firstReadUs.get(content.result[0].id);
    let end = Math.max(start, endUs);
    for (const bound of [ends[parent], readUs]) {
      if (bound !== undefined && bound < end && end - bound <= EVIDENCE_SKEW_US && bound >= startUs) end = bound;
    }
    starts[span] = Math.min(start, end);
    ends[span] = end;

    // At equal timestamps, ends precede starts, children end before parents, and parents start before children.
    const position = tree.getPosition(span);
    const inputParts = content && getInputParts(content);
    if (inputParts) {
      const rank = start < end ? position : position - 2 * contents.length;
      // A model call reads its input late, so that a supplier whose clock is ahead still precedes it.
      const isRequest = timedSpan.role === 'model' && callIndexBySpan.has(span);
      const delayUs = isRequest ? clock.getEvidenceCutoffUs(timedSpan) - startUs : 0;
      events.push({
        span,
        direction: 'in',
        parts: inputParts,
        call: callIndexBySpan.get(span),
        timeUs: start < end ? Math.min(start + delayUs, end - 1) : end,
        rank,
      });
    }
    if (outputParts)
      events.push({ span, direction: 'out', parts: outputParts, call: undefined, timeUs: end, rank: -1 - position });
  }
  return events.sort((a, b) => a.timeUs - b.timeUs || a.rank - b.rank);
}

function getInputParts({ system, input, arguments: args }: ContentDigest): PartDigest[] | undefined {
  const messages = input ?? args;
  return system && messages ? system.concat(messages) : (system ?? messages);
}

/** Returns, by part id, the start of the first call whose input has each tool result. The tool had ended by then. */
function findFirstReadTimes(calls: Call[], clock: SpanClock): Map<string, number> {
  const firstUs = new Map<string, number>();
  for (const { content, span } of calls) {
    for (const part of content?.input ?? []) {
      if (part.kind !== 'tool_result' || part.toolCall === undefined) continue;
      const startUs = clock.getStartUs(span);
      if (startUs < (firstUs.get(part.id) ?? Number.POSITIVE_INFINITY)) firstUs.set(part.id, startUs);
    }
  }
  return firstUs;
}
