import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { isRandomLooking } from './character-classes.js';
import { findCredentials } from './credentials.js';

const MAX_LABEL_LENGTH = 256;
/** Long enough to contain a whole credential that straddles the truncation point, even a private key. */
const SCANNED_LENGTH = 12_000;
const MAX_CACHED = 20_000;
const MASK = '[masked]';

/** Control characters, lone surrogates, and the marks that reorder or break a line. */
const UNPRINTABLE = /[\p{Cc}\p{Cs}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;
/** Longer than the ids that providers give to assistants and tuned models. */
const LONG_RUN = /[A-Za-z\d]{26,}/g;
const WINDOW_LENGTH = 36;
const WORD = /[A-Z]?[a-z]{3,}/g;
const UNPRONOUNCEABLE = /[^aeiouy]{5}|q[^ul]|[jvwz][^aeiouyhlnrs]/i;
const BASE64_DIGEST = /^(?:sha\d+[:=-][\w+/-]+={0,2}|[A-Za-z\d+/]{43}=)$/;

const cache = new LRUCache<string, string>({ max: MAX_CACHED });

/**
 * Makes a name safe to store: short, printable and free of credentials. A modified name ends in a short digest of the
 * original, so that distinct names stay distinct.
 */
export function sanitizeLabel(text: string): string {
  const cached = cache.get(text);
  if (cached !== undefined) return cached;
  const label = computeLabel(text);
  // The key is a copy, because a slice of a request would keep the whole request in memory.
  if (label === text) {
    const copy = Buffer.from(label).toString();
    cache.set(copy, copy);
    return copy;
  }
  return label;
}

function computeLabel(text: string): string {
  const masked = maskCredentials(text.slice(0, SCANNED_LENGTH));
  if (masked === text && text.length <= MAX_LABEL_LENGTH && text.search(UNPRINTABLE) < 0) return text;
  const digest = createHash('sha256').update(text, 'utf16le').digest('hex').slice(0, 8);
  return `${masked.slice(0, MAX_LABEL_LENGTH - digest.length - 2).replace(UNPRINTABLE, '\uFFFD')} ~${digest}`;
}

function maskCredentials(text: string): string {
  let masked = '';
  let end = 0;
  for (const { start, value } of findCredentials(text)) {
    masked += text.slice(end, start) + MASK;
    end = start + value.length;
  }
  masked += text.slice(end);
  if (BASE64_DIGEST.test(masked)) return masked;
  // In a name, any long random mixed-case value is masked, even without a known credential format. Hex is not masked.
  return masked.replace(LONG_RUN, (run) => (containsOpaqueValue(run) ? MASK : run));
}

/** Tests a sliding window, because a random value may be concatenated with words. */
function containsOpaqueValue(run: string): boolean {
  for (let start = 0; start === 0 || start + WINDOW_LENGTH <= run.length + 4; start += 4) {
    const window = run.slice(start, start + WINDOW_LENGTH);
    if (!/[a-z]/.test(window) || !/[A-Z]/.test(window)) continue;
    // Long camel-case names change class often too, but most of their letters lie in whole words.
    const nonWordRatio =
      window.replace(WORD, (word) => (UNPRONOUNCEABLE.test(word) ? word : '')).length / window.length;
    if (nonWordRatio > (isRandomLooking(window) && /\d/.test(window) ? 0.3 : 0.5)) return true;
  }
  return false;
}
