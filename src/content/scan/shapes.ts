import { LRUCache } from 'lru-cache';
import type { KeyedHash } from '../keyed-hash.js';
import { FIELD_WORDS } from './field-words.js';

const MAX_SHAPES = 48;
const MAX_DEPTH = 5;
const MAX_FIELD_WORDS = 4;
const MAX_CODE_LENGTH = 64;
const MAX_CACHED_KEYS = 10_000;

const STRING_SHAPES: [shape: string, pattern: RegExp][] = [
  ['empty', /^$/],
  ['a numeric string', /^[+-]?\d+(?:\.\d+)?$/],
  ['an ISO date', /^\d{4}-\d\d-\d\d$/],
  ['an ISO time', /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d\S*$/],
  ['a slash date', /^\d{1,4}\/\d\d?\/\d{1,4}$/],
  ['free text', /\s/],
];

function getShape(value: unknown): string {
  if (value === null) return 'null';
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'an object';
  if (typeof value !== 'string') return `a ${typeof value}`;
  if (value.length > MAX_CODE_LENGTH) return 'free text';
  for (const [shape, pattern] of STRING_SHAPES) if (pattern.test(value)) return shape;
  const hasUpper = value !== value.toLowerCase();
  const hasLower = value !== value.toUpperCase();
  if (hasUpper) return hasLower ? 'mixed case' : 'upper case';
  return hasLower ? 'lower case' : 'other text';
}

/** A key can be a personal name, address or secret, so it is hashed unless it consists of FIELD_WORDS. */
function sanitizeKey(key: string, hash: KeyedHash): string {
  // Keys that are not identifiers are data, as in a map from ids to amounts, and would make a new path each time.
  if (!/^[A-Za-z_$@][A-Za-z_-]{0,47}\d?$/.test(key)) return '*';
  const words = key.split(/[_-]|(?<=[a-z])(?=[A-Z])/);
  const isPlain = words.length <= MAX_FIELD_WORDS && words.every((word) => FIELD_WORDS.has(word.toLowerCase()));
  return isPlain ? key : `#${hash(key).slice(0, 6)}`;
}

/** Makes a reader of the distinct `path is shape` features in a tool call's arguments, shallowest first. */
export function createShapeReader(hash: KeyedHash): (json: string) => string[] {
  const keyCache = new LRUCache<string, string>({ max: MAX_CACHED_KEYS });
  const getSanitizedKey = (key: string) => {
    let sanitized = keyCache.get(key);
    if (sanitized === undefined) {
      sanitized = sanitizeKey(key, hash);
      if (sanitized !== '*') keyCache.set(key, sanitized);
    }
    return sanitized;
  };

  return (json) => {
    const shapes = new Set<string>();
    const queue: [path: string, value: unknown, depth: number][] = [['$', parseArguments(json), 0]];
    for (const [path, value, depth] of queue) {
      if (shapes.size >= MAX_SHAPES) break;
      if (typeof value !== 'object' || value === null || depth === MAX_DEPTH)
        shapes.add(`${path} is ${getShape(value)}`);
      else if (Array.isArray(value)) for (const item of value) queue.push([`${path}[]`, item, depth + 1]);
      else
        for (const [key, item] of Object.entries(value))
          queue.push([`${path}.${getSanitizedKey(key)}`, item, depth + 1]);
    }
    return [...shapes];
  };
}

function parseArguments(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    // Some tools take plain text, and a change from JSON to plain text should be detected as drift.
    return json;
  }
}
