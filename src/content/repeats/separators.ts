import { hashWord, type Words } from '../words.js';

/**
 * A separator is the header that a retry loop or a template writes between copies. Any other text between them is data.
 */
const MAX_SEPARATOR_WORDS = 24;
const MAX_VALUE_WORDS = 8;
const RETRY_SEARCH_RADIUS = 4;
const MAX_GAP = 200;

const hashWordSet = (words: string) => new Set(words.split(' ').map(hashWord));
const RETRY = hashWordSet('attempt retry try');
const RETRYING = hashWordSet('retrying retried');
const HEADING = hashWordSet(
  'result results response document doc chunk passage context source copy page output iteration run call tool ' +
    'attempt retry try request req id of at begin start end fetched retrieved received round pass time timestamp ts',
);
/** Labels whose values change from one attempt to the next while the result stays the same. */
const VOLATILE = hashWordSet(
  'attempt retry try request requestid req trace traceid similarity relevance elapsed latency took fetched retrieved',
);
const SCORE = hashWord('score');
const LABEL_ENDING = hashWordSet('id at ms no number count score');

const NUMBER = /\d|^[a-f]{4,}$/i;
const FRACTION = /^0\.\d{3}/;
const QUOTE = /^\\*["']/;
const KEY_END = /["']:/;
const LINE_BREAK = /\n|\\n/;
const CELL_BORDER = /[,;|\t]|\\t/;
const LEVEL = '(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|CRITICAL|FATAL)\\b';
const HAS_LEVEL = new RegExp(`\\b${LEVEL}|\\b(?:level|severity|lvl)\\b|Exception\\b|Error:`);
const LEADS_WITH_LEVEL = new RegExp(`(?:\\n|\\\\n)\\[?${LEVEL}|Traceback \\(most`);
const CLOCK = /\d\d:\d\d:\d\d|\b1\d{9}(?:\d{3})?\b/;
const LOG_WINDOW = 160;

const getWord = ({ text, starts, ends }: Words, index: number) => text.slice(starts[index] ?? 0, ends[index] ?? 0);
const getGapAfter = ({ text, starts, ends }: Words, index: number) =>
  text.slice(ends[index], Math.min(starts[index + 1] ?? text.length, (ends[index] ?? 0) + MAX_GAP));
const isNumber = (words: Words, index: number) => NUMBER.test(getWord(words, index));

/** Words with one hash for all values that change between attempts, such as request ids and scores. */
export interface MaskedWords extends Words {
  /**
   * Indexes at which a word such as "attempt" is followed by the next number in sequence. A constant `retries` field is
   * not one.
   */
  counters: Set<number>;
}

export function maskVolatile(words: Words): MaskedWords {
  let hashes = words.hashes;
  const counters = new Set<number>();
  let lastCount: number | undefined;
  for (let index = 0; index + 1 < hashes.length; index++) {
    const hash = hashes[index] as number;
    if (hash === SCORE ? !startsFraction(words, index + 1) : !VOLATILE.has(hash)) continue;
    if (hashes === words.hashes) hashes = hashes.slice();
    if (LABEL_ENDING.has(hashes[index + 1] as number)) index++;
    const count = RETRY.has(hash) ? Number.parseInt(getWord(words, index + 1), 10) : Number.NaN;
    if (lastCount === undefined ? count <= 2 : count === lastCount + 1) counters.add(index);
    if (count >= 0) lastCount = count;
    const last = Math.min(hashes.length - 1, index + MAX_VALUE_WORDS);
    while (index < last && isNumber(words, index + 1)) hashes[++index] = 0;
  }
  return { ...words, hashes, counters };
}

/** Distinguishes a retriever's fractional score from, for example, a game or exam score. */
function startsFraction({ text, starts }: Words, index: number): boolean {
  const start = starts[index] as number;
  return FRACTION.test(text.slice(start, start + 5));
}

/** Whether the words in [`from`, `to`) are only a counter, timestamp or heading for the copy that follows. */
export function isSeparator(words: MaskedWords, from: number, to: number): boolean {
  if (to <= from) return true;
  if (to - from > MAX_SEPARATOR_WORDS) return false;
  for (let index = from - RETRY_SEARCH_RADIUS; index < to + RETRY_SEARCH_RADIUS; index++) {
    if (words.counters.has(index)) return true;
    if (RETRYING.has(words.hashes[index] as number) && !QUOTE.test(getGapAfter(words, index))) return true;
  }
  for (let index = from; index < to; index++) {
    if (!HEADING.has(words.hashes[index] as number) && !isNumber(words, index)) return false;
  }
  return !isCell(words, to - 1) && !isValue(words, from);
}

/** Whether a table cell delimiter follows this word, or the date or number that it is part of. */
function isCell(words: Words, last: number): boolean {
  for (let index = last; index < last + MAX_VALUE_WORDS; index++) {
    const gap = getGapAfter(words, index);
    if (LINE_BREAK.test(gap)) return false;
    if (CELL_BORDER.test(gap)) return true;
    if (!isNumber(words, index + 1)) return false;
  }
  return false;
}

/** A number is a separator when it starts a line or follows a heading. After any other word it is that word's value. */
function isValue(words: Words, first: number): boolean {
  let label = first;
  while (label > 0 && first - label < MAX_VALUE_WORDS && isNumber(words, label)) label--;
  if (LINE_BREAK.test(words.text.slice(words.ends[label], words.starts[first]))) return false;
  return !HEADING.has(words.hashes[label] as number) || KEY_END.test(getGapAfter(words, label));
}

/** Whether a log entry starts near this word. A repeated log entry records a new event, so it is not a copy. */
export function isLogEntry({ text, starts }: Words, index: number): boolean {
  const start = starts[index] as number;
  const surroundingText = text.slice(Math.max(0, start - LOG_WINDOW / 2), start + LOG_WINDOW);
  return LEADS_WITH_LEVEL.test(surroundingText) || (HAS_LEVEL.test(surroundingText) && CLOCK.test(surroundingText));
}
