import { countTokensBetween, mixHash } from '../words.js';
import { MIN_COPY_TOKENS, type RepeatedRange } from './repeated-range.js';
import { isLogEntry, isSeparator, type MaskedWords } from './separators.js';

const SHINGLE_WORDS = 6;
/** The original of a copy must contain at least this many words that are not themselves repeats. */
const MIN_NEW_WORDS = 16;
/** Bounds the backward extension of matches to this many comparisons per word, on average. */
const BACKTRACK_PASSES = 8;

interface Run extends RepeatedRange {
  /** The number of words in one copy. */
  unit: number;
}

/**
 * Finds text that repeats immediately, or after only a separator. Records that merely share parts have their own data
 * between those parts, so they never form a run.
 */
export function findRuns(words: MaskedWords): RepeatedRange[] {
  const { hashes } = words;
  const runs: Run[] = [];
  const firstSeen = new Map<number, number>();
  const newWordsBefore = new Int32Array(hashes.length + 1);
  let backtrackBudget = hashes.length * BACKTRACK_PASSES;
  let lastMatch = { source: 0, sourceEnd: 0, to: 0 };

  for (let position = 0; position + SHINGLE_WORDS <= hashes.length;) {
    const shingle = hashShingle(hashes, position);
    const first = firstSeen.get(shingle);
    if (first === undefined) {
      firstSeen.set(shingle, position);
      newWordsBefore[position + 1] = (newWordsBefore[position] as number) + 1;
      position++;
      continue;
    }
    const distance = position - first;
    let from = position;
    let to = position;
    while (to < hashes.length && hashes[to] === hashes[to - distance]) to++;
    const minFrom = Math.max(lastMatch.to, distance);
    while (from > minFrom && hashes[from - 1] === hashes[from - 1 - distance] && backtrackBudget-- > 0) from--;
    const next = Math.max(position + 1, to - SHINGLE_WORDS + 1);
    newWordsBefore.fill(newWordsBefore[position] as number, position + 1, next + 1);
    position = next;

    from = Math.max(from, lastMatch.to);
    const source = from - distance;
    const sourceEnd = Math.min(to - distance, from);
    if (to <= from || countTokensBetween(words, source, sourceEnd) < MIN_COPY_TOKENS) continue;
    if ((newWordsBefore[sourceEnd] as number) - (newWordsBefore[source] as number) < MIN_NEW_WORDS) continue;
    const followsSource = isSeparator(words, sourceEnd, from);
    const followsCopy =
      source < lastMatch.sourceEnd && sourceEnd > lastMatch.source && isSeparator(words, lastMatch.to, from);
    if (!(followsSource || followsCopy) || isLogEntry(words, from)) continue;
    const run = runs.at(-1);
    if (run && followsCopy) run.to = to;
    else runs.push({ from: Math.max(sourceEnd, lastMatch.to), to, unit: sourceEnd - source });
    lastMatch = { source, sourceEnd, to };
  }
  // The end of one record and the start of the next can come twice in a row by chance, but not three times.
  return runs.filter(({ from, to, unit }) => to - from >= 1.8 * unit || to - from + unit >= 0.8 * hashes.length);
}

function hashShingle(hashes: number[], position: number): number {
  let hash = 0;
  for (let index = position; index < position + SHINGLE_WORDS; index++)
    hash = (Math.imul(hash, 0x01000193) + (hashes[index] as number)) | 0;
  return mixHash(hash);
}
