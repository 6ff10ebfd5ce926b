import { countTokensBetween, mixHash, type Words } from '../words.js';
import { MIN_COPY_TOKENS, type RepeatedRange } from './repeated-range.js';
import { isLogEntry, isSeparator, type MaskedWords } from './separators.js';

const MAX_DEPTH = 64;
const MIN_DISTINCT_WORDS = 16;
const BLANK_LINE = /\n[ \t\r]*\n|\\n(?:\\+r)?\\+n/g;

interface Bracket {
  /** Whether its children are records. An object's values are fields, which distinct records may share. */
  isArray: boolean;
  from: number;
  /** Where its latest record ended. */
  lastTo: number;
  seen: Set<number> | undefined;
}

/**
 * Finds records that repeat within one array, in any order. It reads only brackets, so the JSON may be quoted or
 * truncated.
 */
export function findRepeatedRecords(words: MaskedWords): RepeatedRange[] {
  const { text, starts } = words;
  const copies: RepeatedRange[] = [];
  const openBrackets: Bracket[] = [{ isArray: true, from: 0, lastTo: 0, seen: undefined }];
  let wordIndex = 0;
  let excessDepth = 0;
  for (let offset = 0; offset < text.length; offset++) {
    // Square and curly brackets differ in one bit.
    const code = text.charCodeAt(offset) | 0x20;
    if (code !== 0x7b && code !== 0x7d) continue;
    while (wordIndex < starts.length && (starts[wordIndex] as number) < offset) wordIndex++;
    if (code === 0x7b) {
      if (openBrackets.length > MAX_DEPTH) excessDepth++;
      else openBrackets.push({ isArray: text[offset] === '[', from: wordIndex, lastTo: wordIndex, seen: undefined });
    } else if (excessDepth > 0) excessDepth--;
    else if (openBrackets.length > 1) {
      const { from } = openBrackets.pop() as Bracket;
      const parent = openBrackets.at(-1) as Bracket;
      if (!parent.isArray || countTokensBetween(words, from, wordIndex) < MIN_COPY_TOKENS) continue;
      parent.seen ??= new Set();
      const isRepeat = checkAndMarkSeen(parent.seen, words, from, wordIndex);
      // Outside an array, the words before a record may be a key that distinguishes it.
      const isStandalone = openBrackets.length > 1 || isSeparator(words, parent.lastTo, from);
      if (isRepeat && isStandalone && !isLogEntry(words, from)) copies.push({ from, to: wordIndex });
      parent.lastTo = wordIndex;
    }
  }
  return copies;
}

/** Finds chunks that repeat, in any order, in a text that consists only of long chunks separated by blank lines. */
export function findRepeatedChunks(words: MaskedWords): RepeatedRange[] {
  const { text, starts } = words;
  const copies: RepeatedRange[] = [];
  const seen = new Set<number>();
  let from = 0;
  let to = 0;
  const ends = Array.from(text.matchAll(BLANK_LINE), (match) => match.index);
  if (ends.length === 0) return copies;
  ends.push(text.length);
  for (const end of ends) {
    while (to < starts.length && (starts[to] as number) < end) to++;
    if (countTokensBetween(words, from, to) >= MIN_COPY_TOKENS) {
      if (checkAndMarkSeen(seen, words, from, to) && !isLogEntry(words, from)) copies.push({ from, to });
    } else if (copies.length > 0 && to < starts.length && !isSeparator(words, from, to)) {
      // A title or a price among the long paragraphs shows that they are parts of larger records.
      return [];
    }
    from = to;
  }
  return copies;
}

function checkAndMarkSeen(seen: Set<number>, { hashes }: Words, from: number, to: number): boolean {
  let hash = 0;
  for (let index = from; index < to; index++) hash = mixHash(hash + (hashes[index] as number));
  const wasSeen = seen.has(hash);
  seen.add(hash);
  // Rows of zeroes are equal without one being a copy of another.
  return wasSeen && new Set(hashes.slice(from, to)).size >= MIN_DISTINCT_WORDS;
}
