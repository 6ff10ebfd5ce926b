import type { PartDigest } from '../../content/types.js';
import { type SourceSegment, type SourceText, SourceTextIndex, type SpanContribution } from './source-texts.js';
import type { TraceTree } from './trace-tree.js';

/** Tokens of an input, with the span that contributed them. */
export type TokenShare = Pick<SpanContribution, 'span' | 'tokens' | 'repeats' | 'unsourced'>;

/** The total occurrences of one source text in one input or output. */
interface SourceUsage {
  tokens: number;
  /** The number of `tokens` in full copies after the first. */
  repeats: number;
  /** The ids of the tool calls whose results contain it; undefined if it is in no tool result. */
  toolCalls: string[] | undefined;
  /** At least one part that contains it has no tool call id. */
  hasUnlinkedPart: boolean;
}

/** The search stops after skipping this many contributions that cannot reach the span. */
const MAX_SKIPPED_CONTRIBUTIONS = 64;

/**
 * Processes a trace's text in time order. Each span's text is matched to earlier contributions, and the remainder is
 * its own contribution.
 */
export class ContributionTracker {
  readonly #tree: TraceTree;
  readonly #sourceTexts = new SourceTextIndex();
  /** The input of each span other than a model call. The span can forward that text without being its source. */
  readonly #inputUsageBySpan = new Map<number, Map<SourceText, SourceUsage>>();
  /** The spans that have a descendant with a contribution. */
  readonly #contributorAncestors = new Set<number>();

  constructor(tree: TraceTree) {
    this.#tree = tree;
  }

  /** Records a span's input and returns the contributing span of each token. */
  recordInput(span: number, parts: PartDigest[], isCall: boolean): TokenShare[] {
    const usageBySource = groupBySource(parts, (part) => this.#sourceTexts.splitInputPart(part));
    if (!isCall) this.#inputUsageBySpan.set(span, usageBySource);
    const shares: TokenShare[] = [];
    for (const [sourceText, sourceUsage] of usageBySource) this.#assignShares(span, sourceText, sourceUsage, shares);
    return shares;
  }

  /** Records a span's output. Text from its own input or its descendants counts as forwarded, not contributed. */
  recordOutput(span: number, parts: PartDigest[]): void {
    const inputUsage = this.#inputUsageBySpan.get(span);
    const isAvailable = (sourceText: SourceText) =>
      inputUsage?.has(sourceText) || this.#countDescendantTokens(span, sourceText, 1) > 0;
    const canForward = inputUsage !== undefined || this.#contributorAncestors.has(span);
    for (const [sourceText, sourceUsage] of groupBySource(parts, (part) =>
      this.#sourceTexts.splitOutputPart(part, canForward ? isAvailable : undefined),
    )) {
      const inputTokens = Math.min(sourceUsage.tokens, inputUsage?.get(sourceText)?.tokens ?? 0);
      const descendantTokens = this.#countDescendantTokens(span, sourceText, sourceUsage.tokens);
      const contribution = createRemainderContribution(
        span,
        false,
        sourceText,
        sourceUsage,
        Math.max(inputTokens, descendantTokens),
      );
      // A tool that echoes its arguments adds them to the conversation again, but not as repeats.
      if (descendantTokens === 0 && this.#tree.getSpan(span).role === 'tool') contribution.tokens += inputTokens;
      if (contribution.tokens + contribution.repeats === 0) continue;
      const previous = sourceText.contributions.at(-1);
      if (previous && !previous.fromInput && inputTokens + descendantTokens === 0) {
        contribution.loopSpan = this.#tree
          .getCallers(span)
          .find((caller) => this.#tree.getCallers(previous.span).includes(caller));
      }
      this.#addContribution(sourceText, contribution, sourceUsage);
    }
  }

  #assignShares(span: number, sourceText: SourceText, sourceUsage: SourceUsage, shares: TokenShare[]): void {
    const principal = this.#tree.getPrincipal(span);
    const firstShareIndex = shares.length;
    let remainingTokens = sourceUsage.tokens;
    let skippedCount = 0;
    const linked = sourceUsage.toolCalls !== undefined && sourceText.contributions.length > 1;
    for (const contribution of linked ? orderToolResultsFirst(sourceText, sourceUsage) : sourceText.contributions) {
      if (contribution.fromInput && !this.#canReach(contribution, sourceText, span)) {
        if (++skippedCount > MAX_SKIPPED_CONTRIBUTIONS) break;
        continue;
      }
      const tokens = Math.min(remainingTokens, contribution.tokens);
      const repeats = Math.min(remainingTokens - tokens, contribution.repeats);
      // Results that the emitter requested again are not repeats. Results collected by another principal's loop are.
      const { loopSpan } = contribution;
      const isCollectedByLoop =
        loopSpan !== undefined && remainingTokens < sourceUsage.tokens && sourceUsage.toolCalls === undefined;
      if (
        isCollectedByLoop &&
        this.#tree.getPrincipal(loopSpan) !== principal &&
        this.#tree.getPrincipal(contribution.span) !== principal
      ) {
        shares.push({ span: loopSpan, tokens: 0, repeats: tokens + repeats, unsourced: false });
      } else shares.push({ span: contribution.span, tokens, repeats, unsourced: contribution.unsourced });
      remainingTokens -= tokens + repeats;
      if (remainingTokens === 0) break;
    }
    if (remainingTokens > 0) {
      const contribution = createRemainderContribution(
        span,
        true,
        sourceText,
        sourceUsage,
        sourceUsage.tokens - remainingTokens,
      );
      const previousSpans = shares.slice(firstShareIndex).map((share) => share.span);
      contribution.unsourced = this.#mayHaveArrivedRepeated(span, sourceText, sourceUsage, previousSpans);
      this.#addContribution(sourceText, contribution, sourceUsage);
      shares.push({ ...contribution });
    }

    // Assign the first copy to the copying span too. Otherwise one extra copy would be its entire contribution and
    // exceed the span ratio.
    const [source, copyingShare] = [shares[firstShareIndex], shares[firstShareIndex + 1]];
    if (
      source?.repeats === 0 &&
      copyingShare?.tokens === 0 &&
      this.#tree.getPrincipal(copyingShare.span) !== principal
    ) {
      source.span = copyingShare.span;
    }
  }

  /**
   * Whether the text may have reached the span's principal with its copies, in a request that no span records. A
   * principal is shown to have made copies only if it is seen to have received fewer.
   */
  #mayHaveArrivedRepeated(span: number, sourceText: SourceText, usage: SourceUsage, previousSpans: number[]): boolean {
    const tree = this.#tree;
    const principal = tree.getPrincipal(span);
    const entry = tree.getEntry(span);
    const isForeign = (other: number) => tree.getPrincipal(other) !== principal;
    const isFromUpstream =
      usage.toolCalls === undefined &&
      tree.getParent(entry) >= 0 &&
      previousSpans.length > 0 &&
      previousSpans.every(isForeign);
    if (!sourceText.unsourced && !isFromUpstream) return false;

    const callers = tree.getCallers(span);
    // A calling tool's arguments record a hand-off. A calling agent's input only records what that agent received.
    const recordsHandOff = (caller: number) =>
      (!isForeign(caller) || tree.getSpan(caller).role === 'tool') &&
      this.#inputUsageBySpan.get(caller)?.has(sourceText);
    const showsArrival = (previous: number) => {
      if (!isForeign(previous)) {
        return (
          tree.contains(previous, span) ||
          callers.some((caller) => !isForeign(caller) && tree.contains(caller, previous))
        );
      }
      const isCallerOutput = callers.includes(previous) && !this.#inputUsageBySpan.get(previous)?.has(sourceText);
      return isCallerOutput || tree.contains(entry, previous);
    };
    return !callers.some(recordsHandOff) && !previousSpans.some(showsArrival);
  }

  /**
   * Text in a principal's input can reach the spans below that principal. System prompts are excluded, since two agents
   * can share one.
   */
  #canReach(contribution: SpanContribution, sourceText: SourceText, span: number): boolean {
    const sourcePrincipal = this.#tree.getPrincipal(contribution.span);
    if (sourcePrincipal === this.#tree.getPrincipal(span) || this.#tree.contains(contribution.span, span)) return true;
    return sourceText.inputRole !== 'system' && this.#tree.isUnderPrincipal(span, sourcePrincipal);
  }

  /** Counts the tokens of a source text that the span's descendants contributed, up to `maxTokens`. */
  #countDescendantTokens(span: number, { contributions }: SourceText, maxTokens: number): number {
    if (!this.#contributorAncestors.has(span)) return 0;
    let tokens = 0;
    for (
      let index = contributions.length - 1, skippedCount = 0;
      index >= 0 && tokens < maxTokens && skippedCount < MAX_SKIPPED_CONTRIBUTIONS;
      index--
    ) {
      const contribution = contributions[index] as SpanContribution;
      if (contribution.span !== span && this.#tree.contains(span, contribution.span))
        tokens += contribution.tokens + contribution.repeats;
      else skippedCount++;
    }
    return Math.min(tokens, maxTokens);
  }

  #addContribution(sourceText: SourceText, contribution: SpanContribution, { toolCalls }: SourceUsage): void {
    sourceText.contributions.push(contribution);
    for (const toolCall of toolCalls ? new Set(toolCalls) : []) {
      sourceText.byToolCall ??= new Map();
      sourceText.byToolCall.getOrInsert(toolCall, []).push(contribution);
    }
    for (
      let index = this.#tree.getParent(contribution.span);
      index >= 0 && !this.#contributorAncestors.has(index);
      index = this.#tree.getParent(index)
    ) {
      this.#contributorAncestors.add(index);
    }
  }
}

function groupBySource(
  parts: PartDigest[],
  split: (part: PartDigest) => SourceSegment[],
): Map<SourceText, SourceUsage> {
  const usageBySource = new Map<SourceText, SourceUsage>();
  for (const part of parts) {
    for (const { sourceText, tokens, repeats, isFullCopy } of split(part)) {
      let sourceUsage = usageBySource.get(sourceText);
      if (sourceUsage === undefined) {
        sourceUsage = { tokens, repeats, toolCalls: undefined, hasUnlinkedPart: false };
        usageBySource.set(sourceText, sourceUsage);
      } else {
        sourceUsage.tokens += tokens;
        sourceUsage.repeats += isFullCopy ? tokens : repeats;
      }
      sourceUsage.hasUnlinkedPart ||= part.kind !== 'tool_result' || part.toolCall === undefined;
      if (part.kind !== 'tool_result') continue;
      sourceUsage.toolCalls ??= [];
      if (part.toolCall !== undefined) sourceUsage.toolCalls.push(part.toolCall);
    }
  }
  return usageBySource;
}

/** Returns the span's own contribution: its usage of the source text minus the `contributedTokens` from other spans. */
function createRemainderContribution(
  span: number,
  fromInput: boolean,
  sourceText: SourceText,
  sourceUsage: SourceUsage,
  contributedTokens: number,
): SpanContribution {
  const remainingTokens = sourceUsage.tokens - contributedTokens;
  // Chunks of one long text in separate messages count as copies only beyond the length of that text.
  const tokensBeyondFirstCopy = sourceUsage.tokens - (sourceText.tokens - sourceText.repeats);
  const hasInternalRepeats = sourceUsage.tokens <= sourceText.tokens && sourceText.repeats > 0;
  const repeats = Math.max(
    0,
    Math.min(remainingTokens, sourceUsage.repeats, hasInternalRepeats ? remainingTokens : tokensBeyondFirstCopy),
  );
  return { span, fromInput, tokens: remainingTokens - repeats, repeats, unsourced: false, loopSpan: undefined };
}

/** Yields a source text's contributions in time order, starting with the results of `toolCalls`. */
function* orderToolResultsFirst(
  { contributions, byToolCall }: SourceText,
  { toolCalls, hasUnlinkedPart }: SourceUsage,
): Iterable<SpanContribution> {
  const toolResults = new Set<SpanContribution>();
  let allCallsMatched = !hasUnlinkedPart;
  for (const toolCall of new Set(toolCalls)) {
    allCallsMatched &&= byToolCall?.get(toolCall)?.[0]?.fromInput === false;
    for (const contribution of byToolCall?.get(toolCall) ?? []) {
      if (toolResults.has(contribution)) continue;
      toolResults.add(contribution);
      yield contribution;
    }
  }
  // If every call has a recorded result, further occurrences are copies, even if other calls returned the same text.
  if (!allCallsMatched)
    for (const contribution of contributions) if (!toolResults.has(contribution)) yield contribution;
}
