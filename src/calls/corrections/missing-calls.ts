import { listParentsFirst } from '../../common/span-tree.js';
import { withNote } from '../../dialects/notes.js';
import type { Call, NormalizedSpan, Trace } from '../types.js';
import { getOutputTokens, sumUsageTokens } from '../usage.js';

/** How many times the tokens of its descendants an agent's total must exceed. */
const MIN_TOTAL_RATIO = 1.5;

/** A running total includes earlier traces, so it says nothing about this one. */
export const hasAgentTotal = ({ call }: NormalizedSpan): boolean =>
  call?.level === 'aggregate' && call.usage !== undefined && !call.notes?.includes('running-total');

interface Subtree {
  tokens: number;
  output: number;
  /** A call of the same principal as the subtree's root. */
  call: Call | undefined;
}

/** Adds a note to one call below each agent span that is not billed and whose total is far above its descendants'. */
export function noteMissingCalls(calls: Call[], { spans, parents }: Trace): Call[] {
  const callsBySpan = new Map(calls.flatMap((call) => call.spanIndexes.map((index) => [index, call])));
  const subtrees = spans.map((): Subtree => ({ tokens: 0, output: 0, call: undefined }));
  const noted = new Set<Call | undefined>();
  for (const index of [...listParentsFirst(parents)].reverse()) {
    const span = spans[index] as NormalizedSpan;
    const subtree = subtrees[index] as Subtree;
    const usage = span.call?.usage;
    const [tokens, output] = [sumUsageTokens(usage), usage ? getOutputTokens(usage) : 0];
    // Output must be missing too: emitters differ on whether input includes cache.
    const isFarAbove = tokens > MIN_TOTAL_RATIO * subtree.tokens && output > subtree.output;
    if (hasAgentTotal(span) && !callsBySpan.has(index) && isFarAbove) noted.add(subtree.call);

    const parent = subtrees[parents[index] as number];
    if (!parent) continue;
    parent.tokens += Math.max(tokens, subtree.tokens);
    parent.output += Math.max(output, subtree.output);
    const call = callsBySpan.get(index) ?? subtree.call;
    if (call?.span.principal === spans[parents[index] as number]?.principal) parent.call = call;
  }
  return calls.map((call) => (noted.has(call) ? { ...call, notes: withNote(call.notes, 'calls-missing') } : call));
}

/** Returns the spans that look like model calls, if no span of the trace was read as one. */
export function findUnrecognizedSpans({ spans }: Trace): NormalizedSpan[] {
  return spans.some((span) => span.call) ? [] : spans.filter((span) => span.isModelLike);
}
