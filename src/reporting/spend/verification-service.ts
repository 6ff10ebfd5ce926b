import { BUCKETS } from '../../calls/usage.js';
import { toUsd } from '../../common/money.js';
import { addDays } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import { findRowDifferences } from '../../ledger/row-differences.js';
import { COST_LINE_KEYS } from '../../ledger/totals.js';
import type { InvariantCheck } from '../../ledger/verification-service.js';
import { COST_COLUMNS, DIMENSION_PREFIX, encodeCostLine } from '../../traces/segment-codec.js';
import { listColumnNames, listSegmentDays, listSegments } from '../../traces/segment-repository.js';
import { sumAllGroups } from './breakdown.js';
import { CallGroups } from './call-groups.js';
import { SegmentCache } from './call-set-service.js';
import { sumGroupUsage, USAGE_COLUMNS } from './line-usage.js';
import { sumDailyUsage } from './spend-query-repository.js';

const USAGE_FIELDS = ['calls', 'cost', 'gatewayExcess', ...BUCKETS] as const;

async function* findSegmentViolations(db: Db): AsyncIterable<string> {
  const dimensionColumns = (await listColumnNames(db)).filter((name) => name.startsWith(DIMENSION_PREFIX));
  for (const day of await listSegmentDays(db)) {
    const range = { from: day, until: addDays(day, 1) };
    const columns = [...USAGE_COLUMNS, ...dimensionColumns];
    const calls = await new SegmentCache().load(db, await listSegments(db, range), columns).catch((error) => {
      if (!(error instanceof SyntaxError)) throw error;
    });
    if (!calls) {
      yield `A spend segment of ${day} cannot be read.`;
      continue;
    }
    const groups = new CallGroups(calls, encodeCostLine);
    const totals = await sumDailyUsage(db, range);
    yield* findRowDifferences(
      ['the spend segments', sumGroupUsage(groups)],
      ['the daily totals', totals],
      COST_LINE_KEYS,
      USAGE_FIELDS,
    );
    const expected = sumAllGroups(groups.sumMoney(COST_COLUMNS));
    for (const column of dimensionColumns) {
      const actual = sumAllGroups(groups.sumMoneyByValue(COST_COLUMNS, column));
      if (actual !== expected) yield `${day}: ${column} sums to $${toUsd(actual)}, expected $${toUsd(expected)}.`;
    }
  }
}

export const SPEND_CHECK: InvariantCheck = {
  name: 'Every grouping of spend sums to the daily totals',
  findViolations: findSegmentViolations,
};
