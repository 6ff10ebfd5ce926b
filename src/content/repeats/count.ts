import { countTokensBetween, getTotalTokens, type Words } from '../words.js';
import { findRepeatedChunks, findRepeatedRecords } from './records.js';
import { MIN_COPY_TOKENS } from './repeated-range.js';
import { findRuns } from './runs.js';
import { maskVolatile } from './separators.js';

/** Counts the tokens in second and later copies of a whole result, record or chunk within one text. */
export function countRepeatedTokens(words: Words): number {
  if (getTotalTokens(words) < 2 * MIN_COPY_TOKENS) return 0;
  const masked = maskVolatile(words);
  const copies = findRuns(masked).concat(findRepeatedRecords(masked), findRepeatedChunks(masked));
  let tokens = 0;
  let countedUntil = 0;
  for (const { from, to } of copies.sort((a, b) => a.from - b.from)) {
    if (to <= countedUntil) continue;
    tokens += countTokensBetween(words, Math.max(from, countedUntil), to);
    countedUntil = to;
  }
  return tokens;
}
