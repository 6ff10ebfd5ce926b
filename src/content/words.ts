import type { CountTokens } from './token-counter.js';

/**
 * A text as its runs of letters and digits. Case, spacing, punctuation and escapes are left out of the hashes, so a
 * text has the same words after it has been indented, quoted in JSON or printed by Python.
 */
export interface Words {
  text: string;
  hashes: number[];
  /** Word lengths in letters. An escape sequence counts as one letter. */
  lengths: number[];
  starts: number[];
  ends: number[];
  /** The token count before each word, excluding the punctuation that precedes it. One extra entry holds the total. */
  tokensBefore: number[];
}

const MAX_WORD_LENGTH = 32;
/** Base64 and hex take the tokenizer longest and cost nearly the same everywhere, so they are estimated. */
const ENCODED_TOKENS_PER_WORD = 20;
const BACKSLASH = 0x5c;
const WORD_SEED = 0x2f6b1d35;
const UNICODE_ESCAPE = /u[0-9a-fA-F]{4}/y;

const extendHash = (hash: number, code: number) => Math.imul(hash ^ (hash >>> 15) ^ (code | 0x20), 0x9e3779b1);

/** The hash that `splitWords` gives to this one word. */
export function hashWord(word: string): number {
  let hash = WORD_SEED;
  for (let offset = 0; offset < word.length; offset++) hash = extendHash(hash, word.charCodeAt(offset));
  return hash;
}

const NONE = hashWord('none');
const NULL = hashWord('null');

const isDigit = (code: number) => code >= 0x30 && code <= 0x39;

function isWordCharacter(code: number): boolean {
  if (code < 0x80) return isDigit(code) || ((code | 0x20) >= 0x61 && (code | 0x20) <= 0x7a);
  const isPunctuation =
    code < 0xc0 ||
    (code >= 0x2000 && code < 0x2c00) ||
    (code >= 0x3000 && code < 0x3040) ||
    (code >= 0xfe00 && code <= 0xff20);
  return !isPunctuation;
}

export function splitWords(text: string, countTokens: CountTokens): Words {
  const words: Words = { text, hashes: [], lengths: [], starts: [], ends: [], tokensBefore: [0] };
  let tokens = 0;
  let countedUntil = 0;
  let offset = 0;
  while (offset < text.length) {
    const start = offset;
    let end = offset;
    let hash = WORD_SEED;
    let length = 0;
    let digitCount = 0;
    while (offset < text.length && length < MAX_WORD_LENGTH) {
      let code = text.charCodeAt(offset++);
      if (code === BACKSLASH) {
        // Each level of quoting doubles the backslashes, so any number of them is one escape.
        while (text.charCodeAt(offset) === BACKSLASH) offset++;
        UNICODE_ESCAPE.lastIndex = offset;
        if (UNICODE_ESCAPE.test(text)) {
          code = Number.parseInt(text.slice(offset + 1, offset + 5), 16);
          offset += 5;
        } else if (text[offset] === 'n' || text[offset] === 'r' || text[offset] === 't') offset++;
      }
      if (!isWordCharacter(code)) break;
      hash = extendHash(hash, code);
      if (isDigit(code)) digitCount++;
      length++;
      end = offset;
    }
    if (length === 0) continue;
    const isEncoded = length === MAX_WORD_LENGTH && digitCount > 0;
    tokens += isEncoded
      ? countTokens(text, countedUntil, start) + ENCODED_TOKENS_PER_WORD
      : countTokens(text, countedUntil, end);
    countedUntil = end;
    words.hashes.push(hash === NONE ? NULL : hash);
    words.lengths.push(length);
    words.starts.push(start);
    words.ends.push(end);
    words.tokensBefore.push(tokens);
  }
  words.tokensBefore[words.hashes.length] = tokens + countTokens(text, countedUntil, text.length);
  return words;
}

/** The tokens of the words from `from` up to, but not including, `to`. */
export function countTokensBetween(words: Words, from: number, to: number): number {
  return (words.tokensBefore[to] as number) - (words.tokensBefore[from] as number);
}

export const getTotalTokens = (words: Words): number => words.tokensBefore[words.hashes.length] as number;

/** Scrambles a hash, so that each bit of the result depends on all of its bits. */
export function mixHash(hash: number): number {
  const firstRound = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  const secondRound = Math.imul(firstRound ^ (firstRound >>> 13), 0xc2b2ae35);
  return secondRound ^ (secondRound >>> 16);
}
