import { type RawBuilder, sql } from 'kysely';
import { addDays, type Day, type Period, toPeriod } from '../../common/time.js';
import { isTraceIn } from '../../database/bulk.js';
import type { Db } from '../../database/connection.js';
import { IS_CALL_CHARGE } from '../../ledger/totals-repository.js';
import { buildTraceCondition } from '../../traces/trace-repository.js';
import type { BilledScope, BookingPeriodsByWindow, CallPosting, TraceRevision } from './billed-calls.js';
import { selectBilledTotals } from './statement-repository.js';

const TRACE_BATCH_SIZE = 250;

interface BilledDayRange {
  firstDay: Day;
  lastDay: Day;
}

/** Returns the first and last day of the billed calls in `scope`, for each month in which they were made. */
export const findBilledDayRanges = (db: Db, { period, principal, day }: BilledScope): Promise<BilledDayRange[]> =>
  selectBilledTotals(db, period, principal)
    .select([sql<Day>`min(day)`.as('firstDay'), sql<Day>`max(day)`.as('lastDay')])
    .where(IS_CALL_CHARGE)
    .$if(day !== undefined, (query) => query.where('day', '=', day ?? ''))
    .groupBy(sql`date_trunc('month', day)`)
    .execute();

/** Selects the traces whose first posting may have been booked in the period, and those that were adjusted in it. */
function selectCandidateTraces(scope: BilledScope, ranges: readonly BilledDayRange[]): RawBuilder<unknown> {
  const { period, principal, day, fromTrace } = scope;
  const mentions = [...(scope.mentions ?? []), ...(principal === undefined ? [] : [principal])];
  const isFromCursor = fromTrace ? sql`trace_id >= ${fromTrace}` : sql`true`;
  const firstPostings = (scope.settledOnly ? [] : ranges).flatMap(({ firstDay, lastDay }) => {
    const usagePeriod = toPeriod(firstDay);
    const isCorrection = sql`window_id in (select id from windows where booked_in ->> ${usagePeriod} = ${period})`;
    const isFirstPosting = sql`revision = 1 and ${isFromCursor} and ${usagePeriod === period ? sql`true` : isCorrection}`;
    const days = { from: firstDay, until: addDays(lastDay, 1) };
    return [
      sql`select trace_id from traces where ${isFirstPosting} and ${buildTraceCondition({ ...days, mentions })}`,
      // A reprocessed trace may have moved to other days. If that changed any amount, its adjustments have the old days.
      sql`select trace_id from earlier_records where ${isFirstPosting} and ${buildTraceCondition({ mentions })} and trace_id in (
        select trace_id from traces where revision > 1 and ${buildTraceCondition(days)}
        union all select trace_id from adjustments where jsonb_path_exists(
          moves, '$[*] ? (@.day >= $from && @.day < $until)', ${JSON.stringify(days)}::jsonb))`,
    ];
  });
  const adjustmentFilter = JSON.stringify([{ period, party: principal, day }]);
  const adjusted = sql`select distinct trace_id from adjustments where ${isFromCursor} and moves @> ${adjustmentFilter}::jsonb`;
  return sql`${sql.join([...firstPostings, adjusted], sql` union `)} order by trace_id`;
}

/** Yields the ids of the traces that may have billed calls in `scope`, in order. The cursor requires a transaction. */
export async function* scanBilledTraceIds(
  db: Db,
  scope: BilledScope,
  ranges: readonly BilledDayRange[],
): AsyncGenerator<string[]> {
  await sql`declare billed_traces no scroll cursor for ${selectCandidateTraces(scope, ranges)}`.execute(db);
  for (;;) {
    const { rows } = await sql<{ traceId: string }>`fetch ${sql.lit(TRACE_BATCH_SIZE)} from billed_traces`.execute(db);
    if (rows.length === 0) break;
    yield rows.map((row) => row.traceId);
  }
  await sql`close billed_traces`.execute(db);
}

/** Returns the current and previous records of these traces, in no order. */
export async function findTraceRevisions(db: Db, traceIds: readonly string[]): Promise<TraceRevision[]> {
  const isRequested = isTraceIn('traceId', traceIds);
  const { rows } = await sql<TraceRevision>`
    select trace_id, revision, record, window_id from traces where ${isRequested}
    union all select trace_id, revision, record, window_id from earlier_records where ${isRequested}`.execute(db);
  return rows;
}

export async function findWindowBookingPeriods(
  db: Db,
  windowIds: ReadonlySet<number>,
): Promise<BookingPeriodsByWindow> {
  const windows = await db
    .selectFrom('windows')
    .select(['id', 'bookedIn'])
    .where(sql<boolean>`id = any(${[...windowIds]}::bigint[])`)
    .execute();
  return new Map(windows.map((window) => [window.id, window.bookedIn]));
}

/** Returns the adjustment lines booked in `period`, by trace id, oldest first. */
export async function findAdjustmentPostings(
  db: Db,
  period: Period,
  traceIds: readonly string[],
): Promise<Map<string, CallPosting[]>> {
  const rows = await db
    .selectFrom('adjustments')
    .selectAll()
    .where(isTraceIn('traceId', traceIds))
    .orderBy('id')
    .execute();
  const postingsByTrace = new Map<string, CallPosting[]>();
  for (const { traceId, moves: lines, transactionKey } of rows) {
    for (const line of lines) {
      if (line.period !== period) continue;
      postingsByTrace
        .getOrInsert(traceId, [])
        .push({ ...line, amount: BigInt(line.amount), transaction: transactionKey });
    }
  }
  return postingsByTrace;
}
