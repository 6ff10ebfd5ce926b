/// <reference lib="es2024.string" />
import { LRUCache } from 'lru-cache';
import { createKeyedHash, type KeyedHash } from './keyed-hash.js';
import { countRepeatedTokens } from './repeats/count.js';
import { createMarker } from './segment-marks.js';
import type { CountTokens } from './token-counter.js';
import type { PartDigest, TextPart } from './types.js';
import { getTotalTokens, splitWords, type Words } from './words.js';

export interface Part {
  text: TextPart;
  digest: PartDigest;
}

type TextMetrics = Pick<PartDigest, 'tokens' | 'repeats' | 'marks'>;

const MAX_PART_CACHE_SIZE = 6_000_000;
const MAX_METRICS_CACHE_SIZE = 4_000_000;
/** Roughly what a cached entry takes besides its text. */
const ENTRY_SIZE = 400;
/** A shorter text is matched only by its hash. */
const MIN_MARKED_TOKENS = 12;

/** Digests each distinct part once, for as long as it stays in a bounded cache. */
export class PartCache {
  readonly #hash: KeyedHash;
  readonly #mark: (words: Words) => string;
  readonly #countTokens: CountTokens;
  readonly #parts = new LRUCache<string, Part>({
    maxSize: MAX_PART_CACHE_SIZE,
    sizeCalculation: ({ text }) => text.text.length + ENTRY_SIZE,
  });
  readonly #measures = new LRUCache<string, TextMetrics>({
    maxSize: MAX_METRICS_CACHE_SIZE,
    sizeCalculation: ({ marks }) => (marks?.length ?? 0) + ENTRY_SIZE / 4,
  });
  #unscanned: Part[] = [];

  constructor(key: Uint8Array, countTokens: CountTokens) {
    this.#hash = createKeyedHash(key);
    this.#mark = createMarker(key);
    this.#countTokens = countTokens;
  }

  get(rawPart: TextPart): Part {
    // A lone surrogate, which truncation can leave, hashes like U+FFFD. Normalize it so that equal hashes mean equal
    // digests.
    const text = rawPart.text.isWellFormed() ? rawPart : { ...rawPart, text: rawPart.text.toWellFormed() };
    const { role, kind, toolName = '', toolCallId = '' } = text;
    const hash = this.#hash(text.text);
    const identity = `${hash}${role} ${kind} ${toolName.length} ${toolName}${toolCallId}`;
    const cached = this.#parts.get(identity);
    if (cached !== undefined) return cached;

    const { tokens, repeats, marks } = this.#measure(text.text, hash);
    const digest: PartDigest = { id: this.#hash(identity), hash, role, kind, tokens };
    if (toolCallId !== '') digest.toolCall = this.#hash(toolCallId);
    // Tool definitions are always the emitter's own, so nothing is ever matched against them.
    if (kind !== 'tool_definition') {
      if (repeats) digest.repeats = repeats;
      if (marks) digest.marks = marks;
    }
    const part = { text, digest };
    this.#parts.set(identity, part);
    this.#unscanned.push(part);
    return part;
  }

  /** The parts that have been digested since the last call. */
  takeUnscanned(): Part[] {
    const parts = this.#unscanned;
    this.#unscanned = [];
    return parts;
  }

  #measure(text: string, hash: string): TextMetrics {
    let metrics = this.#measures.get(hash);
    if (metrics === undefined) {
      const words = splitWords(text, this.#countTokens);
      const tokens = getTotalTokens(words);
      const needsMarks = tokens >= MIN_MARKED_TOKENS && words.hashes.length > 0;
      metrics = { tokens, repeats: countRepeatedTokens(words), marks: needsMarks ? this.#mark(words) : undefined };
      this.#measures.set(hash, metrics);
    }
    return metrics;
  }
}
