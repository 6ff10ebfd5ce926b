import { type ReactNode, useState } from 'react';
import type { Usd } from '../../common/money.js';
import { createColumnFormatter } from '../amounts.js';
import { formatCount } from '../format.js';
import { Amount } from './money.js';

interface ColumnHeader {
  header: string;
  /** Replaces the header's text with a link that sorts by the column. */
  sort?: { link: ReactNode; order: 'ascending' | 'descending' | undefined } | undefined;
}

interface CellColumn<Row> extends ColumnHeader {
  cell(row: Row): ReactNode;
  numeric?: boolean;
  /** For a column of buttons, whose header is visible only to screen readers. */
  hideHeader?: boolean;
}

interface MoneyColumn<Row> extends ColumnHeader {
  usd(row: Row): Usd | null | undefined;
  strong?: boolean;
  zeroAsDash?: boolean;
}

export type Column<Row> = CellColumn<Row> | MoneyColumn<Row>;

function toCellColumn<Row>(column: Column<Row>, rows: readonly Row[]): CellColumn<Row> {
  if ('cell' in column) return column;
  const { header, sort, usd: getUsd, strong, zeroAsDash } = column;
  const format = createColumnFormatter(rows.map(getUsd));
  function cell(row: Row) {
    const usd = getUsd(row);
    const amount = usd && <Amount usd={usd} zeroAsDash={zeroAsDash} format={format} />;
    return amount && strong ? <strong>{amount}</strong> : amount;
  }
  return { header, sort, numeric: true, cell };
}

interface TableProps<Row> {
  label: string;
  rows: readonly Row[];
  /** The first column is the row header. `false` entries are skipped. */
  columns: (Column<NoInfer<Row>> | false)[];
  getRowKey(row: NoInfer<Row>, index: number): string | number;
  empty?: ReactNode;
  /** The number of rows shown initially. */
  initialRowCount?: number;
  /** The number of rows that each click on "Show more" adds. */
  pageSize?: number;
}

/** Tables with more columns are stacked on narrow screens. */
const MAX_UNSTACKED_COLUMNS = 3;
const DEFAULT_PAGE_SIZE = 200;

export function Table<Row>({
  label,
  rows,
  columns: columnDefinitions,
  getRowKey,
  empty,
  initialRowCount = DEFAULT_PAGE_SIZE,
  pageSize = DEFAULT_PAGE_SIZE,
}: TableProps<Row>) {
  const [limit, setLimit] = useState(initialRowCount);
  if (rows.length === 0) return empty;
  const columns = columnDefinitions.filter((column) => column !== false).map((column) => toCellColumn(column, rows));
  const getAlignmentClass = ({ numeric, hideHeader }: CellColumn<Row>) =>
    numeric || hideHeader ? 'numeric' : undefined;
  return (
    <div className="table-frame">
      <table aria-label={label} className={columns.length > MAX_UNSTACKED_COLUMNS ? 'responsive-table' : undefined}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.header} scope="col" aria-sort={column.sort?.order} className={getAlignmentClass(column)}>
                {column.sort?.link ?? (
                  <span className={column.hideHeader ? 'visually-hidden' : undefined}>{column.header}</span>
                )}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, limit).map((row, index) => (
            <tr key={getRowKey(row, index)}>
              {columns.map((column, columnIndex) =>
                columnIndex === 0 ? (
                  <th key={column.header} scope="row">
                    {column.cell(row)}
                  </th>
                ) : (
                  <td
                    key={column.header}
                    className={getAlignmentClass(column)}
                    data-label={column.hideHeader ? '' : column.header}
                  >
                    <div>{column.cell(row)}</div>
                  </td>
                ),
              )}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > limit && (
        <button type="button" className="button small" onClick={() => setLimit(limit + pageSize)}>
          Show {formatCount(Math.min(rows.length - limit, pageSize))} more
        </button>
      )}
    </div>
  );
}

/** A secondary line of text in a cell. */
export const Detail = ({ children }: { children: ReactNode }) => <span className="detail">{children}</span>;
