import type { KeyedHash } from '../keyed-hash.js';
import type { SpanText, TextPart } from '../types.js';
import { unescapeJson } from './escapes.js';
import type { PromptEcho } from './types.js';
import { hashWordRange, readWordHashes, type WordHashes } from './word-hashes.js';

const SHINGLE_WORDS = 8;
/** Shorter echoes occur whenever an agent explains its rules, and are not stored. */
const MIN_ECHO_WORDS = 12;

const hashPartWords = (parts: TextPart[]) => readWordHashes(unescapeJson(parts.map((part) => part.text).join('\n')));

/** The hash of the eight words that start at each word. */
function hashShingles({ hashes }: WordHashes): number[] {
  const shingles: number[] = [];
  for (let end = SHINGLE_WORDS; end <= hashes.length; end++)
    shingles.push(hashWordRange(hashes, end - SHINGLE_WORDS, end));
  return shingles;
}

/** How many words the shingles at these ascending positions cover, and their longest unbroken passage. */
function calculateCoverage(positions: number[]): { words: number; start: number; end: number } {
  let words = 0;
  let passage = { start: 0, end: 0 };
  let longest = passage;
  for (const start of positions) {
    const end = start + SHINGLE_WORDS;
    words += end - Math.max(start, passage.end);
    passage = { start: start < passage.end ? passage.start : start, end };
    if (passage.end - passage.start > longest.end - longest.start) longest = passage;
  }
  return { words, ...longest };
}

const promptShingles = new WeakMap<TextPart, Set<number>>();

function getPromptShingles(part: TextPart): Set<number> {
  return promptShingles.getOrInsertComputed(part, () => new Set(hashShingles(hashPartWords([part]))));
}

/** Counts the output's words that lie in eight-word runs of the system prompt. */
export function findPromptEcho({ system, output }: SpanText, hash: KeyedHash): PromptEcho | undefined {
  if (!system || !output) return undefined;
  let shingleSets = system.map(getPromptShingles);
  // Merge the sets when there are many, so that the cost does not grow with prompts times words.
  if (shingleSets.length > 8) shingleSets = [new Set(shingleSets.flatMap((shingles) => [...shingles]))];
  const outputWords = hashPartWords(output);
  const positions: number[] = [];
  hashShingles(outputWords).forEach((shingle, position) => {
    if (shingleSets.some((shingles) => shingles.has(shingle))) positions.push(position);
  });
  const { words, start, end } = calculateCoverage(positions);
  if (words < MIN_ECHO_WORDS) return undefined;
  // Where there are no spaces, a word is about two characters.
  const wordCount = Math.round(words * (1 - outputWords.unspaced / outputWords.hashes.length / 2));
  return { words: wordCount, passage: hash(`passage ${hashWordRange(outputWords.hashes, start, end)}`) };
}
