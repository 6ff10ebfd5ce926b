import { randomInt } from 'node:crypto';

/** Counts the tokens of `text.slice(from, to)`. It is meant for one word and the punctuation before it. */
export type CountTokens = (text: string, from: number, to: number) => number;

/** The tokenizer slows down on long unbroken runs, so it never sees more than this at once. */
const MAX_CHUNK_LENGTH = 64;
const CACHE_SLOTS = 1 << 16;

let counterPromise: Promise<CountTokens> | undefined;

/** Loads the o200k vocabulary once. Loading takes as long as the rest of a small `check`. */
export function loadTokenCounter(): Promise<CountTokens> {
  counterPromise ??= import('gpt-tokenizer/encoding/o200k_base').then(({ countTokens, setMergeCacheSize }) => {
    // Its own cache would keep slices of prompts, and through them whole requests, in memory.
    setMergeCacheSize(0);
    const asPlainText = { disallowedSpecial: new Set<string>() };
    return createCachedCounter((chunk) => countTokens(chunk, asPlainText));
  });
  return counterPromise;
}

/** Words recur, so counts are cached by a 56-bit hash, which avoids allocating or retaining a substring. */
function createCachedCounter(count: (chunk: string) => number): CountTokens {
  // Two adjacent integers per slot, so that one memory read fetches both. The count is the low byte of the second.
  const slots = new Int32Array(2 * CACHE_SLOTS);
  // Secret seeds, so that no text can be made to collide with another and change its count.
  const lowSeed = randomInt(2 ** 31);
  const highSeed = randomInt(2 ** 31);

  function countChunk(text: string, from: number, to: number): number {
    let low = lowSeed;
    let high = highSeed;
    for (let offset = from; offset < to; offset++) {
      const code = text.charCodeAt(offset);
      low = Math.imul(low ^ code, 0x9e3779b1);
      low ^= low >>> 15;
      high = Math.imul(high ^ code, 0x85ebca6b);
      high ^= high >>> 13;
    }
    const slot = 2 * (low & (CACHE_SLOTS - 1));
    if (slots[slot] !== low || (slots[slot + 1] as number) >> 8 !== high >> 8) {
      slots[slot + 1] = (high & ~0xff) | count(text.slice(from, to));
      slots[slot] = low;
    }
    return (slots[slot + 1] as number) & 0xff;
  }

  return (text, from, to) => {
    let tokens = 0;
    for (let offset = from; offset < to; offset += MAX_CHUNK_LENGTH)
      tokens += countChunk(text, offset, Math.min(to, offset + MAX_CHUNK_LENGTH));
    return tokens;
  };
}
