import { z } from 'zod';
import { getCallKey } from '../../common/call-key.js';
import { toUsd } from '../../common/money.js';
import { toPeriod } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import { getVerdictHolds } from '../../ledger/holds.js';
import { listTraceAdjustments, listTransactionsByKey } from '../../ledger/posting-query-repository.js';
import { getCallShares } from '../../ledger/shares.js';
import { findBookingPeriods } from '../../reconciliation/window-query-repository.js';
import { type CallRecord, getTotalCost } from '../../traces/records.js';
import { listPreviousRevisions } from '../../traces/trace-query-repository.js';
import { timestampSchema, usdSchema } from '../schemas.js';
import { callAttributionSchema, isOwnedBy, serializeShare, shareSchema } from './call.js';
import type { TraceView } from './trace.js';

const RECENT_REVISION_COUNT = 10;

export const postingSchema = shareSchema.extend({
  transaction: z.string(),
  seq: z.int().optional().describe("The transaction's sequence number in the chain"),
  postedAt: timestampSchema.optional(),
  period: z.string().describe('The period in which it was booked'),
});

export const previousRevisionSchema = z.object({
  revision: z.int(),
  model: z.string(),
  rateId: z.string().optional(),
  class: callAttributionSchema.shape.class,
  costUsd: usdSchema.optional(),
});

/** Every change to what is billed for the trace's calls, oldest first. */
async function loadBillingLines(db: Db, traceId: string, firstRevision: { windowId: number; calls: CallRecord[] }) {
  const bookingPeriods = await findBookingPeriods(db, firstRevision.windowId);
  const initialLines = firstRevision.calls.flatMap((call) => {
    const { spanId, principal, day } = call;
    const period = bookingPeriods[toPeriod(day)] ?? toPeriod(day);
    return getCallShares(call, getVerdictHolds(call))
      .filter((share) => share.account === 'billed' && share.amount !== 0n)
      .map((share) => ({ ...share, spanId, principal, period, transaction: `window:${firstRevision.windowId}` }));
  });
  const adjustments = await listTraceAdjustments(db, traceId);
  const adjustmentLines = adjustments.flatMap(({ moves, transactionKey }) =>
    moves.map((line) => ({ ...line, amount: BigInt(line.amount), transaction: transactionKey })),
  );
  return [...initialLines, ...adjustmentLines];
}

/** Loads the postings and previous revisions of each call in the trace. */
export async function loadCallHistory(db: Db, view: TraceView) {
  const { viewer, stored, record } = view;
  const revisions = await listPreviousRevisions(db, stored.traceId, stored.revision - RECENT_REVISION_COUNT);
  const firstRevision = revisions[0] ?? { windowId: stored.windowId, calls: record.calls };
  const billingLines = (await loadBillingLines(db, stored.traceId, firstRevision)).filter(
    (line) => isOwnedBy(viewer, line) || line.party === viewer,
  );
  const transactions = await listTransactionsByKey(db, [...new Set(billingLines.map((line) => line.transaction))]);
  const transactionsByKey = new Map(
    transactions.map(({ key, seq, postedAt }) => [key, { seq, postedAt: postedAt.toISOString() }]),
  );
  const linesByCall = Map.groupBy(billingLines, getCallKey);
  const revisionsByCall = Map.groupBy(
    revisions.flatMap(({ revision, calls }) => calls.map((call) => ({ revision, call }))),
    ({ call }) => getCallKey(call),
  );
  const currentCallKeys = new Set(view.calls.map(getCallKey));

  return {
    /** Calls that were once billed to or made by the viewer, and are no longer among its visible calls. */
    formerCalls: [...linesByCall]
      .filter(([key]) => !currentCallKeys.has(key))
      .map(([, [{ spanId, principal }]]) => ({ spanId, principal })),

    getHistory: (call: { spanId: string; principal: string }) => ({
      postings: (linesByCall.get(getCallKey(call)) ?? []).map(({ transaction, period, ...share }) => ({
        transaction,
        ...transactionsByKey.get(transaction),
        period,
        ...serializeShare(share),
      })),
      earlier: (revisionsByCall.get(getCallKey(call)) ?? []).map(({ revision, call: previousCall }) => ({
        revision,
        model: previousCall.model,
        rateId: previousCall.rateId || undefined,
        class: previousCall.verdict?.class,
        costUsd: previousCall.unpriced ? undefined : toUsd(getTotalCost(previousCall)),
      })),
    }),
  };
}
