import type { Call, Trace } from '../../calls/types.js';
import { getObservedInput } from '../../calls/usage.js';
import type { Provenance } from '../types.js';
import { ContributionTracker, type TokenShare } from './contribution-tracker.js';
import { buildContentTimeline } from './timeline.js';
import { TraceTree } from './trace-tree.js';

type InheritedTokens = Provenance['inherited'][number];

const hasMessages = ({ content, usage }: Call) =>
  usage !== undefined && (content?.input ?? content?.system) !== undefined;

/** Returns the origin of each call's input text, or undefined for a call with no recorded messages or usage. */
export function traceProvenance(trace: Trace, calls: Call[]): (Provenance | undefined)[] {
  const provenances: (Provenance | undefined)[] = new Array(calls.length).fill(undefined);
  if (!calls.some(hasMessages)) return provenances;

  const tree = new TraceTree(trace);
  const tracker = new ContributionTracker(tree);
  for (const { span, direction, parts, call: index } of buildContentTimeline(trace, calls, tree)) {
    if (direction === 'out') {
      tracker.recordOutput(span, parts);
      continue;
    }
    const shares = tracker.recordInput(span, parts, index !== undefined || tree.getSpan(span).role === 'model');
    const call = index === undefined ? undefined : calls[index];
    if (index !== undefined && call?.usage && hasMessages(call)) {
      provenances[index] = scaleToObserved(sumShares(call, shares, tree), getObservedInput(call.usage));
    }
  }
  return provenances;
}

function sumShares(call: Call, shares: TokenShare[], tree: TraceTree): Provenance {
  const emitter = call.span.principal;
  const toolDefinitionTokens = call.content?.tools?.reduce((sum, tool) => sum + tool.tokens, 0) ?? 0;
  const total: Provenance = {
    shown: toolDefinitionTokens,
    own: toolDefinitionTokens,
    ownRepeats: 0,
    unsourcedRepeats: 0,
    inherited: [],
  };
  const bySpan = new Map<number, InheritedTokens>();
  for (const { span, tokens, repeats, unsourced } of shares) {
    total.shown += tokens + repeats;
    if (tree.getPrincipal(span) === emitter) {
      total.own += tokens;
      total.ownRepeats += repeats;
      if (unsourced) total.unsourcedRepeats += repeats;
      continue;
    }
    const existing = bySpan.get(span);
    if (existing === undefined) bySpan.set(span, { spanIndex: span, tokens, repeats });
    else {
      existing.tokens += tokens;
      existing.repeats += repeats;
    }
  }
  total.inherited = mergeIntoCopyingSpans(bySpan, tree).sort((a, b) => a.spanIndex - b.spanIndex);
  return total;
}

/** A span that inserted copies is evaluated on everything it collected, so its callees' tokens are added to its own. */
function mergeIntoCopyingSpans(bySpan: Map<number, InheritedTokens>, tree: TraceTree): InheritedTokens[] {
  const entries = [...bySpan.values()];
  if (!entries.some(({ repeats }) => repeats > 0)) return entries;
  return entries.filter(({ spanIndex, tokens, repeats }) => {
    const callers = repeats > 0 ? [] : tree.getCallers(spanIndex);
    const copyingEntry = callers.map((caller) => bySpan.get(caller)).find((entry) => entry?.repeats);
    if (copyingEntry) copyingEntry.tokens += tokens;
    return !copyingEntry;
  });
}

/**
 * Tokenizers differ between providers. Counts above `observed` are scaled down to it; lower counts are not scaled up.
 */
function scaleToObserved(counted: Provenance, observed: number): Provenance {
  if (counted.shown <= observed) return counted;
  const scaleTokens = (tokens: number) => Math.floor((tokens / counted.shown) * observed);
  const inherited = counted.inherited
    .map(({ spanIndex, tokens, repeats }) => ({
      spanIndex,
      tokens: scaleTokens(tokens),
      repeats: scaleTokens(repeats),
    }))
    .filter(({ tokens, repeats }) => tokens + repeats > 0);
  const ownRepeats = scaleTokens(counted.ownRepeats);
  const own = inherited.reduce(
    (remainingTokens, { tokens, repeats }) => remainingTokens - tokens - repeats,
    observed - ownRepeats,
  );
  return { shown: observed, own, ownRepeats, unsourcedRepeats: scaleTokens(counted.unsourcedRepeats), inherited };
}
