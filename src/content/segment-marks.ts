import { createCipheriv, createHmac } from 'node:crypto';
import { countTokensBetween, mixHash, type Words } from './words.js';

/** A segment of about a dozen words, with its number of occurrences in a text. */
export interface Segment {
  copies: number;
  /** The total over all copies. */
  tokens: number;
}

/** The mean, minimum and maximum number of letters in a segment. */
const MEAN_LETTERS = 48;
const MIN_LETTERS = 16;
const MAX_LETTERS = 192;

const BLOCK_BYTES = 16;
/** A stored entry: a mark of four bytes, the tokens of one copy, and the number of copies. */
const ENTRY_BYTES = 6;
const ENTRY_CHARACTERS = 8;
const MAX_BYTE = 255;

/**
 * Returns a function that computes a text's marks: an order-independent keyed hash of its words, then one keyed hash
 * per distinct segment. Segment boundaries are content-defined, so a text keeps its marks inside a longer one. They do
 * not depend on the key, so every installation finds the same matches.
 */
export function createMarker(key: Uint8Array): (words: Words) => string {
  // AES-ECB serves as a keyed function that hashes all of a text's segments in one call.
  const cipher = createCipheriv('aes-256-ecb', createHmac('sha256', key).update('marks').digest(), null);

  return (words) => {
    const segments = splitSegments(words);
    const blocks = Buffer.allocUnsafe((segments.length + 1) * BLOCK_BYTES).fill(0);
    let low = 0;
    let high = 0;
    for (const hash of words.hashes) {
      low = (low + mixHash(hash)) | 0;
      high = (high + mixHash(~hash)) | 0;
    }
    blocks.writeInt32LE(low, 8);
    blocks.writeInt32LE(high, 12);
    for (let index = 0; index < segments.length; index++) {
      blocks.writeInt32LE((segments[index] as HashedSegment).hash, (index + 1) * BLOCK_BYTES);
    }
    const marks = cipher.update(blocks);

    // The entries overwrite the blocks, which are longer and no longer needed.
    marks.copy(blocks, 0, 0, ENTRY_BYTES);
    segments.forEach(({ tokens, copies }, index) => {
      const offset = (index + 1) * ENTRY_BYTES;
      blocks.writeInt32LE(marks.readInt32LE((index + 1) * BLOCK_BYTES), offset);
      blocks[offset + 4] = Math.min(MAX_BYTE, Math.round(tokens / copies));
      blocks[offset + 5] = copies;
    });
    return blocks.toString('base64url', 0, (segments.length + 1) * ENTRY_BYTES);
  };
}

interface HashedSegment extends Segment {
  hash: number;
}

function splitSegments(words: Words): HashedSegment[] {
  const { hashes, lengths } = words;
  const segments: HashedSegment[] = [];
  const byHash = new Map<number, HashedSegment>();
  let from = 0;
  let letterCount = 0;
  let hash = 0;
  let previous = 0;
  for (let index = 0; index < hashes.length; index++) {
    const word = hashes[index] as number;
    const length = lengths[index] as number;
    const isBoundary = (mixHash(word + Math.imul(previous, 31)) >>> 1) % MEAN_LETTERS < length;
    previous = word;
    hash = mixHash(hash + word);
    letterCount += length;
    if (!(isBoundary && letterCount >= MIN_LETTERS) && letterCount < MAX_LETTERS && index < hashes.length - 1) continue;

    let segment = byHash.get(hash);
    if (segment === undefined || segment.copies === MAX_BYTE) {
      segment = { hash, copies: 0, tokens: 0 };
      byHash.set(hash, segment);
      segments.push(segment);
    }
    segment.copies++;
    segment.tokens += countTokensBetween(words, from, index + 1);
    from = index + 1;
    letterCount = 0;
    hash = 0;
  }
  return segments;
}

/** Equal for texts with the same words in any order, such as a JSON value and the same with its keys sorted. */
export const getWordSetMark = (marks: string): string => marks.slice(0, ENTRY_CHARACTERS);

/** Decodes a text's segments, keyed by mark. */
export function decodeSegments(marks: string): Map<number, Segment> {
  const bytes = Buffer.from(marks, 'base64url');
  const segments = new Map<number, Segment>();
  for (let offset = ENTRY_BYTES; offset + ENTRY_BYTES <= bytes.length; offset += ENTRY_BYTES) {
    const mark = bytes.readInt32LE(offset);
    const copies = bytes[offset + 5] as number;
    const tokens = (bytes[offset + 4] as number) * copies;
    const existing = segments.get(mark);
    segments.set(mark, { copies: copies + (existing?.copies ?? 0), tokens: tokens + (existing?.tokens ?? 0) });
  }
  return segments;
}
