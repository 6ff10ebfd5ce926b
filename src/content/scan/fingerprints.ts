import { countClassChanges, getCharacterClass, isRandomLooking, OTHER } from '../../common/character-classes.js';
import { hashWordRange, readWordHashes } from './word-hashes.js';

/** Substrings that identify a copy of a text. They are still plain text: hash them before storing them. */
export interface Fingerprints {
  random: Set<string>;
  identifiers: Set<string>;
  /** Values that were written in groups, such as `AB12 CD34 EF56 GH78`, with the spaces removed. */
  spaced: Set<string>;
  /** The readable text of each base64 run. */
  decoded: string[];
}

const MIN_LENGTH = 12;
/** A fingerprint is a prefix of this length, so that a truncated value still matches. */
const KEY_LENGTH = 16;
const MAX_GROUP_LENGTH = 8;
/** Words of the group length may precede a spaced value, so this many start positions are tried. */
const MAX_LEADING_WORDS = 4;
const MIN_SENTENCE_WORDS = 8;

const BASE64_RUN = /[\w+/-]+/y;
const READABLE = /^[\t\n\r -~]+$/;
const TIMESTAMP = /^\d{4}-\d\d-\d\d/;
const WORD = /^[A-Z]?[a-z]+$/;

/** Long words and plain field names recur by chance, so they are no sign of copying. */
function isDistinctive(key: string): boolean {
  if (/\d/.test(key)) return !TIMESTAMP.test(key);
  return /[A-Z]{16}|[a-z]_?[A-Z]{2}|[A-Z]{3}[a-z]/.test(key) || countClassChanges(key) >= 2;
}

const decodeBase64 = (run: string) => Buffer.from(run, 'base64').toString('latin1');

/** Runs in one pass over `text`, whatever its content. */
export function findFingerprints(text: string): Fingerprints {
  const fingerprints: Fingerprints = { random: new Set(), identifiers: new Set(), spaced: new Set(), decoded: [] };
  let start = 0;
  let decodedUntil = 0;
  // The latest chain of equally long runs with one space between them.
  let chainStart = 0;
  let chainEnd = 0;
  let groupLength = 0;
  for (let end = 0; end <= text.length; end++) {
    if (end < text.length && getCharacterClass(text.charCodeAt(end)) !== OTHER) continue;
    const length = end - start;
    if (length !== groupLength || text.charCodeAt(start - 1) !== 32 || end === text.length) {
      if (length === groupLength && text.charCodeAt(start - 1) === 32) chainEnd = end;
      if (chainEnd - chainStart > KEY_LENGTH) addSpaced(fingerprints, text.slice(chainStart, chainEnd), groupLength);
      chainStart = start;
      groupLength = length;
    }
    chainEnd = end;
    if (length >= MIN_LENGTH && start >= decodedUntil) decodedUntil = addRun(fingerprints, text, start, end);
    start = end + 1;
  }
  return fingerprints;
}

/** Returns the offset up to which `text` was consumed. It is past `end` when the run starts a longer base64 string. */
function addRun(fingerprints: Fingerprints, text: string, start: number, end: number): number {
  const key = text.slice(start, Math.min(end, start + KEY_LENGTH));
  if (!isDistinctive(key)) return end;
  if (key.length === KEY_LENGTH && READABLE.test(decodeBase64(key))) {
    BASE64_RUN.lastIndex = start;
    const encoded = BASE64_RUN.exec(text)?.[0] ?? key;
    fingerprints.decoded.push(decodeBase64(encoded));
    return start + encoded.length;
  }
  const run = text.slice(start, end);
  const isRandom = key.length === KEY_LENGTH && (isRandomLooking(run) || /^[A-Z][A-Z\d]+$/.test(run));
  (isRandom ? fingerprints.random : fingerprints.identifiers).add(key);
  return end;
}

function addSpaced(fingerprints: Fingerprints, chain: string, groupLength: number): void {
  if (groupLength === 0 || groupLength > MAX_GROUP_LENGTH) return;
  const groups = chain.split(' ', MAX_LEADING_WORDS + KEY_LENGTH);
  for (let first = 0; first <= MAX_LEADING_WORDS; first++) {
    const key = groups.slice(first).join('').slice(0, KEY_LENGTH);
    if (key.length < KEY_LENGTH) return;
    if (isDistinctive(key)) fingerprints.spaced.add(key);
    if (!WORD.test(groups[first] as string)) return;
  }
}

/** The sentences with the smallest hashes, so that two texts tend to keep the same ones of those they share. */
export function sampleSentences(text: string, limit: number): string[] {
  const { hashes, sentenceEnds } = readWordHashes(text);
  const sentences = new Set<number>();
  let start = 0;
  for (const end of sentenceEnds) {
    if (end - start >= MIN_SENTENCE_WORDS) sentences.add(hashWordRange(hashes, start, end));
    start = end;
  }
  return [...sentences]
    .sort((a, b) => a - b)
    .slice(0, limit)
    .map((hash) => `sentence ${hash}`);
}
