import { createCsvTable, toNumericCell } from '../exports/csv-table.js';
import type { Statement } from './statement-schema.js';

// biome-ignore format: one name per line would hide the row layout
const TABLE = createCsvTable([
  'period', 'statement', 'status', 'principal', 'cost_centre', 'line', 'day', 'corrects', 'service', 'provider', 'model',
  'item', 'counterparty', 'case', 'description', 'usd', 'outside_total_usd', 'currency', 'converted',
]);

/**
 * The `usd` column sums to the amount due, or on a draft to the total. Amounts outside the total are in
 * `outside_total_usd`.
 */
export function formatStatementCsv(statement: Statement): string {
  const { period, number, status, principal, costCentre, roundingUsd, lines, outside, converted } = statement;
  const rows = [
    ...lines.map(({ id, caseId, usd, ...line }) => ({
      ...line,
      line: id,
      case: caseId,
      usd: toNumericCell(usd),
      converted: toNumericCell(converted?.lines[id]),
    })),
    ...(roundingUsd === null
      ? []
      : [
          {
            item: 'rounding',
            description: 'Rounding to cents',
            usd: toNumericCell(roundingUsd),
            converted: toNumericCell(converted?.rounding),
          },
        ]),
    ...outside.cases.map(({ id, kind, period: casePeriod, emitter, respondent, usd }) => ({
      item: emitter !== principal ? 'claimed' : kind === 'quarantine' ? 'quarantined' : 'held',
      counterparty: emitter === principal ? respondent : emitter,
      case: id,
      description: `Open ${kind} on calls of ${casePeriod}`,
      outside_total_usd: toNumericCell(usd),
    })),
    ...outside.unpriced.map(({ service, provider, model, calls }) => ({
      ...{ service, provider, model, item: 'unpriced' },
      description: `Calls without a price: ${calls}`,
    })),
  ];
  const commonColumns = {
    period,
    statement: number,
    status,
    principal,
    cost_centre: costCentre,
    currency: converted?.currency,
  };
  return TABLE.header + TABLE.formatRows(rows.map((row) => ({ ...commonColumns, ...row })));
}
