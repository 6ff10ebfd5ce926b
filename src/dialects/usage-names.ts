import { memoizeByName } from '../common/memoize.js';
import type { CountName } from './token-counts.js';

/** What each word of a usage name says about its count. A name with any other word is an unknown unit. */
const WORD_PATTERNS = {
  filler: /^(tokens?|details?|content|ephemeral|ttl|num|above)$/,
  input: /^(input|prompt|in)$/,
  output: /^(output|completion|candidates?|response|out)$/,
  total: /^total$/,
  cache: /^(cache|cached|caching)$/,
  read: /^(reads?|hits?)$/,
  write: /^(writes?|written|creation|created?)$/,
  miss: /^(no|non|miss|uncached)$/,
  // OpenAI's shortest lifetime is 30 minutes.
  fiveMinutes: /^(5|30)m(in)?$/,
  oneHour: /^(1h|1hr|60m)$/,
  twelveHours: /^12hr?$/,
  audio: /^audio$/,
  image: /^image$/,
  text: /^text$/,
  reasoning: /^(reasoning|thinking|thoughts?)$/,
  prediction: /^(accepted|rejected|prediction)$/,
};

type Meaning = keyof typeof WORD_PATTERNS;
type Classification = CountName | 'included' | 'unknown';

const MEANINGS = Object.keys(WORD_PATTERNS) as Meaning[];
const SERVER_TOOL =
  /^(?:server tool use |(?:prompt|input) tokens? details )?(web search|web fetch|file search) (?:requests|calls|count)$/;
const SERVER_TOOL_COUNTS: Record<string, Classification> = {
  'web search': 'webSearch',
  'web fetch': 'included',
  'file search': 'fileSearch',
};

function classifyCacheCount(meanings: Set<Meaning>): Classification {
  if (meanings.has('output')) return 'unknown';
  if (meanings.has('miss'))
    return meanings.has('audio') || meanings.has('image') || meanings.has('text') ? 'included' : 'uncached';
  if (meanings.has('text')) return 'included';
  if (meanings.has('twelveHours')) return meanings.has('read') ? 'unknown' : 'cacheWrite12h';
  if (meanings.has('oneHour')) return meanings.has('read') ? 'unknown' : 'cacheWrite1h';
  if (meanings.has('fiveMinutes')) return meanings.has('read') ? 'unknown' : 'cacheWrite5m';
  if (meanings.has('write')) return meanings.has('audio') || meanings.has('image') ? 'unknown' : 'cacheWrite';
  if (meanings.has('audio')) return 'audioCacheRead';
  return meanings.has('image') ? 'imageCacheRead' : 'cacheRead';
}

const CACHE_MEANINGS = new Set<Meaning>(['cache', 'miss', 'fiveMinutes', 'oneHour', 'twelveHours']);

function classifyMeanings(meanings: Set<Meaning>): Classification {
  // With another word, `total` may be a sum over several calls.
  if (meanings.has('total')) return meanings.size === 1 ? 'total' : 'unknown';
  if (!meanings.isDisjointFrom(CACHE_MEANINGS)) return classifyCacheCount(meanings);
  if (meanings.has('read') || meanings.has('write')) return 'unknown';
  if (meanings.has('reasoning')) return meanings.has('input') ? 'included' : 'reasoning';
  if (meanings.has('text') || meanings.has('prediction')) return 'included';
  if (meanings.has('input') === meanings.has('output')) return 'unknown';
  const isInput = meanings.has('input');
  if (meanings.has('audio')) return isInput ? 'audioInput' : 'audioOutput';
  if (meanings.has('image')) return isInput ? 'imageInput' : 'imageOutput';
  return isInput ? 'input' : 'output';
}

/**
 * Classifies a usage name by its words, in any order and case style: `cache_read.input_tokens` and `inputCachedTokens`
 * are both `cacheRead`. `included` is a part of another count that has no price of its own.
 */
export const classifyUsageName = memoizeByName((name): Classification => {
  const words = name
    .replace(/([a-z])([A-Z]|\d+[hm])/g, '$1 $2')
    .replace(/(\d[hm])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .replace(/(tokens?)[^a-z\d]counts?/g, '$1')
    .split(/[^a-z\d]+/);
  const serverTool = SERVER_TOOL.exec(words.join(' '))?.[1];
  if (serverTool) return SERVER_TOOL_COUNTS[serverTool] as Classification;
  // Such a name holds an object of counts, not a count.
  if (words.at(-1) === 'details') return 'unknown';
  const meanings = new Set<Meaning>();
  for (const word of words) {
    const meaning = MEANINGS.find((candidate) => WORD_PATTERNS[candidate].test(word));
    if (meaning === undefined) return 'unknown';
    if (meaning !== 'filler') meanings.add(meaning);
  }
  return classifyMeanings(meanings);
});

export const isCountName = (classification: Classification): classification is CountName =>
  classification !== 'included' && classification !== 'unknown';
