import { CsvError, parse } from 'csv-parse/sync';
import { UserError } from '../../../common/errors.js';
import type { BillFile } from '../types.js';
import { ANTHROPIC_CSV } from './anthropic.js';
import type { BillParseContext, ParsedReport, TableFormat } from './bill-entry.js';
import { BillRow, indexColumns, type LocaleConventions } from './bill-row.js';
import { detectDateOrder, parseTimestamp } from './dates.js';
import { FOCUS_CSV } from './focus.js';
import { normalizeColumnName } from './labels.js';
import { detectDecimalMark } from './numbers.js';
import { OPENAI_CSV, OPENAI_EMPTY_CSV } from './openai.js';
import { PLAIN_CSV } from './plain.js';

const FORMATS = [FOCUS_CSV, OPENAI_CSV, ANTHROPIC_CSV, PLAIN_CSV, OPENAI_EMPTY_CSV];
const DELIMITERS = [',', ';', '\t', '|'];
const MAX_TITLE_LINES = 50;
const NUMBER_COLUMN_PATTERN = /amount|cost|price|usd|spend|total|quantity|tokens|count$/;
const DATE_COLUMN_PATTERN = /date|day|time|period/;
const TOTAL_ROW_PATTERN = /^(?:grand |sub)?(?:totals?|sum|summe|gesamt):?$/i;

interface Header {
  format: TableFormat;
  delimiter: string;
  /** Zero-based. */
  line: number;
  offset: number;
}

function findHeader(text: string): Header | undefined {
  let offset = 0;
  for (const [line, content] of text.split('\n', MAX_TITLE_LINES).entries()) {
    for (const delimiter of DELIMITERS) {
      const names = new Set(content.split(delimiter).map(normalizeColumnName));
      const format = FORMATS.find(({ requiredColumns }) =>
        requiredColumns.every((group) => group.some((name) => names.has(normalizeColumnName(name)))),
      );
      if (format) return { format, delimiter, line, offset };
    }
    offset += content.length + 1;
  }
  return undefined;
}

function parseRecords({ name, text }: BillFile, header: Header): { cells: string[]; line: number }[] {
  const records: { cells: string[]; line: number }[] = [];
  try {
    parse(text.slice(header.offset), {
      delimiter: header.delimiter,
      relax_column_count: true,
      relax_quotes: true,
      trim: true,
      on_record: (cells: string[], { lines }) => {
        if (cells.some(Boolean))
          records.push({ cells: cells.map((cell) => cell.normalize('NFKC').trim()), line: header.line + lines });
        return null;
      },
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    // The library's message quotes the field, which may be an e-mail address.
    const line = (records.at(-1)?.line ?? header.line) + 1;
    throw new UserError('invalid', `${name}, line ${line}: a quotation mark is not closed. The file may be truncated.`);
  }
  return records;
}

/** Returns a memoized function that lists the distinct conventions that `detect` finds in the matching columns. */
function createConventionDetector<T>(
  rows: string[][],
  names: string[],
  columnPattern: RegExp,
  detect: (text: string) => T | undefined,
) {
  let conventions: T[] | undefined;
  return () => {
    const indexes = conventions
      ? []
      : names.flatMap((name, index) => (columnPattern.test(normalizeColumnName(name)) ? index : []));
    conventions ??= [
      ...new Set(rows.flatMap((cells) => indexes.flatMap((index) => detect(cells[index] ?? '') ?? []))),
    ] as T[];
    return conventions;
  };
}

export function parseCsvReport(inputFile: BillFile, context: BillParseContext): ParsedReport {
  const file = { name: inputFile.name, text: inputFile.text.replace(/\r\n?/g, '\n') };
  const header = findHeader(file.text);
  if (!header) {
    throw new UserError(
      'invalid',
      `${file.name} has no header row of a known bill: an OpenAI or Anthropic console export, a FOCUS file, or the columns date, provider, model and amount.`,
    );
  }
  const [headerRecord, ...records] = parseRecords(file, header);
  const names = headerRecord?.cells ?? [];
  const cells = records.map((record) => record.cells);
  const getDecimalMarks = createConventionDetector(cells, names, NUMBER_COLUMN_PATTERN, detectDecimalMark);
  const getDateOrders = createConventionDetector(cells, names, DATE_COLUMN_PATTERN, detectDateOrder);
  // Spreadsheets that write decimal commas do not separate columns with commas.
  const defaultMark = header.delimiter === ',' ? 'point' : undefined;
  const conventions: LocaleConventions = {
    getDecimalMark: () =>
      context.options.decimal ?? (getDecimalMarks().length > 1 ? undefined : (getDecimalMarks()[0] ?? defaultMark)),
    getDateOrder: () => context.options.dateOrder ?? (getDateOrders().length === 1 ? getDateOrders()[0] : undefined),
  };

  const columns = indexColumns(names);
  const columnCount = names.findLastIndex(Boolean) + 1;
  const rows: BillRow[] = [];
  for (const { cells, line } of records) {
    const row = new BillRow(`${file.name}, line ${line}`, columns, cells, conventions);
    const [firstCell = '', secondCell] = cells.filter(Boolean);
    if (cells.every((cell, index) => cell === (names[index] ?? ''))) continue;
    const isTotal =
      TOTAL_ROW_PATTERN.test(firstCell) &&
      !cells.some(
        (cell) => !detectDecimalMark(cell) && /\D/.test(cell) && parseTimestamp(cell, detectDateOrder(cell) ?? 'dmy'),
      );
    if (isTotal || (secondCell === undefined && /^(?:#|\p{L}{2,}\s)/u.test(firstCell))) {
      context.notes.add(`${file.name}: rows that contain only a total or a comment were left out.`);
    } else if (cells.slice(columnCount).some(Boolean)) {
      row.fail(`it has more cells than the header. Put values that contain "${header.delimiter}" in quotation marks.`);
    } else rows.push(row);
  }
  if (rows.length === 0) throw new UserError('invalid', `${file.name} has a header but no rows.`);
  return {
    format: header.format.format,
    files: [file.name],
    entries: header.format.parseRows(rows, context, file.name),
  };
}
