import type { AttributeValue } from '../formats/span.js';
import { isAbsent, parseNumber } from './attribute-values.js';

/** Far above any real call, and small enough that sums of counts stay exact. */
const MAX_COUNT = 1_000_000_000;

/** Token counts as an emitter reports them. Unlike buckets, they overlap. */
export class TokenCounts {
  input: number | undefined;
  output: number | undefined;
  total: number | undefined;
  /** Input that is neither read from nor written to a cache, if the emitter reports it explicitly. */
  uncached: number | undefined;
  cacheRead: number | undefined;
  cacheWrite: number | undefined;
  cacheWrite5m: number | undefined;
  cacheWrite1h: number | undefined;
  cacheWrite12h: number | undefined;
  reasoning: number | undefined;
  audioInput: number | undefined;
  audioCacheRead: number | undefined;
  audioOutput: number | undefined;
  imageInput: number | undefined;
  imageCacheRead: number | undefined;
  imageOutput: number | undefined;
  webSearch: number | undefined;
  fileSearch: number | undefined;
  /** A count was present but is not a valid token count. */
  invalid = false;

  /** Emitters repeat a count under several names, some left at zero, so the maximum is used. */
  record(name: CountName, value: AttributeValue | undefined): void {
    if (isAbsent(value)) return;
    const count = parseCount(value);
    if (count === undefined) this.invalid = true;
    else this[name] = Math.max(count, this[name] ?? 0);
  }
}

export type CountName = Exclude<keyof TokenCounts, 'invalid' | 'record'>;

/** Maps attribute names to counts. `null` marks a known attribute that does not affect the price. */
export type CountNames = Readonly<Record<string, CountName | null>>;

export function parseCount(value: AttributeValue | undefined): number | undefined {
  const count = parseNumber(value);
  return count !== undefined && Number.isInteger(count) && count >= 0 && count <= MAX_COUNT ? count + 0 : undefined;
}
