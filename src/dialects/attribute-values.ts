import { isObject, tryParseJson } from '../content/json.js';
import type { AttributeValue } from '../formats/span.js';

export type Fields = { readonly [key: string]: AttributeValue };

const DECIMAL = /^\s*[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?\s*$/i;
/** Some exports keep OTLP's wrapper around a value, above all around a zero. */
const WRAPPED_NUMBER =
  /^\s*\{\s*"(?:int|double)_?value"\s*:\s*(?:"?([\d.e+-]+)"?|\{\s*"low"\s*:\s*(\d+)\s*,\s*"high"\s*:\s*0[^{}]*\})\s*\}\s*$/i;
const PLACEHOLDERS = new Set(['', 'None', 'null', 'undefined', 'unknown']);

/** Emitters write a missing value in several ways. */
export const isAbsent = (value: AttributeValue | undefined): value is null | undefined =>
  value === undefined || value === null || (typeof value === 'string' && value.length < 10 && PLACEHOLDERS.has(value));

export const parseText = (value: AttributeValue | undefined): string | undefined =>
  typeof value === 'string' && !isAbsent(value) ? value : undefined;

/** A name or version, which some emitters give as a number. */
export const parseName = (value: AttributeValue | undefined): string | undefined =>
  typeof value === 'number' ? String(value) : parseText(value);

/** A finite number, or one written as a string, as exports from trace stores have them. */
export function parseNumber(value: AttributeValue | undefined): number | undefined {
  if (typeof value === 'number') return Number.isFinite(value) ? value : undefined;
  if (typeof value === 'string' && DECIMAL.test(value)) return parseNumber(Number(value));
  const text = isObject(value) && 'intValue' in value ? JSON.stringify(value) : value;
  const [, wrapped, lowBits] = (typeof text === 'string' && WRAPPED_NUMBER.exec(text)) || [];
  return (wrapped ?? lowBits) === undefined ? undefined : parseNumber(wrapped ?? lowBits);
}

/** An object, given as one or as JSON. Emitters truncate long attributes, so malformed JSON is treated as absent. */
export function parseFields(value: AttributeValue | undefined): Fields | undefined {
  const parsed = typeof value === 'string' && value.trimStart().startsWith('{') ? tryParseJson(value) : value;
  return isObject(parsed) ? (parsed as Fields) : undefined;
}

/** The value at a path of keys and indexes. */
export function getValueAtPath(
  root: AttributeValue | undefined,
  ...path: (string | number)[]
): AttributeValue | undefined {
  let value = root;
  for (const segment of path) {
    if (typeof value !== 'object' || value === null) return undefined;
    value = (value as Fields)[segment];
  }
  return value;
}
