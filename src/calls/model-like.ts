import { parseText } from '../dialects/attribute-values.js';
import type { ParsedSpan } from '../dialects/dialect.js';
import { parseCount } from '../dialects/token-counts.js';
import type { Span } from '../formats/span.js';

const COUNT_KEY = /(input|prompt|output|completion)[._]?tokens?([._]?count)?$|tokens[._](in|out|prompt|completion)/i;
const MODEL_KEY = /(^|[._:])model([._]?(name|id))?$/i;
const KNOWN_MODEL = /gpt-|claude|gemini|llama|mistral|deepseek|qwen|grok|nova-/i;
const REQUEST_NAME = /chat|complet|generat|llm|infer|predict|messages/i;

export const isModelLikeKey = (key: string): boolean => COUNT_KEY.test(key) || MODEL_KEY.test(key);

/** Whether a span that was not read as a call looks like one. `keys` are its attributes that `isModelLikeKey`. */
export function isModelLike(span: Span, parsedSpan: ParsedSpan | undefined, keys: string[]): boolean {
  if (span.failed || parsedSpan?.level !== undefined || parsedSpan?.role === 'tool') return false;
  if (parsedSpan?.role === 'agent' && parsedSpan.requestModel !== undefined) return !parsedSpan.failed;
  return keys.some((key) => {
    const value = span.attributes.get(key);
    return COUNT_KEY.test(key)
      ? (parseCount(value) ?? 0) > 0
      : REQUEST_NAME.test(span.name) && KNOWN_MODEL.test(parseText(value) ?? '');
  });
}
