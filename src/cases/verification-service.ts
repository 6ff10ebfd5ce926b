import { BUCKETS } from '../calls/usage.js';
import { getCallKey } from '../common/call-key.js';
import type { Money } from '../common/money.js';
import type { Db } from '../database/connection.js';
import { findRowDifferences } from '../ledger/row-differences.js';
import { getCallShares } from '../ledger/shares.js';
import { COST_LINE_KEYS, SHARE_KEYS, Totals } from '../ledger/totals.js';
import { countPostedSpans, listCallChargeTotals, listUsageTotals } from '../ledger/totals-repository.js';
import type { InvariantCheck } from '../ledger/verification-service.js';
import { findRates } from '../pricing/rate-repository.js';
import { calculateCost } from '../pricing/units.js';
import { decodeRecord } from '../traces/record-codec.js';
import type { CallRecord, CostLine } from '../traces/records.js';
import { scanRecords } from '../traces/trace-repository.js';
import { compareCasesWithHolds } from './case-repository.js';
import { findHolds } from './hold-repository.js';

function tryDecodeCalls({ traceId, record }: { traceId: string; record: string }): CallRecord[] | undefined {
  try {
    return decodeRecord(traceId, record).calls;
  } catch {
    return undefined;
  }
}

/** Rebuilds the daily totals from every trace record and hold, and compares them with the stored ones. */
async function* findCallViolations(db: Db): AsyncIterable<string> {
  const rates = await findRates(db);
  const totals = new Totals();
  let spanCount = 0;
  for await (const page of scanRecords(db, {})) {
    const traceIds = page.map((row) => row.traceId);
    const holdsByTrace = Map.groupBy(await findHolds(db, traceIds), (hold) => hold.traceId);
    for (const row of page) {
      spanCount += row.spans;
      const traceHolds = holdsByTrace.get(row.traceId);
      const holdsByCall = traceHolds && Map.groupBy(traceHolds, getCallKey);
      const calls = tryDecodeCalls(row);
      if (!calls) yield `The record of trace ${row.traceId} cannot be read.`;
      for (const call of calls ?? []) {
        const rate = rates.get(call.rateId);
        if (call.cost !== (rate && call.usage ? calculateCost(call.usage, rate.contracted) : 0n)) {
          yield `Call ${call.spanId} of trace ${row.traceId} does not cost its usage times its rate.`;
        }
        totals.addCall(call, 1);
        totals.addShares(call, getCallShares(call, holdsByCall?.get(getCallKey(call)) ?? []), 1);
      }
    }
  }
  yield* compareWithDailyTotals(db, totals);
  const postedSpanCount = await countPostedSpans(db);
  if (postedSpanCount !== spanCount)
    yield `The traces have ${spanCount} spans, and the daily totals ${postedSpanCount}.`;
}

async function* compareWithDailyTotals(db: Db, totals: Totals): AsyncIterable<string> {
  const usage = await listUsageTotals(db);
  const charges = await listCallChargeTotals(db);
  const usageFields = ['calls', 'cost', 'gatewayExcess', ...BUCKETS] as const;
  const chargeKeys = [...COST_LINE_KEYS, ...SHARE_KEYS];
  const costs = usage.map((row): CostLine & { amount: Money } => ({ ...row, amount: row.cost + row.gatewayExcess }));
  yield* findRowDifferences(['the calls', totals.getUsage()], ['the daily totals', usage], COST_LINE_KEYS, usageFields);
  yield* findRowDifferences(['the calls', totals.getCharges()], ['the daily totals', charges], chargeKeys, ['amount']);
  yield* findRowDifferences(
    ['the cost of calls', costs],
    ['what is billed, held or quarantined', charges],
    COST_LINE_KEYS,
    ['amount'],
  );
}

async function* findCaseViolations(db: Db): AsyncIterable<string> {
  for (const { id, totalsMatch, payersMatch } of await compareCasesWithHolds(db)) {
    if (!totalsMatch) yield `Case ${id} does not add up to its calls.`;
    if (!payersMatch) yield `Case ${id} and its calls disagree on whether it is settled.`;
  }
}

export const CALL_CHECK: InvariantCheck = {
  name: 'Every call is priced by its rate, and is billed, held or quarantined once',
  findViolations: findCallViolations,
};

export const CASE_CHECK: InvariantCheck = { name: 'Every case equals its calls', findViolations: findCaseViolations };
