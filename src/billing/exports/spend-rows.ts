import type { Breakdown } from '../../reporting/spend/breakdown.js';
import { createCsvTable, toNumericCell } from './csv-table.js';

const MEASURE_COLUMNS = {
  usd: 'usd',
  calls: 'calls',
  unpriced_calls: 'unpricedCalls',
  traces: 'traces',
  conversations: 'conversations',
  usd_per_call: 'usdPerCall',
  usd_per_trace: 'usdPerTrace',
  usd_per_conversation: 'usdPerConversation',
} as const;

/** Formats one row per group. A dimension that has the name of a measure gets the prefix `dimension_`. */
export function formatBreakdownCsv(by: readonly string[], { rows }: Breakdown): string {
  const getColumn = (key: string) => (Object.hasOwn(MEASURE_COLUMNS, key) ? `dimension_${key}` : key);
  const table = createCsvTable([...by.map(getColumn), ...Object.keys(MEASURE_COLUMNS)]);
  const csvRows = rows.map((row) =>
    Object.fromEntries([
      ...by.map((key) => [getColumn(key), row.group[key]]),
      ...Object.entries(MEASURE_COLUMNS).map(([column, field]) => [column, toNumericCell(row[field])]),
    ]),
  );
  return table.header + table.formatRows(csvRows);
}
