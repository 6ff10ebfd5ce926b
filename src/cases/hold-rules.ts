import { type Money, minMoney, sumMoney } from '../common/money.js';
import { type CaseParties, getVerdictHolds, type HoldRecord, NO_HOLDS } from '../ledger/holds.js';
import { type CallRecord, getTotalCost } from '../traces/records.js';

export const hasSameParties = (a: CaseParties, b: CaseParties): boolean =>
  a.kind === b.kind && a.emitter === b.emitter && a.respondent === b.respondent;

/** A hold is fixed once it is decided or contested: a new verdict cannot release it. */
export const isFixedHold = (hold: HoldRecord): boolean => hold.decided === true || hold.kind === 'contest';

/**
 * Scales fixed holds so that each keeps its proportion of `call.cost`. `gatewayExcess` is excluded, because another
 * principal's figures may move money only into a new case.
 */
export function rescaleFixedHolds<H extends HoldRecord>(
  fixedHolds: readonly H[],
  costBefore: Money,
  call: CallRecord | undefined,
): H[] {
  const cost = call?.cost ?? 0n;
  let remainingCost = call ? getTotalCost(call) : 0n;
  return fixedHolds.map((hold) => {
    const basis = hold.basis ?? { cost: costBefore, held: hold.held, claim: hold.claim };
    const held = minMoney(remainingCost, basis.cost === 0n ? basis.held : (basis.held * cost) / basis.cost);
    remainingCost -= held;
    if (held === hold.held && cost === costBefore) return hold;
    return { ...hold, basis, held, claim: basis.held === 0n ? 0n : (basis.claim * held) / basis.held };
  });
}

/** For a change of rates only: scales a quarantine of gateway-reported usage to the new cost of that usage. */
export function repriceGatewayHold<H extends HoldRecord>(hold: H, before: CallRecord, after: CallRecord): H {
  const getCoveredCost = (call: CallRecord) =>
    hold.reason === 'gateway-excess' ? call.gatewayExcess : getTotalCost(call);
  const isGatewayQuarantine = hold.kind === 'quarantine' && before.gatewayExcess + after.gatewayExcess > 0n;
  if (!isGatewayQuarantine || getCoveredCost(before) === 0n || after.unpriced) return hold;
  const held = (hold.held * getCoveredCost(after)) / getCoveredCost(before);
  return { ...hold, basis: { cost: after.cost, held, claim: held } };
}

/** Returns the holds that the verdict of `call` may add to `fixedHolds`. */
export function getAdditionalHolds(fixedHolds: readonly HoldRecord[], call: CallRecord): readonly HoldRecord[] {
  const verdictHolds = getVerdictHolds(call);
  if (fixedHolds.length === 0) return verdictHolds;
  let remainingCost = getTotalCost(call) - sumMoney(fixedHolds.map((hold) => hold.held));
  // Rescaling leaves a rounding remainder of up to one picodollar per hold, which must not open a case.
  if (remainingCost < fixedHolds.length) return NO_HOLDS;

  const quarantineFirst = verdictHolds.toSorted(
    (a, b) => Number(b.kind === 'quarantine') - Number(a.kind === 'quarantine'),
  );
  return quarantineFirst.flatMap((hold) => {
    const decidedHolds = fixedHolds.filter((other) => other.kind !== 'contest' && other.respondent === hold.respondent);
    const hasGatewayExcess = hold.kind === 'quarantine' && call.gatewayExcess > 0n;
    if (decidedHolds.length > 0 && !hasGatewayExcess) return [];
    const held = minMoney(remainingCost, hold.held - sumMoney(decidedHolds.map((other) => other.held)));
    if (held <= decidedHolds.length) return [];
    remainingCost -= held;
    return [{ ...hold, held, claim: (hold.claim * held) / hold.held }];
  });
}
