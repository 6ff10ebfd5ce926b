import { type ReactNode, useState } from 'react';
import { formatCount } from '../format.js';
import { Badge, Card } from '../ui/layout.js';
import { Amount } from '../ui/money.js';
import { AccountsBar, type Amounts, sumAccounts } from './accounts.js';

const INITIAL_ROW_COUNT = 8;

/** Returns the visible rows, and a button that toggles the remaining rows if there are any. */
export function useExpandableRows<Row>(rows: Row[], initialRowCount: number) {
  const [isExpanded, setExpanded] = useState(false);
  const toggle = rows.length > initialRowCount && (
    <div>
      <button type="button" className="button small" onClick={() => setExpanded(!isExpanded)}>
        {isExpanded ? 'Show fewer' : `Show all ${formatCount(rows.length)}`}
      </button>
    </div>
  );
  return [isExpanded ? rows : rows.slice(0, initialRowCount), toggle] as const;
}

interface RankingProps<Row> {
  title: string;
  /** Sorted by total, descending. */
  rows: Row[];
  renderName(row: Row): ReactNode;
  getRowKey(row: Row): string[];
}

export function Ranking<Row extends Amounts>({ title, rows, renderName, getRowKey }: RankingProps<Row>) {
  const [visibleRows, toggle] = useExpandableRows(rows, INITIAL_ROW_COUNT);
  const scale = rows[0] ? sumAccounts(rows[0]) : 0n;
  return (
    <Card title={title}>
      <ol className="ranking">
        {visibleRows.map((row) => (
          <li key={JSON.stringify(getRowKey(row))}>
            <div className="row space-between">
              <span>{renderName(row)}</span>
              <span className="tabular-nums">
                {row.unpricedCalls > 0 && <Badge>{formatCount(row.unpricedCalls)} unpriced</Badge>}{' '}
                {(sumAccounts(row) !== 0n || row.unpricedCalls === 0) && <Amount usd={sumAccounts(row)} />}
              </span>
            </div>
            <AccountsBar amounts={row} scale={scale} />
          </li>
        ))}
      </ol>
      {toggle}
    </Card>
  );
}
