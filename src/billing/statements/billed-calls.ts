import { compareText } from '../../common/compare.js';
import { type Money, sumMoney } from '../../common/money.js';
import { type Day, type Period, toPeriod } from '../../common/time.js';
import { getVerdictHolds } from '../../ledger/holds.js';
import { type CostShare, getCallShares } from '../../ledger/shares.js';
import { decodeRecord } from '../../traces/record-codec.js';
import { type CallRecord, type CostLine, pickCostLine } from '../../traces/records.js';

/** One call's amount in one line of one statement. */
export interface BilledCall extends CostLine, CostShare {
  traceId: string;
  /** The call's record at its last change that was booked in or before the period. */
  call: CallRecord;
  /** The transactions that sum to `amount`. */
  postings: { transaction: string; amount: Money }[];
}

export interface BilledScope {
  period: Period;
  principal?: string | undefined;
  day?: Day | undefined;
  /** Strings that the trace records must contain. Like `settledOnly`, this only narrows the search: callers still filter. */
  mentions?: string[];
  /** Search only for amounts that cases settled, which are never part of a trace's first posting. */
  settledOnly?: boolean;
  /** The first trace id to include. */
  fromTrace?: string | undefined;
}

export interface TraceRevision {
  traceId: string;
  revision: number;
  record: string;
  windowId: number;
}

/** For each window id, the period in which it booked the calls of each closed period. */
export type BookingPeriodsByWindow = ReadonlyMap<number, Record<Period, Period> | null>;

/** One transaction's change to one call's billed amount. */
export type CallPosting = CostLine & CostShare & { spanId: string; transaction: string };

const getCallKey = (call: CostLine & { spanId: string }): string =>
  [call.spanId, call.principal, call.day, call.service, call.provider, call.model, call.rateId].join('\0');

const getPostingKey = (posting: CallPosting): string =>
  [getCallKey(posting), posting.party, posting.item, posting.counterparty, posting.caseId].join('\0');

/** Sums the part of a trace's first posting that was booked in `period` with its `adjustments` in that period. */
export function calculateBilledCalls(
  period: Period,
  revisions: readonly TraceRevision[],
  bookingPeriods: BookingPeriodsByWindow,
  adjustments: readonly CallPosting[],
): BilledCall[] {
  const calls = new Map<string, CallRecord>();
  const firstPostings: CallPosting[] = [];
  for (const { traceId, revision, record, windowId } of revisions.toSorted((a, b) => a.revision - b.revision)) {
    for (const call of decodeRecord(traceId, record).calls) {
      const bookedIn = bookingPeriods.get(windowId)?.[toPeriod(call.day)] ?? toPeriod(call.day);
      if (bookedIn <= period) calls.set(getCallKey(call), call);
      if (revision > 1 || bookedIn !== period) continue;
      for (const share of getCallShares(call, getVerdictHolds(call))) {
        if (share.account !== 'billed') continue;
        firstPostings.push(
          Object.assign(pickCostLine(call), share, { spanId: call.spanId, transaction: `window:${windowId}` }),
        );
      }
    }
  }
  const { traceId } = revisions[0] as TraceRevision;
  return [...Map.groupBy(firstPostings.concat(adjustments), getPostingKey)]
    .sort(([a], [b]) => compareText(a, b))
    .map(([, group]) =>
      Object.assign(group[0], {
        traceId,
        call: calls.get(getCallKey(group[0])) as CallRecord,
        amount: sumMoney(group.map((posting) => posting.amount)),
        postings: group.map(({ transaction, amount }) => ({ transaction, amount })),
      }),
    )
    .filter(({ amount }) => amount !== 0n);
}
