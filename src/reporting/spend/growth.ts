import { compareText } from '../../common/compare.js';
import { type Money, sumMoney, toUsd } from '../../common/money.js';
import type { CostLine } from '../../traces/records.js';
import { compareAmountsDescending } from '../report.js';

/** Claims on one cost line for input that another principal added. The ids are those of one of their calls. */
export interface CausedCost extends CostLine {
  causedBy: string;
  claim: Money;
  calls: number;
  excessTokens: number;
  traceId: string;
  spanId: string;
  causeSpanId: string | null;
  caseId: string;
}

const groupByCause = (rows: readonly CausedCost[]) =>
  Map.groupBy(rows, (row) => JSON.stringify([row.principal, row.service, row.model, row.causedBy]));

const sumClaims = (rows: readonly CausedCost[]): Money => sumMoney(rows.map((row) => row.claim));

/** Lists the services and models on which another principal caused more cost than before, largest growth first. */
export function findCausedGrowth(previous: readonly CausedCost[], later: readonly CausedCost[], limit: number) {
  const previousByCause = groupByCause(previous);
  return [...groupByCause(later)]
    .map(([key, rows]) => {
      const previousRows = previousByCause.get(key) ?? [];
      return { rows, previousRows, change: sumClaims(rows) - sumClaims(previousRows) };
    })
    .filter(({ change }) => change > 0n)
    .sort((a, b) => compareAmountsDescending(a.change, b.change))
    .slice(0, limit)
    .map(({ rows, previousRows, change }) => {
      const first = [...previousRows, ...rows].reduce((min, row) => (compareText(row.day, min.day) < 0 ? row : min));
      const { principal, service, model, causedBy, day: since, traceId, spanId, causeSpanId, caseId } = first;
      return {
        ...{ principal, service, model, causedBy, since, traceId, spanId, causeSpanId, caseId },
        changeUsd: toUsd(change),
        calls: rows.reduce((total, row) => total + row.calls, 0),
        excessTokens: rows.reduce((total, row) => total + row.excessTokens, 0),
      };
    });
}
