import type { Day } from '../../../common/time.js';
import type { BillCoverage, BillFormat, BillLine, BillOptions } from '../types.js';
import type { BillRow } from './bill-row.js';

/** A bill line before its model and tier names are normalized. */
export interface RawBillLine extends Partial<Omit<BillLine, 'day' | 'lastDay' | 'model'>> {
  /** Candidate model names. The first that the price book resolves is used. */
  models?: (string | undefined)[];
  /** The fallback name, used if no candidate resolves. */
  model?: string | undefined;
}

/** One parsed row. An entry with no lines only marks its days as covered. */
export interface BillEntry extends Omit<BillCoverage, 'days' | 'part' | 'account'> {
  part?: string | undefined;
  account?: string | undefined;
  day: Day;
  lastDay?: Day;
  lines: RawBillLine[];
  /** Identifies the row in formats whose exports are split into several files that share days. */
  rowId?: string | undefined;
}

/** The entries of one CSV file, or of one API report, whose pages may span several files. */
export interface ParsedReport {
  format: BillFormat;
  files: string[];
  entries: BillEntry[];
}

export interface BillParseContext {
  options: BillOptions;
  notes: Set<string>;
}

export interface TableFormat {
  format: BillFormat;
  /** The header must contain one column name from each group. */
  requiredColumns: string[][];
  parseRows(rows: BillRow[], context: BillParseContext, fileName: string): BillEntry[];
}

/** Converts a usage row to one line per bucket with a non-zero quantity. */
export const createUsageLines = (dimensions: RawBillLine, counts: [BillLine['bucket'], bigint][]): RawBillLine[] =>
  counts.filter(([, quantity]) => quantity > 0n).map(([bucket, quantity]) => ({ ...dimensions, bucket, quantity }));

/** Parses a bill's token type, such as `cached input`, `input_cache_write_1h` or `Outp glbl`. */
export function parseTokenBucket(text: string | undefined): BillLine['bucket'] {
  const words = (text ?? '')
    .replace(/([a-z])([A-Z1])/g, '$1 $2')
    .replace(/12?h/gi, ' $& ')
    .toLowerCase()
    .replace(/[_.-]/g, ' ');
  const isAudio = /\b(?:audio|aud)\b/.test(words);
  const isImage = /\b(?:image|img)\b/.test(words);
  if (/web ?search/.test(words)) return 'webSearch';
  if (/file ?search.*calls?/.test(words)) return 'fileSearch';
  if (/storage|training/.test(words)) return undefined;
  if (/cache ?(?:write|creation)|\b(?:cd|cchd) wr\b/.test(words)) {
    return /\b12h\b/.test(words) ? 'cacheWrite12h' : /\b1h\b/.test(words) ? 'cacheWrite1h' : 'cacheWrite5m';
  }
  if (/\b(?:cached|cchd|cd|caching|cache ?read)\b/.test(words)) return isAudio ? 'audioCacheRead' : 'cacheRead';
  if (/\b(?:output|outp|outpt|opt)\b/.test(words)) return isAudio ? 'audioOutput' : isImage ? 'imageOutput' : 'output';
  if (/\b(?:input|inp|inpt)\b/.test(words)) return isAudio ? 'audioInput' : isImage ? 'imageInput' : 'input';
  return undefined;
}

/** Azure's meters abbreviate priority processing as `PP`. */
export const parseServiceTier = (text: string | undefined): string | undefined =>
  /\bPP\b/.test(text ?? '')
    ? 'priority'
    : /(?<![a-z])(batch|flex|priority|fast)(?![a-z])/.exec((text ?? '').toLowerCase())?.[1];
