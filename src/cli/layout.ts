import { createRequire } from 'node:module';
import { stripVTControlCharacters } from 'node:util';
import type Table from 'cli-table3';
import { formatCount } from '../common/format.js';
import type { Lines } from './output.js';
import { bold, dim } from './text.js';

const COLUMN_GAP = 2;
const MAX_TEXT_WIDTH = 100;
const MIN_COLUMN_WIDTH = 16;
/**
 * cli-table3 takes time quadratic in the row count, so a long table is rendered in chunks with the same column widths.
 */
const ROWS_PER_CHUNK = 50;

const NO_BORDERS = Object.fromEntries(
  ['top', 'bottom']
    .flatMap((edge) => [edge, `${edge}-mid`, `${edge}-left`, `${edge}-right`])
    .concat('left', 'left-mid', 'right', 'right-mid', 'mid', 'mid-mid', 'middle')
    .map((name) => [name, '']),
);

// Libraries are loaded on first use, so that `--help` and `--json` start quickly.
const require = createRequire(import.meta.url);
const getDisplayWidth = (text: string): number =>
  (require('string-width') as typeof import('string-width')).default(text);

/** A pipe has unlimited width, so that each row stays on one line for `grep`. */
const getScreenWidth = (): number => (process.stdout.isTTY ? process.stdout.columns || 80 : Infinity);

export interface Column<Row> {
  title: string;
  cell(row: Row): string;
  /** Set for numeric columns, which are also never wrapped. */
  alignRight?: boolean;
  /** The column is dropped if the table does not fit the screen. */
  optional?: boolean;
}

const getMaxWidth = (texts: string[]): number => texts.reduce((max, text) => Math.max(max, getDisplayWidth(text)), 0);

const calculateOverflow = (widths: number[], margin: number): number =>
  widths.reduce((total, width) => total + width + COLUMN_GAP, margin - COLUMN_GAP) - getScreenWidth();

/** Narrows the widest text columns until the table fits. Numbers and ids are never wrapped. */
function fitColumnWidths(cells: string[][], columns: readonly { alignRight?: boolean }[], margin: number): number[] {
  const texts = columns.map((_, index) => cells.map((row) => row[index] ?? ''));
  const widths = texts.map(getMaxWidth);
  let excess = calculateOverflow(widths, margin);
  if (excess <= 0) return widths;
  const slack = texts.map((column, index) => {
    const minWidth = Math.max(MIN_COLUMN_WIDTH, getMaxWidth(column.flatMap((text) => text.split(' '))));
    return columns[index]?.alignRight ? 0 : (widths[index] ?? 0) - minWidth;
  });
  for (; excess > 0 && Math.max(...slack) > 0; excess--) {
    const index = slack.indexOf(Math.max(...slack));
    slack[index] = (slack[index] ?? 0) - 1;
    widths[index] = (widths[index] ?? 0) - 1;
  }
  return widths;
}

function renderGrid(cells: string[][], columns: readonly { alignRight?: boolean }[], margin: number): string[] {
  const Grid = require('cli-table3') as typeof Table;
  const colWidths = fitColumnWidths(cells, columns, margin).map((width) => width + COLUMN_GAP);
  const lines: string[] = [];
  for (let start = 0; start < cells.length; start += ROWS_PER_CHUNK) {
    const chunk = new Grid({
      chars: NO_BORDERS,
      style: { 'padding-left': 0, 'padding-right': COLUMN_GAP, border: [], head: [] },
      colAligns: columns.map((column) => (column.alignRight ? 'right' : 'left')),
      colWidths,
      wordWrap: true,
    });
    chunk.push(...cells.slice(start, start + ROWS_PER_CHUNK));
    for (const line of chunk.toString().split('\n')) lines.push(line.trimEnd());
  }
  return lines;
}

/**
 * Renders aligned columns under their titles, omitting any column that is empty in every row. `margin` is the width to
 * reserve for indentation.
 */
export function renderTable<Row>(rows: readonly Row[], columns: readonly Column<NoInfer<Row>>[], margin = 0): string[] {
  const visibleColumns = columns.filter((column) => rows.some((row) => column.cell(row) !== ''));
  if (visibleColumns.length === 0) return [];
  const getWidths = () => visibleColumns.map(({ title, cell }) => getMaxWidth([title, ...rows.map(cell)]));
  for (const column of visibleColumns.filter(({ optional }) => optional)) {
    if (calculateOverflow(getWidths(), margin) > 0) visibleColumns.splice(visibleColumns.indexOf(column), 1);
  }
  const titles = visibleColumns.map((column) => dim(column.title));
  return renderGrid(
    [titles, ...rows.map((row) => visibleColumns.map((column) => column.cell(row)))],
    visibleColumns,
    margin,
  );
}

/** Renders name-value pairs in two columns, omitting pairs with no value. */
export function renderFields(
  pairs: readonly (readonly [string, string | false | null | undefined])[],
  margin = 0,
): string[] {
  const cells = pairs.flatMap(([name, value]) => (value ? [[dim(name), value]] : []));
  return renderGrid(cells, [{}, {}], margin);
}

/** Wraps `text` to the screen width. */
export function wrapText(text: string, indent = 0): string[] {
  const width = Math.min(getScreenWidth(), MAX_TEXT_WIDTH) - indent;
  const lines: string[] = [];
  let lineWidth = Infinity;
  // A command in backticks stays on one line, so that it can be copied.
  for (const word of text.match(/(?:`[^`]*`|\S)+/g) ?? []) {
    const length = stripVTControlCharacters(word).length;
    if (lineWidth + 1 + length > width) {
      lines.push(' '.repeat(indent) + word);
      lineWidth = length;
    } else {
      lines[lines.length - 1] += ` ${word}`;
      lineWidth += 1 + length;
    }
  }
  return lines;
}

export const applyIndent = (lines: string[]): string[] => lines.map((line) => `  ${line}`);

export const formatHeading = bold;

/** Renders the first `limit` items, then the number omitted and `hint`, which says where to find them. */
export function renderTruncatedList<T>(
  items: readonly T[],
  limit: number,
  render: (items: T[]) => Lines,
  hint = '--json',
): Lines {
  const omittedCount = items.length - limit;
  return [
    render(items.slice(0, limit)),
    omittedCount > 0 && dim(`… and ${formatCount(omittedCount)} more: see ${hint}`),
  ];
}
