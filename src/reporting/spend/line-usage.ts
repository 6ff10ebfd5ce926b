import { BUCKETS, createEmptyUsage } from '../../calls/usage.js';
import type { UsageTotal } from '../../ledger/totals.js';
import {
  COST_COLUMNS,
  ColumnWriter,
  type EncodedSegment,
  EXCESS_COLUMNS,
  encodeCostLine,
  LINE_COLUMN,
  UNPRICED_COLUMN,
} from '../../traces/segment-codec.js';
import { CALL_COUNT_COLUMN, type CallGroups } from './call-groups.js';

// Conversions between segments and the shape of the daily totals.

export const USAGE_COLUMNS = [...BUCKETS, ...EXCESS_COLUMNS];

/** Returns the totals of each group that has calls, on one of its lines, with the values that it was split by. */
export function sumGroupUsage(groups: CallGroups): (UsageTotal & { values: (string | null)[] })[] {
  const [calls, costs, excesses] = [
    groups.countCalls(),
    groups.sumMoney(COST_COLUMNS),
    groups.sumMoney(EXCESS_COLUMNS),
  ];
  const buckets = BUCKETS.map((bucket) => [bucket, groups.sum(bucket)] as const);
  const totals = [];
  for (let group = 1; group <= groups.groupCount; group++) {
    if (calls[group] === 0) continue;
    const { line, values } = groups.describe(group);
    const usage = createEmptyUsage();
    for (const [bucket, sums] of buckets) usage[bucket] = sums[group] as number;
    const gatewayExcess = excesses.get(group);
    const cost = costs.get(group) - gatewayExcess;
    totals.push({ ...line, ...usage, calls: calls[group] as number, cost, gatewayExcess, values });
  }
  return totals;
}

/** Encodes daily totals as one segment, in which a row stands for many calls and has no trace or dimensions. */
export function encodeTotalsSegment(totals: readonly UsageTotal[]): EncodedSegment {
  const writer = new ColumnWriter();
  for (const total of totals) {
    writer.rowCount += 1;
    writer.setLabel(LINE_COLUMN, encodeCostLine(total));
    writer.setNumber(CALL_COUNT_COLUMN, total.calls);
    writer.setNumber(UNPRICED_COLUMN, total.rateId === '' ? total.calls : 0);
    writer.setMoney(COST_COLUMNS, total.cost + total.gatewayExcess);
    writer.setMoney(EXCESS_COLUMNS, total.gatewayExcess);
    for (const bucket of BUCKETS) writer.setNumber(bucket, total[bucket]);
  }
  return { day: '', callCount: writer.rowCount, columns: writer.encode() };
}
