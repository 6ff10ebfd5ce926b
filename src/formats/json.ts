import { UserError } from '../common/errors.js';
import { InvalidSpan, NESTING_LIMIT_EXCEEDED } from './batch.js';
import { createCountLimitError, MAX_NESTING, MAX_VALUES, MIN_BYTES_PER_CONTAINER } from './limits.js';
import type { AttributeValue } from './span.js';

export type JsonObject = { readonly [key: string]: unknown };

const QUOTE = 0x22;
const COMMA = 0x2c;
const BACKSLASH = 0x5c;
/** `[` and `]` differ from the braces only in this bit. */
const BRACE_BIT = 0x20;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;

/**
 * Finds the end of an object or array across chunks, without parsing it. Throws if it has more than `maxValues` values.
 */
export class JsonScanner {
  private depth = 0;
  private containerCount = 0;
  private commaCount = 0;
  private scannedBytes = 0;
  private inString = false;
  private escaped = false;

  constructor(private readonly maxValues: number) {}

  /** Returns the offset after the value's closing bracket, or -1 if the value continues past `bytes`. */
  scan(bytes: Uint8Array): number {
    let { depth, inString } = this;
    let offset = this.escaped ? 1 : 0;
    const { length } = bytes;
    while (offset < length) {
      if (inString) {
        while (offset < length) {
          const byte = bytes[offset++];
          if (byte === BACKSLASH) offset++;
          else if (byte === QUOTE) {
            inString = false;
            break;
          }
        }
        continue;
      }
      const byte = bytes[offset++] as number;
      if (byte === QUOTE) inString = true;
      else if ((byte | BRACE_BIT) === OPEN_BRACE) {
        depth++;
        if (++this.containerCount > MAX_VALUES) this.checkContainerCount(this.scannedBytes + offset);
      } else if (byte === COMMA) {
        if (++this.commaCount > this.maxValues) throw createCountLimitError(this.maxValues, 'JSON values');
      } else if ((byte | BRACE_BIT) === CLOSE_BRACE && --depth === 0) return offset;
    }
    this.depth = depth;
    this.inString = inString;
    this.escaped = offset > length;
    this.scannedBytes += length;
    return -1;
  }

  /** Parsing takes memory by the object, not by the byte, so a value that is mostly empty objects gets no higher limit. */
  private checkContainerCount(byteCount: number): void {
    const limit = Math.min(Math.max(MAX_VALUES, Math.floor(byteCount / MIN_BYTES_PER_CONTAINER)), this.maxValues);
    if (this.containerCount > limit) throw createCountLimitError(limit, 'JSON objects and arrays');
  }
}

// JSON.parse would round these to 256 ns, which can move a call into the next month, so they are quoted first.
// Text inside a string never matches, because its quotes are escaped.
const NUMERIC_TIME = /(nix_?[nN]ano"\s*:\s*)([1-9]\d{15,19})(?=\s*[,}])/g;
const decoder = new TextDecoder();

export function parseJsonBytes(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(decoder.decode(bytes).replace(NUMERIC_TIME, '$1"$2"'));
  } catch {
    // The parser's message quotes the input, which may be prompt text, so it is not attached as the cause.
    throw new UserError('invalid', 'the JSON is truncated or malformed');
  }
}

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const EMPTY_OBJECT: JsonObject = {};

/** An optional object inside a span. */
export function readJsonObject(value: unknown, name: string): JsonObject {
  if (isObject(value)) return value;
  if (value === undefined || value === null) return EMPTY_OBJECT;
  throw new InvalidSpan(`${name} is not an object`);
}

/** An optional list inside a span. */
export function readJsonArray(value: unknown, name: string): readonly unknown[] {
  if (Array.isArray(value)) return value;
  if (value === undefined || value === null) return [];
  throw new InvalidSpan(`${name} is not a list`);
}

export const readJsonString = (value: unknown): string => (typeof value === 'string' ? value : '');

/** A number, or the string that JSON writes for a 64-bit one. Anything else is NaN, never zero. */
export function readJsonNumber(value: unknown): number {
  if (typeof value === 'number') return value;
  return typeof value === 'string' && value.trim() !== '' ? Number(value) : Number.NaN;
}

/** Converts parsed JSON to an attribute value, enforcing MAX_NESTING. */
export function toAttributeValue(value: unknown, depth = 0): AttributeValue {
  if (depth > MAX_NESTING) throw NESTING_LIMIT_EXCEEDED;
  if (typeof value === 'object' && value !== null) {
    for (const child of Object.values(value)) toAttributeValue(child, depth + 1);
  }
  return (value ?? null) as AttributeValue;
}
