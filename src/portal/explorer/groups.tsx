import { ArrowDown, ArrowUp } from 'lucide-react';
import { Link } from 'react-router';
import { compareText } from '../../common/compare.js';
import { formatPlural } from '../../common/format.js';
import { parseUsd } from '../../common/money.js';
import { NO_VALUE_LABEL } from '../../common/spend-labels.js';
import type { OperationOutput } from '../api/client.js';
import { formatCount } from '../format.js';
import { Picker, useParam } from '../ui/filters.js';
import { type Column, Detail, Table } from '../ui/table.js';
import type { ExplorerProps } from './controls.js';
import { replaceConditions, toCondition } from './selection.js';

export type Breakdown = OperationOutput<'querySpend'>;
type Row = Breakdown['rows'][number];

const MEASURE_LABELS = {
  usd: 'Cost',
  calls: 'Calls',
  traces: 'Traces',
  usdPerCall: 'Per call',
  usdPerTrace: 'Per trace',
  usdPerConversation: 'Per conversation',
} as const;
type Measure = keyof typeof MEASURE_LABELS;
const DEFAULT_SORT = '-usd';
const INITIAL_ROW_COUNT = 25;

const isMeasure = (field: string): field is Measure => Object.hasOwn(MEASURE_LABELS, field);

function compareRows(field: string, a: Row, b: Row): number {
  if (!isMeasure(field)) return compareText(a.group[field] ?? '', b.group[field] ?? '');
  const toNumber = (value: Row[Measure]) => (typeof value === 'string' ? parseUsd(value) : BigInt(value ?? -1));
  return Number(toNumber(a[field]) - toNumber(b[field]));
}

/** `sort` is a measure or a key, with a leading minus for descending order. The row of other groups stays last. */
function sortRows(rows: readonly Row[], sort: string): Row[] {
  const [direction, field] = sort.startsWith('-') ? [-1, sort.slice(1)] : [1, sort];
  const getRank = (row: Row) => Number(row.otherGroups !== undefined);
  return rows.toSorted((a, b) => getRank(a) - getRank(b) || direction * compareRows(field, a, b));
}

export function GroupTable({ by, rows, selection, buildHref }: ExplorerProps & { by: string[]; rows: Row[] }) {
  const [sort = DEFAULT_SORT] = useParam('sort');
  const getFirstSort = (field: string) => (isMeasure(field) ? `-${field}` : field);

  function createHeader(field: string, header: string) {
    const order = sort === field ? ('ascending' as const) : sort === `-${field}` ? ('descending' as const) : undefined;
    const nextSort = order ? (order === 'ascending' ? `-${field}` : field) : getFirstSort(field);
    const link = (
      <Link className="subtle-link sort-link" to={buildHref({ sort: nextSort })} replace preventScrollReset>
        {header} {order && (order === 'ascending' ? <ArrowUp /> : <ArrowDown />)}
      </Link>
    );
    return { header, sort: { link, order } };
  }

  function renderValue(row: Row, key: string) {
    if (row.otherGroups)
      return key === by[0] && <span className="muted">{formatPlural(row.otherGroups, 'other')}</span>;
    const conditions = by.slice(0, by.indexOf(key) + 1).map((name) => toCondition(name, row.group[name] ?? null));
    return (
      <Link to={buildHref({ where: replaceConditions(selection.where, conditions), view: 'traces' })}>
        <bdi>{row.group[key] ?? NO_VALUE_LABEL}</bdi>
      </Link>
    );
  }

  const createUsdColumn = (field: Exclude<Measure, 'calls' | 'traces'>): Column<Row> | false =>
    rows.some((row) => row[field] !== null) && {
      ...createHeader(field, MEASURE_LABELS[field]),
      usd: (row) => (row.calls > row.unpricedCalls ? row[field] : null),
      strong: field === 'usd',
    };
  const sortOptions = [...Object.entries(MEASURE_LABELS), ...by.map((key) => [key, key] as const)];
  return (
    <div className="sortable-table">
      <Picker
        name="sort"
        label="Sort by"
        defaultValue={DEFAULT_SORT}
        options={sortOptions.map(([field, label]) => [getFirstSort(field), `Sort by ${label.toLowerCase()}`])}
      />
      <Table
        label="Spend by group"
        rows={sortRows(rows, sort)}
        initialRowCount={INITIAL_ROW_COUNT}
        getRowKey={(row) => JSON.stringify([row.group, row.otherGroups])}
        columns={[
          ...by.map((key) => ({ ...createHeader(key, key), cell: (row: Row) => renderValue(row, key) })),
          createUsdColumn('usd'),
          {
            ...createHeader('calls', MEASURE_LABELS.calls),
            numeric: true,
            cell: ({ calls, unpricedCalls }) => (
              <>
                {formatCount(calls)}
                {unpricedCalls > 0 && <Detail>{formatCount(unpricedCalls)} unpriced</Detail>}
              </>
            ),
          },
          {
            ...createHeader('traces', MEASURE_LABELS.traces),
            numeric: true,
            cell: ({ traces }) => traces !== null && formatCount(traces),
          },
          createUsdColumn('usdPerCall'),
          createUsdColumn('usdPerTrace'),
          createUsdColumn('usdPerConversation'),
        ]}
      />
    </div>
  );
}
