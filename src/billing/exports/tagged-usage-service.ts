import { compareText } from '../../common/compare.js';
import type { Day, Period } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import { CallGroups } from '../../reporting/spend/call-groups.js';
import { SegmentCache } from '../../reporting/spend/call-set-service.js';
import { sumGroupUsage, USAGE_COLUMNS } from '../../reporting/spend/line-usage.js';
import { CONVERSATION_KEY } from '../../reporting/spend/spend-keys.js';
import { loadSpendKeys } from '../../reporting/spend/spend-service.js';
import { encodeCostLine, getDimensionColumn } from '../../traces/segment-codec.js';
import { listBookedSegments } from '../../traces/segment-repository.js';
import { isEmptyUsage, subtractUsage, type TaggedUsage } from './tagged-usage.js';

/**
 * Returns the usage of `day` that `period` booked, for each line and set of dimension values. It leaves out the
 * conversation, which would give nearly every call its own rows.
 */
export async function findTaggedUsage(db: Db, period: Period, day: Day, principal?: string): Promise<TaggedUsage[]> {
  const names = (await loadSpendKeys(db)).dimensions.filter((name) => name !== CONVERSATION_KEY);
  const columns = names.map(getDimensionColumn);
  const headers = await listBookedSegments(db, day);
  const cache = new SegmentCache();

  async function sumBooked(isIncluded: (bookedIn: Period) => boolean): Promise<Map<string, TaggedUsage>> {
    const calls = await cache.load(
      db,
      headers.filter((header) => isIncluded(header.period)),
      [...USAGE_COLUMNS, ...columns],
    );
    const groups = new CallGroups(calls, (line) =>
      (principal ?? line.principal) === line.principal ? encodeCostLine(line) : undefined,
    );
    for (const column of columns) groups.split(column);
    const totals = new Map<string, TaggedUsage>();
    for (const { values, ...usage } of sumGroupUsage(groups)) {
      const entries = names.flatMap((name, index) => (values[index] ? [[name, values[index]] as const] : []));
      if (entries.length > 0)
        totals.set(encodeCostLine(usage) + JSON.stringify(entries), {
          ...usage,
          dimensions: Object.fromEntries(entries),
        });
    }
    return totals;
  }

  // What a period booked is the day's state at its end, minus the state at its start.
  const totals = await sumBooked((bookedIn) => bookedIn <= period);
  for (const [key, before] of await sumBooked((bookedIn) => bookedIn < period))
    totals.set(key, subtractUsage(totals.get(key) ?? subtractUsage(before, [before]), [before]));
  return [...totals]
    .sort(([a], [b]) => compareText(a, b))
    .map(([, usage]) => usage)
    .filter((usage) => !isEmptyUsage(usage));
}
