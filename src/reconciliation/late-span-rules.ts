// Spans that arrive after their trace was posted may complete a call's evidence. They may not improve their sender's
// position, or move cost onto a principal that did not send them.
import { type CallWithCost, createCharges, createClaimHolds, createQuarantineHold } from '../attribution/amounts.js';
import { findGatewaySpanIds } from '../attribution/exposure.js';
import { type HoldReason, UNCERTAIN_CALL_REASONS } from '../attribution/reasons.js';
import type { AttributionRules } from '../attribution/rules.js';
import type { Hold, Verdict } from '../attribution/types.js';
import type { Call } from '../calls/types.js';
import { getObservedInput } from '../calls/usage.js';
import { getCallKey } from '../common/call-key.js';
import type { PricedCall } from '../pricing/types.js';
import type { CallRecord } from '../traces/records.js';
import { LateSpans } from './late-spans.js';
import type { WindowTrace } from './types.js';

/** Bounds the size of a verdict. One stored sender is enough to keep it. */
const MAX_OVERRULED_SENDERS = 8;

const isGatewayHold = ({ reason }: Hold): boolean => reason === 'gateway-excess';
const listExcessHolds = ({ holds }: Verdict): Hold[] => holds.filter((hold) => !isGatewayHold(hold));
const isClaim = (hold: Hold): boolean => hold.kind !== 'quarantine';

/** Returns the input tokens that each principal pays for or must answer for. Tokens do not change with rates. */
function calculateLiabilities(verdict: Verdict, emitter: string, observed: number): Map<string, number> {
  const liabilities = new Map([[emitter, observed]]);
  const transfer = (principal: string, tokens: number) => {
    liabilities.set(principal, (liabilities.get(principal) ?? 0) + tokens);
    liabilities.set(emitter, (liabilities.get(emitter) ?? 0) - tokens);
  };
  for (const hold of verdict.holds) if (isClaim(hold)) transfer(hold.respondent, hold.excessTokens ?? 0);
  const sharePayers = new Set(verdict.charges.flatMap(({ item, payer }) => (item === 'share' ? payer : [])));
  for (const { supplier, tokens } of verdict.split?.inherited ?? [])
    if (sharePayers.has(supplier)) transfer(supplier, tokens);
  return liabilities;
}

interface VerdictChange {
  call: Call;
  before: CallRecord & { verdict: Verdict };
  after: CallRecord & { verdict: Verdict };
}

/** Whether the change follows from an expected input that no other principal's span can influence. */
function isExplainedByExpectedInput({ call, before, after }: VerdictChange): boolean {
  const { expected, split } = after.verdict;
  if (!expected || expected.from === 'messages') return false;
  if (expected.from === 'declared' && expected.tokens !== call.context?.declaredTokens) return false;
  if (expected.from === 'baseline' && before.observation && before.observation.seriesId !== after.observation?.seriesId)
    return false;
  const previousHolds = listExcessHolds(before.verdict);
  if (previousHolds.length === 0) return false;
  const isNormal = listExcessHolds(after.verdict).length === 0 && !split?.excess;
  return isNormal || !before.verdict.expected;
}

/** Returns the senders whose late spans must not change the verdict, or undefined if the change stands. */
function findOverruledSenders(change: VerdictChange, lateSpans: LateSpans): string[] | undefined {
  const { call, before, after } = change;
  const emitter = call.span.principal;
  const overruled = before.verdict.overruledSenders ?? [];
  const isSender = (principal: string) => lateSpans.senders.has(principal) || overruled.includes(principal);
  const observed = call.usage ? getObservedInput(call.usage) : 0;
  const previous = calculateLiabilities(before.verdict, emitter, observed);
  const current = calculateLiabilities(after.verdict, emitter, observed);
  const principals = [...new Set([...previous.keys(), ...current.keys()])];
  const getIncrease = (principal: string) => (current.get(principal) ?? 0) - (previous.get(principal) ?? 0);
  const [previousHolds, holds] = [listExcessHolds(before.verdict), listExcessHolds(after.verdict)];

  const tiedSenders = lateSpans.listTiedSenders(call, after.verdict);
  // The emitter's other spans are evidence too, but do not revive what was overruled, except to bill the emitter.
  if (lateSpans.hasNewSpanFrom(emitter) && (overruled.length === 0 || holds.length === 0)) tiedSenders.push(emitter);
  const gainingSenders = principals.filter(
    (principal) =>
      isSender(principal) &&
      getIncrease(principal) < 0 &&
      !tiedSenders.some((sender) => sender !== principal || sender === emitter),
  );
  if (gainingSenders.length > 0) return [...new Set([...overruled, ...gainingSenders])];
  if (tiedSenders.length > 0) return undefined;

  // Any other sender may only take cost upon itself.
  const isAdmission = (hold: Hold) =>
    isClaim(hold) && isSender(hold.respondent) && lateSpans.sharesRoot(call, hold.respondent);
  const isUnbilled = previousHolds.length === 0 && !holds.every(isAdmission);
  // An unrelated span from the emitter is no consent to what an overruled sender's span would cost it.
  const isVolunteer = (principal: string) => isSender(principal) && (principal !== emitter || overruled.length === 0);
  const harmsOthers = principals.some((principal) => !isVolunteer(principal) && getIncrease(principal) > 0);
  // A claim that was inferred from there being one suspect stays held, as a quarantine, when a second is relayed.
  const addsSuspect =
    previousHolds.length > 0 &&
    overruled.length === 0 &&
    holds[0]?.reason === 'several-suspects' &&
    lateSpans.senders.values().every((sender) => lateSpans.isRelayed(sender) && lateSpans.sharesRoot(call, sender));
  if (!isUnbilled && (!harmsOthers || addsSuspect)) return undefined;
  return [...new Set([...overruled, ...lateSpans.senders.values().take(MAX_OVERRULED_SENDERS)])];
}

/** Returns `verdict` with its amounts calculated again for the call's current cost. */
function repriceVerdict(
  verdict: Verdict,
  callWithCost: CallWithCost,
  gatewayHold: Hold | undefined,
  rules: AttributionRules,
): Verdict {
  const [first, ...others] = listExcessHolds(verdict);
  const gatewayHolds = gatewayHold ? [gatewayHold] : [];
  if (!first) return { ...verdict, charges: createCharges(callWithCost, verdict.split, rules), holds: gatewayHolds };
  if (first.kind === 'quarantine') {
    const held = callWithCost.cost + (gatewayHold?.held ?? 0n);
    return { ...verdict, holds: [{ ...first, held, claim: held }] };
  }
  const claims = [first, ...others].map(({ respondent, excessTokens = 0, causes, reason }) => ({
    supplier: respondent,
    tokens: excessTokens,
    causes: new Map(causes.map((spanId) => [spanId, 0])),
    reason: reason as HoldReason,
  }));
  const holds = createClaimHolds(
    first.kind,
    { claims, evidence: first.evidence ?? 'inferred' },
    callWithCost,
    rules.book,
  );
  return { ...verdict, holds: [...holds, ...gatewayHolds] };
}

const questionsCost = ({ reason }: Hold): boolean =>
  reason === 'gateway-only' || UNCERTAIN_CALL_REASONS.includes(reason);

/** A call with other usage, or one whose cost is itself in question, is evaluated again without restriction. */
const isComparable = (before: CallRecord, after: CallRecord): boolean =>
  [before, after].every(({ verdict, cost }) => verdict && cost > 0n && !verdict.holds.some(questionsCost)) &&
  before.usage !== undefined &&
  after.usage !== undefined &&
  getObservedInput(before.usage) === getObservedInput(after.usage);

/** Restores, in `records`, each previous verdict that late spans are not allowed to change. */
export function overruleLateSpans(
  input: WindowTrace,
  pricedCalls: readonly PricedCall[],
  records: CallRecord[],
  rules: AttributionRules,
): void {
  const previousCalls = new Map(input.previous?.record.calls.map((call) => [getCallKey(call), call]));
  let lateSpans: LateSpans | undefined;
  for (const [index, { call, price }] of pricedCalls.entries()) {
    const after = records[index] as CallRecord;
    const spanIds = [after.spanId, ...(after.mergedSpanIds ?? [])];
    const before = spanIds
      .map((spanId) => previousCalls.get(getCallKey({ spanId, principal: after.principal })))
      .find(Boolean);
    if (!before || !price.rate || !call.usage || !isComparable(before, after)) continue;
    const change = { call, before, after } as VerdictChange;
    if (!input.lateCopies?.length && !change.before.verdict.overruledSenders) continue;
    if (isExplainedByExpectedInput(change)) continue;

    lateSpans ??= new LateSpans(
      input,
      pricedCalls.map((priced) => priced.call),
    );
    const overruledSenders = findOverruledSenders(change, lateSpans);
    if (!overruledSenders?.length) continue;
    const { gatewayExcess, cost } = after;
    const gatewayHold =
      gatewayExcess > 0n
        ? createQuarantineHold(call, gatewayExcess, 'gateway-excess', findGatewaySpanIds(input.trace, call))
        : undefined;
    const verdict = repriceVerdict(
      change.before.verdict,
      { call, usage: call.usage, rate: price.rate, cost },
      gatewayHold,
      rules,
    );
    after.verdict = {
      ...verdict,
      overruledSenders,
      notes: [...new Set([...(verdict.notes ?? []), 'late-span-overruled'])],
    };
  }
}
