import { type Options, stringify } from 'csv-stringify/sync';

/** A number. Any other cell is text, which is escaped so that a spreadsheet does not run it as a formula. */
export interface NumericCell {
  numeric: string;
}
export type CsvCell = string | NumericCell | null | undefined;

export const toNumericCell = (value: string | number | null | undefined): CsvCell =>
  value === null || value === undefined ? null : { numeric: String(value) };

/**
 * A spreadsheet set to another delimiter starts a new cell after a semicolon or a tab. csv-stringify's
 * `escape_formulas` checks only a field's first character, and would also escape negative numbers.
 */
const FORMULA_PATTERN = /(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])/g;

const QUOTED_FIELD_PATTERN = /[",;\t\r\n]/;
const CSV_OPTIONS: Options = { record_delimiter: 'windows', quoted_match: QUOTED_FIELD_PATTERN };

function formatCell(cell: CsvCell): string {
  if (!cell) return '';
  return typeof cell === 'string' ? cell.replace(FORMULA_PATTERN, "$1'") : cell.numeric;
}

function formatRecords(records: string[][]): string {
  const needsQuoting = records.some((fields) => fields.some((field) => QUOTED_FIELD_PATTERN.test(field)));
  // The calls export has millions of rows that rarely need quoting, and csv-stringify doubles their formatting time.
  return needsQuoting ? stringify(records, CSV_OPTIONS) : records.map((fields) => `${fields.join(',')}\r\n`).join('');
}

/** Formats rows by column name. A column that a row omits is empty. */
export function createCsvTable<const Column extends string>(columns: readonly Column[]) {
  return {
    header: formatRecords([[...columns]]),
    formatRows: (rows: readonly Partial<Record<Column, CsvCell>>[]): string =>
      formatRecords(rows.map((row) => columns.map((column) => formatCell(row[column])))),
  };
}

export type CsvRow<Table extends { formatRows: (rows: never) => string }> = Parameters<Table['formatRows']>[0][number];
