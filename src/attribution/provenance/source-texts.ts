import { decodeSegments, getWordSetMark, type Segment } from '../../content/segment-marks.js';
import type { PartDigest } from '../../content/types.js';

/** The tokens of one source text that a span added to the trace. */
export interface SpanContribution {
  span: number;
  /**
   * The tokens were in the span's input, so only its own principal and its descendants can have received them from it.
   */
  fromInput: boolean;
  tokens: number;
  repeats: number;
  /** The origin of the repeats is unknown: the text may have contained them when it reached this span's principal. */
  unsourced: boolean;
  /** The caller of this span, if it had already run another span that returned the same text. */
  loopSpan: number | undefined;
}

/** A text at its first occurrence in the trace, with every contribution of it since. */
export interface SourceText {
  tokens: number;
  /** The number of `tokens` that repeat other tokens of the same text. */
  repeats: number;
  /** The role of the input message where it first occurred; undefined if a span produced it. */
  inputRole: PartDigest['role'] | undefined;
  /**
   * It is a user or system prompt that no span produced, other than the timestamps and separators between copies of a
   * known text.
   */
  unsourced: boolean;
  chunks: Map<number, Segment> | undefined;
  contributions: SpanContribution[];
  byToolCall: Map<string, SpanContribution[]> | undefined;
}

/** The tokens of one part that come from one source text. */
export interface SourceSegment {
  sourceText: SourceText;
  tokens: number;
  /** The number of `tokens` in full copies after the first. */
  repeats: number;
  /** The part equals or contains the source text, as opposed to overlapping it. */
  isFullCopy: boolean;
}

interface ChunkMatch {
  sourceText: SourceText;
  /** The part's tokens in the common chunks, each chunk capped at its size in the source text. */
  tokens: number;
  /** The number of `tokens` after the first copy of each chunk. */
  surplus: number;
  /** The source text's tokens in the common chunks. */
  covered: number;
}

/** A chunk common to many source texts is weak evidence, so only the most recent ones are candidates. */
const MAX_CANDIDATES = 8;
/** A shorter match counts only if it is half of the part or a third of the source text. */
const MIN_MATCH_TOKENS = 48;
/** Allowance for a text's first and last chunk, which merge with the surrounding text and never match. */
const EDGE_TOKENS = 48;
const MIN_WHOLE_TOKENS = 32;
const PART_COVERAGE_RATIO = 0.75;
const FULL_COVERAGE_RATIO = 0.9;

/** Indexes the distinct texts of a trace, and splits each part into the source texts that it contains. */
export class SourceTextIndex {
  readonly #byHash = new Map<string, SourceSegment[]>();
  readonly #byWords = new Map<string, SourceText>();
  readonly #byChunk = new Map<number, SourceText[]>();
  /** Most parts match by hash, so chunks are indexed only when a part needs a search. */
  #unindexed: [SourceText, marks: string][] = [];

  /** An input part can match any source text. */
  splitInputPart(part: PartDigest): SourceSegment[] {
    return this.#byHash.get(part.hash) ?? this.#splitPart(part, part.role, () => true);
  }

  /**
   * An output part matches only source texts available to the span, because two tools' results can overlap by chance.
   */
  splitOutputPart(part: PartDigest, isAvailable: ((sourceText: SourceText) => boolean) | undefined): SourceSegment[] {
    const cachedSegments = this.#byHash.get(part.hash);
    const isSingleSource =
      cachedSegments?.length === 1 && cachedSegments[0]?.tokens === cachedSegments[0]?.sourceText.tokens;
    if (
      cachedSegments &&
      (isSingleSource || (isAvailable && cachedSegments.some(({ sourceText }) => isAvailable(sourceText))))
    )
      return cachedSegments;
    return this.#splitPart(part, undefined, isAvailable);
  }

  #splitPart(
    part: PartDigest,
    inputRole: SourceText['inputRole'],
    isCandidate: ((sourceText: SourceText) => boolean) | undefined,
  ) {
    const { marks, tokens } = part;
    const segments: SourceSegment[] = [];
    let repeats = part.repeats ?? 0;
    let chunks: Map<number, Segment> | undefined;
    const sameWordsSource = marks === undefined ? undefined : this.#byWords.get(getWordSetMark(marks));
    if (sameWordsSource !== undefined) {
      const shared = Math.min(tokens, sameWordsSource.tokens);
      segments.push({
        sourceText: sameWordsSource,
        tokens: shared,
        repeats: Math.min(repeats, shared),
        isFullCopy: shared >= MIN_WHOLE_TOKENS,
      });
    } else if (marks !== undefined && isCandidate !== undefined) {
      chunks = decodeSegments(marks);
      const matches = this.#matchChunks(chunks, tokens, isCandidate);
      let unmatchedTokens = tokens - matches.reduce((sum, match) => sum + match.tokens, 0);
      for (const match of matches) {
        const segment = toSegment(match, tokens, unmatchedTokens, repeats);
        unmatchedTokens -= segment.tokens - match.tokens;
        repeats -= segment.repeats;
        segments.push(segment);
      }
    }

    const newTokens = tokens - segments.reduce((sum, segment) => sum + segment.tokens, 0);
    if (newTokens > 0) {
      repeats = Math.min(repeats, newTokens);
      if (chunks) scaleChunksTo(chunks, newTokens);
      const unsourced =
        (inputRole === 'user' || inputRole === 'system') && segments.every((segment) => segment.repeats === 0);
      const sourceText: SourceText = {
        tokens: newTokens,
        repeats,
        inputRole,
        unsourced,
        chunks,
        contributions: [],
        byToolCall: undefined,
      };
      if (marks !== undefined && segments.length === 0) this.#byWords.set(getWordSetMark(marks), sourceText);
      if (marks !== undefined && sameWordsSource === undefined) this.#unindexed.push([sourceText, marks]);
      segments.push({ sourceText, tokens: newTokens, repeats, isFullCopy: tokens >= MIN_WHOLE_TOKENS });
    }
    this.#byHash.set(part.hash, segments);
    return segments;
  }

  /** Assigns each chunk to one source text, largest match first. Unmatched chunks remain in `chunks`. */
  #matchChunks(
    chunks: Map<number, Segment>,
    partTokens: number,
    isCandidate: (sourceText: SourceText) => boolean,
  ): ChunkMatch[] {
    this.#indexPending();
    const shared = new Map<SourceText, number[]>();
    for (const mark of chunks.keys()) {
      for (const sourceText of this.#byChunk.get(mark) ?? []) shared.getOrInsert(sourceText, []).push(mark);
    }
    const candidates = [...shared]
      .filter(([sourceText]) => isCandidate(sourceText))
      .map(([sourceText, marks]) => ({ marks, ...measureMatch(sourceText, marks, chunks) }))
      .sort((a, b) => b.tokens - a.tokens || a.sourceText.tokens - b.sourceText.tokens);

    const matches: ChunkMatch[] = [];
    let remainingTokens = partTokens;
    for (const { sourceText, marks } of candidates) {
      const match = measureMatch(sourceText, marks, chunks);
      if (Math.min(match.tokens, match.covered) < Math.min(MIN_MATCH_TOKENS, partTokens / 2, sourceText.tokens / 3))
        continue;
      match.tokens = Math.min(match.tokens, remainingTokens);
      if (match.tokens === 0) continue;
      remainingTokens -= match.tokens;
      for (const mark of marks) chunks.delete(mark);
      matches.push(match);
    }
    return matches;
  }

  #indexPending(): void {
    for (const [sourceText, marks] of this.#unindexed) {
      sourceText.chunks ??= decodeSegments(marks);
      for (const mark of sourceText.chunks.keys()) {
        const sources = this.#byChunk.get(mark);
        if (sources === undefined) this.#byChunk.set(mark, [sourceText]);
        else if (sources.push(sourceText) > MAX_CANDIDATES) sources.shift();
      }
    }
    this.#unindexed = [];
  }
}

/**
 * Scales `chunks` down to `tokens` in total, since edge tokens in them were already credited to the matched source
 * texts.
 */
function scaleChunksTo(chunks: Map<number, Segment>, tokens: number): void {
  let total = 0;
  for (const chunk of chunks.values()) total += chunk.tokens;
  if (total > tokens) for (const chunk of chunks.values()) chunk.tokens *= tokens / total;
}

function measureMatch(sourceText: SourceText, marks: number[], chunks: Map<number, Segment>): ChunkMatch {
  const match = { sourceText, tokens: 0, surplus: 0, covered: 0 };
  for (const mark of marks) {
    const partChunk = chunks.get(mark);
    const sourceChunk = sourceText.chunks?.get(mark);
    if (partChunk === undefined || sourceChunk === undefined) continue;
    const tokensPerCopy = Math.min(partChunk.tokens / partChunk.copies, sourceChunk.tokens / sourceChunk.copies);
    match.tokens += Math.round(tokensPerCopy * partChunk.copies);
    match.surplus += Math.round(tokensPerCopy * (partChunk.copies - 1));
    match.covered += sourceChunk.tokens;
  }
  return match;
}

function toSegment(
  { sourceText, tokens, surplus, covered }: ChunkMatch,
  partTokens: number,
  unmatchedTokens: number,
  repeats: number,
): SourceSegment {
  const copies = Math.max(1, Math.round(tokens / covered));
  const edgeTokensPerCopy = Math.max(0, Math.min(EDGE_TOKENS, Math.floor(sourceText.tokens - covered)));
  const edgeTokens = Math.min(unmatchedTokens, edgeTokensPerCopy * copies);
  // Messages that no span produced often share a template, so they count as copies only if nearly identical.
  const isFullCopy =
    sourceText.inputRole === undefined
      ? tokens + edgeTokens >= PART_COVERAGE_RATIO * partTokens ||
        covered + edgeTokensPerCopy >= FULL_COVERAGE_RATIO * sourceText.tokens
      : tokens >= FULL_COVERAGE_RATIO * partTokens && covered >= FULL_COVERAGE_RATIO * sourceText.tokens;
  return {
    sourceText,
    tokens: tokens + edgeTokens,
    repeats: Math.min(repeats, tokens + edgeTokens, surplus + Math.round(edgeTokens * (1 - 1 / copies))),
    isFullCopy: isFullCopy && tokens + edgeTokens >= MIN_WHOLE_TOKENS,
  };
}
