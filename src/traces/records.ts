import type { Activity } from '../attribution/call-sites/trace-observations.js';
import type { Verdict } from '../attribution/types.js';
import type { TraceScore } from '../baselines/cost-baseline.js';
import type { Observation } from '../baselines/sites/observation.js';
import type { Dimensions } from '../calls/types.js';
import type { Usage } from '../calls/usage.js';
import { getCallKey } from '../common/call-key.js';
import type { Money } from '../common/money.js';
import type { Day } from '../common/time.js';
import type { UnpricedReason } from '../pricing/types.js';

/** The grouping key of daily totals. `principal` is the emitter, and `rateId` is empty for unpriced calls. */
export interface CostLine {
  day: Day;
  principal: string;
  service: string;
  provider: string;
  model: string;
  rateId: string;
}

export const pickCostLine = ({ day, principal, service, provider, model, rateId }: CostLine): CostLine => ({
  day,
  principal,
  service,
  provider,
  model,
  rateId,
});

/** An evaluated call, with everything needed to explain or reverse its charges. */
export interface CallRecord extends CostLine {
  spanId: string;
  /** The other spans that describe the same call. */
  mergedSpanIds: string[] | undefined;
  startUs: number;
  usage: Usage | undefined;
  unpriced: UnpricedReason | undefined;
  /** Cost of the usage that the emitter reported. */
  cost: Money;
  gatewayExcess: Money;
  notes: string[] | undefined;
  /** Absent for an unpriced call. */
  verdict: Verdict | undefined;
  /** What the call adds to its site's baseline, and the baseline that it was tested against. */
  observation?: Observation | undefined;
  /** `cost` under the other reading, if nothing decides whether the input count includes cache. */
  alternativeCost?: Money | undefined;
  dimensions?: Dimensions | undefined;
}

export const getTotalCost = (call: CallRecord): Money => call.cost + call.gatewayExcess;

/** Returns the call whose observation decided this call's verdict: the one in which its excess entered, or itself. */
export function getDecidingCall(call: CallRecord, findCall: (callKey: string) => CallRecord | undefined) {
  const spanId = call.verdict?.originSpanId;
  return spanId === undefined ? call : findCall(getCallKey({ spanId, principal: call.principal }));
}

/** A request that a response cache answered. It is not a call, and costs nothing. */
export interface CacheHit extends Pick<CostLine, 'day' | 'principal' | 'service'> {
  /** What the call would have cost, or 0 if that is unknown. */
  saved: Money;
}

/** One revision of an evaluated trace. */
export interface TraceRecord {
  traceId: string;
  day: Day;
  agent: string;
  score: TraceScore | undefined;
  calls: CallRecord[];
  cacheHits?: CacheHit[] | undefined;
  activity?: Activity[] | undefined;
}

export function listObservations({ calls, activity }: TraceRecord): Observation[] {
  const observations: Observation[] = activity ? [...activity] : [];
  for (const { observation } of calls) if (observation) observations.push(observation);
  return observations;
}
