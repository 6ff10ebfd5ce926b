import type { Dimensions } from '../calls/types.js';
import type { Usage } from '../calls/usage.js';

/** An index into a row's string table. 0 means undefined. */
export type StringRef = number;

/** Interns strings, so that a stored row contains each once and refers to it by index. */
export class StringTable {
  readonly strings: (string | 0)[] = [0];
  readonly #refs = new Map<string, StringRef>();

  readonly #add = (text: string): number => this.strings.push(text) - 1;

  readonly ref = (text: string | undefined): StringRef =>
    text === undefined ? 0 : this.#refs.getOrInsertComputed(text, this.#add);
}

export interface StringReader {
  text<T extends string = string>(ref: StringRef): T;
  optional<T extends string = string>(ref: StringRef | undefined): T | undefined;
}

export const createStringReader = (strings: (string | 0)[]): StringReader => ({
  text: <T extends string>(ref: StringRef) => strings[ref] as T,
  optional: <T extends string>(ref: StringRef | undefined) => (ref ? (strings[ref] as T) : undefined),
});

/** Removes trailing zeros from `row` in place. Decoders read a missing field as 0. */
export function trimTrailingZeros<Row extends unknown[]>(row: Row): Row {
  while (row.length > 0 && row[row.length - 1] === 0) row.pop();
  return row;
}

/** Counts in the order of `encodeUsage`. */
export type UsageRow = number[] | 0;

export function encodeUsage(usage: Usage | undefined): UsageRow {
  if (!usage) return 0;
  const { input, cacheRead, cacheWrite5m, cacheWrite1h, output, audioInput, audioCacheRead, audioOutput } = usage;
  const { imageInput, imageOutput, webSearch, fileSearch, cacheWrite12h } = usage;
  // biome-ignore format: one field a line would hide the order
  return trimTrailingZeros([
    input, cacheRead, cacheWrite5m, cacheWrite1h, output, audioInput, audioCacheRead, audioOutput,
    imageInput, imageOutput, webSearch, fileSearch, cacheWrite12h,
  ]);
}

export function decodeUsage(row: UsageRow | undefined): Usage | undefined {
  if (!row) return undefined;
  return {
    input: row[0] ?? 0,
    cacheRead: row[1] ?? 0,
    cacheWrite5m: row[2] ?? 0,
    cacheWrite1h: row[3] ?? 0,
    cacheWrite12h: row[12] ?? 0,
    output: row[4] ?? 0,
    audioInput: row[5] ?? 0,
    audioCacheRead: row[6] ?? 0,
    audioOutput: row[7] ?? 0,
    imageInput: row[8] ?? 0,
    imageOutput: row[9] ?? 0,
    webSearch: row[10] ?? 0,
    fileSearch: row[11] ?? 0,
  };
}

/** An optional count is stored plus 1, so that 0 means undefined. */
export const encodeCount = (count: number | undefined): number => (count === undefined ? 0 : count + 1);
export const decodeCount = (stored: number | undefined): number | undefined => (stored ? stored - 1 : undefined);

/** Names and values, alternating. */
export type DimensionsRow = StringRef[] | 0;

export function encodeDimensions(dimensions: Dimensions | undefined, ref: StringTable['ref']): DimensionsRow {
  if (!dimensions) return 0;
  const row: StringRef[] = [];
  for (const name in dimensions) row.push(ref(name), ref(dimensions[name]));
  return row;
}

export function decodeDimensions(row: DimensionsRow | undefined, reader: StringReader): Dimensions | undefined {
  if (!row) return undefined;
  const dimensions: Record<string, string> = {};
  for (let index = 0; index < row.length; index += 2)
    dimensions[reader.text(row[index] as StringRef)] = reader.text(row[index + 1] as StringRef);
  return dimensions;
}
