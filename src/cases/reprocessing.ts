import { getCallKey } from '../common/call-key.js';
import { toPeriod } from '../common/time.js';
import { attachHoldToCall, type CallHold } from '../ledger/holds.js';
import type { CallRecord } from '../traces/records.js';
import {
  getAdditionalHolds,
  hasSameParties,
  isFixedHold,
  repriceGatewayHold,
  rescaleFixedHolds,
} from './hold-rules.js';

/**
 * One call before and after its trace was reprocessed. `before` is undefined for a new call, and `after` for a removed
 * one.
 */
export interface CallChange<Stored extends CallHold> {
  before: CallRecord | undefined;
  after: CallRecord | undefined;
  holdsBefore: Stored[];
  /** Holds that stay in their case, possibly with new amounts. The rest of `holdsBefore` are released. */
  kept: Stored[];
  added: CallHold[];
}

/** A call keeps its identity when another of its merged spans becomes its primary span. */
function getPreviousCallKey(
  call: CallRecord,
  knownKeys: ReadonlySet<string>,
  currentKeys: ReadonlySet<string>,
): string {
  if (knownKeys.has(getCallKey(call))) return getCallKey(call);
  const mergedKeys = call.mergedSpanIds?.map((spanId) => getCallKey({ spanId, principal: call.principal }));
  return mergedKeys?.find((key) => knownKeys.has(key) && !currentKeys.has(key)) ?? getCallKey(call);
}

export function diffCalls<Stored extends CallHold>(
  previousCalls: readonly CallRecord[],
  currentCalls: readonly CallRecord[],
  holds: readonly Stored[],
  hasSameSpans: boolean,
): CallChange<Stored>[] {
  const holdsByCall = Map.groupBy(holds, getCallKey);
  const before = new Map(previousCalls.map((call) => [getCallKey(call), call]));
  const knownKeys = new Set([...before.keys(), ...holdsByCall.keys()]);
  const currentKeys = new Set(currentCalls.map(getCallKey));
  const after = new Map<string, CallRecord>();
  for (const call of currentCalls) {
    const key = getPreviousCallKey(call, knownKeys, currentKeys);
    after.set(after.has(key) ? getCallKey(call) : key, call);
  }
  return [...new Set([...knownKeys, ...after.keys()])].map((key) =>
    diffCall(before.get(key), after.get(key), holdsByCall.get(key) ?? [], hasSameSpans),
  );
}

function diffCall<Stored extends CallHold>(
  before: CallRecord | undefined,
  after: CallRecord | undefined,
  holdsBefore: Stored[],
  hasSameSpans: boolean,
): CallChange<Stored> {
  const rebased = holdsBefore
    .filter(isFixedHold)
    .map((hold) => (hasSameSpans && before && after ? repriceGatewayHold(hold, before, after) : hold));
  const fixedHolds = rescaleFixedHolds(rebased, before?.cost ?? 0n, after).filter(
    (hold) => hold.decided || hold.held > 0n,
  );
  if (!after) return { before, after, holdsBefore, kept: fixedHolds, added: [] };

  const kept = fixedHolds.map((hold) => attachHoldToCall(hold, after));
  const added: CallHold[] = [];
  for (const verdictHold of getAdditionalHolds(fixedHolds, after)) {
    const stored = holdsBefore.find(
      (hold) => !isFixedHold(hold) && hasSameParties(hold, verdictHold) && toPeriod(hold.day) === toPeriod(after.day),
    );
    if (stored) kept.push(attachHoldToCall({ ...stored, ...verdictHold }, after));
    else added.push(attachHoldToCall(verdictHold, after));
  }
  return { before, after, holdsBefore, kept, added };
}
