import type { Trace } from '../calls/types.js';
import type { Anomalies } from './anomalies.js';
import { getSpanAt } from './finding.js';
import { type ContentLineage, getFingerprints } from './lineage.js';
import type { SpanGroup, SpanGroups } from './span-groups.js';

/**
 * A paraphrased echo shares no text with its origin. When scores are correlated, an event that introduced no new value
 * and was exposed to an earlier event is merged into it, with the link `inferred`.
 */
export function mergeInferredEchoes(
  trace: Trace,
  lineage: ContentLineage,
  groups: SpanGroups,
  scorerAnomalies: Anomalies[],
): void {
  const isExposed = createExposureCheck(trace, lineage);
  const mayBeEcho = ({ causal, basis }: SpanGroup) =>
    basis !== 'ancestor' && !lineage.origins.has(causal) && isExposed(causal);
  const precedes = (firstSpan: number, secondSpan: number) =>
    getSpanAt(trace, firstSpan).content !== undefined &&
    getSpanAt(trace, firstSpan).endUs <= getSpanAt(trace, secondSpan).startUs;

  let cause: SpanGroup | undefined;
  for (const group of groups.list()) {
    const { causal } = group;
    // Events under different prompts, and copies of different tools' results, were separated on stronger evidence.
    const mayBeParaphrase = group.basis === 'copy' && getSpanAt(trace, causal).role === 'model';
    const isDistinct = group.basis !== undefined && group.basis === cause?.basis && !mayBeParaphrase;
    if (cause && !isDistinct && mayBeEcho(group) && precedes(cause.causal, causal)) {
      const origin: number = cause.causal;
      groups.join(origin, causal, 'inferred');
      cause = groups.getOrCreate(origin);
    } else cause = group;
  }

  // The first event may itself echo a span that scored just below the threshold.
  const [first] = groups.list();
  if (!first || !mayBeEcho(first)) return;
  const { causal } = first;
  const raised = [...new Set(scorerAnomalies.flatMap((anomalies) => anomalies.raised))].sort((a, b) => a - b);
  const precedingSpans = raised.filter((span) => !groups.has(span) && precedes(span, causal));
  const likely = precedingSpans.filter((span) => scorerAnomalies.some((anomalies) => anomalies.likely.has(span)));
  const introducesValue = (span: number) => lineage.origins.has(span);
  // A single anomalous span with no other high score in its trace is its own cause, unless an earlier span both scores
  // high and introduces a value.
  const isAlone = first.spans.size === 1 && scorerAnomalies.every((anomalies) => anomalies.likely.size <= 1);
  const origin =
    likely.findLast(introducesValue) ?? (isAlone ? undefined : (precedingSpans.findLast(introducesValue) ?? likely[0]));
  if (origin !== undefined) groups.join(origin, causal, 'inferred');
}

/** A model call whose input is only a system prompt and original user text cannot echo another span. */
function createExposureCheck(trace: Trace, { carriers }: ContentLineage): (span: number) => boolean {
  return (span) => {
    const { content } = getSpanAt(trace, span);
    if (!content) return false;
    const isFromOtherSpan = (fingerprint: string) => carriers.get(fingerprint)?.[0] !== span;
    return (
      content.input?.some(
        (part) =>
          part.role === 'assistant' ||
          part.role === 'tool' ||
          (part.role === 'user' && getFingerprints(part).some(isFromOtherSpan)),
      ) ?? true
    );
  };
}
