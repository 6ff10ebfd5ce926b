// Merges the evidence in differing copies of one span, so that a second copy cannot retract what the first one showed.
import { type ContentDigest, SLOTS } from '../content/types.js';
import type { NormalizedContext, NormalizedSpan } from './types.js';

type Evidence = Pick<NormalizedSpan, 'startUs' | 'endUs' | 'context' | 'content'>;

function mergeContexts(contexts: NormalizedContext[]): NormalizedContext | undefined {
  if (contexts.length < 2) return contexts[0];
  const selectCount = (key: 'declaredTokens' | 'forwardedTokens' | 'sharedTokens', select: typeof Math.max) => {
    const counts = contexts.flatMap((context) => context[key] ?? []);
    return counts.length > 0 ? counts.reduce((a, b) => select(a, b)) : undefined;
  };
  // Each count takes the value that leaves the most responsibility with the span's own principal.
  return {
    declaredTokens: selectCount('declaredTokens', Math.max),
    forwardedTokens: selectCount('forwardedTokens', Math.max),
    sharedTokens: selectCount('sharedTokens', Math.min),
    template: contexts.find((context) => context.template !== undefined)?.template,
    manifest: contexts.find((context) => context.manifest !== undefined)?.manifest,
  };
}

const countContentTokens = (content: ContentDigest): number =>
  SLOTS.flatMap((slot) => content[slot] ?? []).reduce((sum, part) => sum + part.tokens, 0);

/** A model call keeps the times of its best copy. Any other span ends with its earliest finished copy. */
function selectTimes(rankedCopies: readonly NormalizedSpan[]): NormalizedSpan {
  const best = rankedCopies[0] as NormalizedSpan;
  const finishedCopies = best.role === 'model' ? [] : rankedCopies.filter((copy) => copy.endUs > copy.startUs);
  return finishedCopies.reduce((a, b) => (b.endUs < a.endUs ? b : a), finishedCopies[0] ?? best);
}

/** `rankedCopies` has the best copy first, which wins every tie. */
export function mergeCopyEvidence(rankedCopies: readonly NormalizedSpan[]): Evidence {
  const { startUs, endUs } = selectTimes(rankedCopies);
  const contents = rankedCopies.flatMap((copy) => copy.content ?? []);
  return {
    startUs,
    endUs,
    context: mergeContexts(rankedCopies.flatMap((copy) => copy.context ?? [])),
    content: contents.sort((a, b) => countContentTokens(b) - countContentTokens(a))[0],
  };
}
