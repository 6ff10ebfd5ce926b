import type { AttributeValue } from '../formats/span.js';

export type Json = AttributeValue | undefined;
export type JsonObject = { [key: string]: Json };

const MAX_DEPTH = 100;
/**
 * Truncation leaves at most a key and part of a number. A longer unparsed tail means that the text only began like
 * JSON.
 */
const MAX_TRUNCATED_TAIL = 48;
const STARTS_AS_JSON = /^\s*(?:\[\s*["[\]{]|\{\s*["}]|")/;

export const isObject = (value: Json | JsonObject): value is JsonObject & AttributeValue =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const asString = (value: Json): string | undefined =>
  typeof value === 'string' && value !== '' ? value : undefined;

export function tryParseJson(text: string): Json {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Parses a JSON string, including one truncated by a length limit. Any other value is returned unchanged. */
export function parseJsonLenient(value: Json): Json {
  if (typeof value !== 'string' || !STARTS_AS_JSON.test(value)) return value;
  return tryParseJson(value) ?? parseTruncatedJson(value) ?? value;
}

/**
 * Closes the open string and brackets of a truncated JSON text. `partial-json` and `jsonrepair` are not substitutes:
 * they recover different values, which would change stored digests, and `partial-json` drops whatever follows the
 * first complete value, so that text would be neither counted nor scanned.
 */
function parseTruncatedJson(text: string): Json {
  const closers: string[] = [];
  let inString = false;
  /** The last index at which closing the open brackets gives valid JSON. */
  let lastBreak = 0;
  let lastEscape = -1;
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (inString) {
      if (character === '\\') lastEscape = index++;
      else if (character === '"') inString = false;
    } else if (character === '"') inString = true;
    else if (character === ',') lastBreak = index;
    else if (character === '[' || character === '{') {
      closers.push(character === '[' ? ']' : '}');
      lastBreak = index + 1;
    } else if (character === ']' || character === '}') {
      closers.pop();
      lastBreak = index + 1;
    }
  }
  if (closers.length === 0) return undefined;
  const closing = closers.reverse().join('');
  const endsInEscape = lastEscape >= text.length - '\\u000'.length;
  const withString = inString
    ? tryParseJson(`${endsInEscape ? text.slice(0, lastEscape) : text}"${closing}`)
    : undefined;
  if (withString !== undefined || text.length - lastBreak > MAX_TRUNCATED_TAIL) return withString;
  return tryParseJson(text.slice(0, lastBreak) + closing);
}

/** Returns a string unchanged, and serializes anything else as JSON. */
export function toText(value: Json): string {
  if (value === undefined || value === null) return '';
  if (typeof value === 'string') return value;
  return isDeeperThan(value, MAX_DEPTH) ? collectLeaves(value).join(' ') : JSON.stringify(value);
}

function isDeeperThan(value: Json, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((child) => isDeeperThan(child, depth - 1));
}

/** `JSON.stringify` would overflow the stack, and the text inside must still be counted and scanned. */
function collectLeaves(root: Json): string[] {
  const leaves: string[] = [];
  const queue: [key: string, value: Json][] = [['', root]];
  for (const [key, value] of queue) {
    if (typeof value !== 'object' || value === null) leaves.push(`${key}: ${value}`);
    else {
      if (Number.isNaN(Number(key))) leaves.push(key);
      for (const entry of Object.entries(value)) queue.push(entry);
    }
  }
  return leaves;
}
