import { describeLikelyCause } from '../attribution/reasons.js';
import type { CallClass } from '../attribution/types.js';
import type { Money } from '../common/money.js';
import type { Day } from '../common/time.js';
import { getTotalCost, type TraceRecord } from './records.js';

export interface AnomalousCall {
  traceId: string;
  spanId: string;
  principal: string;
  day: Day;
  class: CallClass;
  cost: Money;
  ratio: number | null;
  z: number | null;
  likelyCause: string;
}

export function findAnomalousCalls({ traceId, score, calls }: TraceRecord): AnomalousCall[] {
  const anomalies: AnomalousCall[] = [];
  for (const call of calls) {
    const { spanId, principal, day, verdict } = call;
    if (!verdict || verdict.class === 'normal') continue;
    const cause = describeLikelyCause(verdict.class, { reason: verdict.holds[0]?.reason, traceCalls: calls.length });
    const metrics = { ratio: verdict.ratio ?? null, z: score?.z ?? null, likelyCause: cause };
    anomalies.push({ traceId, spanId, principal, day, class: verdict.class, cost: getTotalCost(call), ...metrics });
  }
  return anomalies;
}
