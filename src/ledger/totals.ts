import { CACHE_CONVENTION_NOTES } from '../calls/cache-conventions.js';
import { findUnrecognizedSpans } from '../calls/corrections/missing-calls.js';
import { isStrayWrapper } from '../calls/find-calls.js';
import type { Trace } from '../calls/types.js';
import { BUCKETS, createEmptyUsage, type Usage } from '../calls/usage.js';
import type { Money } from '../common/money.js';
import { type Day, toDay } from '../common/time.js';
import { type CallRecord, type CostLine, getTotalCost, pickCostLine, type TraceRecord } from '../traces/records.js';
import { attachHoldToCall, type CallHold, getVerdictHolds } from './holds.js';
import { type CostShare, getCallShares } from './shares.js';

/** The fields of `CostLine`, and those of `CostShare` but its amount. Stored row ids are hashes of them in this order. */
export const COST_LINE_KEYS = ['day', 'principal', 'service', 'provider', 'model', 'rateId'] as const;
export const SHARE_KEYS = ['account', 'party', 'item', 'counterparty', 'caseId'] as const;

export interface UsageTotal extends CostLine, Usage {
  calls: number;
  cost: Money;
  gatewayExcess: Money;
}

export interface ChargeTotal extends CostLine, CostShare {}

/**
 * A count of spans, of calls by class, or of a data quality issue, with the cost of the affected calls. The amount
 * of an `alternative` is the change in that cost if the assumption of the note with its code is wrong.
 */
export interface Counter {
  day: Day;
  principal: string;
  service: string;
  kind: 'spans' | 'class' | 'note' | 'unpriced' | 'merged' | 'sampled' | 'cached' | 'alternative';
  code: string;
  detail: string;
  count: number;
  amount: Money;
}

/** 1 adds an amount; -1 reverses an amount that was added before. */
export type Sign = 1 | -1;

interface LineTotals {
  calls: number;
  cost: Money;
  gatewayExcess: Money;
  usage: Usage;
  line: CostLine;
  shares: CostShare[];
}

/**
 * Totals of one service on one day. Looked up through nested maps, which is faster than building a string key per call.
 */
interface ServiceDay {
  day: Day;
  principal: string;
  service: string;
  lines: Map<string, LineTotals>;
  counters: Map<string, Counter>;
}

function getChildMap<V>(parent: Map<string, Map<string, V>>, key: string): Map<string, V> {
  return parent.getOrInsertComputed(key, () => new Map());
}

/** Unrolled, because a loop over `BUCKETS` is several times slower and this runs for every call. */
function addUsage(total: Usage, usage: Usage, sign: Sign): void {
  total.input += sign * usage.input;
  total.cacheRead += sign * usage.cacheRead;
  total.cacheWrite5m += sign * usage.cacheWrite5m;
  total.cacheWrite1h += sign * usage.cacheWrite1h;
  total.cacheWrite12h += sign * usage.cacheWrite12h;
  total.output += sign * usage.output;
  total.audioInput += sign * usage.audioInput;
  total.audioCacheRead += sign * usage.audioCacheRead;
  total.audioOutput += sign * usage.audioOutput;
  total.imageInput += sign * usage.imageInput;
  total.imageOutput += sign * usage.imageOutput;
  total.webSearch += sign * usage.webSearch;
  total.fileSearch += sign * usage.fileSearch;
}

const hasSameShareKey = (a: CostShare, b: CostShare): boolean =>
  a.item === b.item &&
  a.party === b.party &&
  a.counterparty === b.counterparty &&
  a.account === b.account &&
  a.caseId === b.caseId;

/** Daily totals, or the change that a posting makes to them. */
export class Totals {
  readonly #byDay = new Map<Day, Map<string, Map<string, ServiceDay>>>();
  readonly #serviceDays: ServiceDay[] = [];

  /** Adds a trace that was not added before, and returns the holds that its verdicts require. */
  addTrace(trace: Trace, record: TraceRecord): CallHold[] {
    const holds: CallHold[] = [];
    this.addSpans(trace, 1);
    this.addCacheHits(record, 1);
    for (const call of record.calls) {
      const verdictHolds = getVerdictHolds(call);
      this.addCall(call, 1);
      this.addShares(call, getCallShares(call, verdictHolds), 1);
      for (const hold of verdictHolds) holds.push(attachHoldToCall(hold, call));
    }
    return holds;
  }

  addSpans(trace: Trace, sign: Sign): void {
    const isStray = isStrayWrapper(trace);
    for (const span of trace.spans) {
      const serviceDay = this.#serviceDay(toDay(span.startUs), span.principal, span.service);
      this.#counter(serviceDay, 'spans').count += sign;
      if (span.sampled) this.#counter(serviceDay, 'sampled').count += sign;
      if (isStray) this.#counter(serviceDay, 'note', 'stray-wrapper').count += sign;
    }
    for (const { startUs, principal, service } of findUnrecognizedSpans(trace))
      this.#counter(this.#serviceDay(toDay(startUs), principal, service), 'note', 'no-calls-recognized').count += sign;
  }

  addCacheHits({ cacheHits }: TraceRecord, sign: Sign): void {
    for (const { day, principal, service, saved } of cacheHits ?? []) {
      const counter = this.#counter(this.#serviceDay(day, principal, service), 'cached');
      counter.count += sign;
      counter.amount += BigInt(sign) * saved;
    }
  }

  addCall(call: CallRecord, sign: Sign): void {
    const serviceDay = this.#serviceDay(call.day, call.principal, call.service);
    const lineTotals = this.#line(serviceDay, call);
    lineTotals.calls += sign;
    lineTotals.cost += sign > 0 ? call.cost : -call.cost;
    if (call.gatewayExcess !== 0n) lineTotals.gatewayExcess += BigInt(sign) * call.gatewayExcess;
    if (call.usage) addUsage(lineTotals.usage, call.usage, sign);

    if (call.verdict) this.#counter(serviceDay, 'class', call.verdict.class).count += sign;
    if (call.unpriced)
      this.#counter(serviceDay, 'unpriced', call.unpriced, `${call.provider}/${call.model}`).count += sign;
    if (call.mergedSpanIds) this.#counter(serviceDay, 'merged').count += sign * call.mergedSpanIds.length;
    if (!call.notes && !call.verdict?.notes) return;
    for (const note of [...(call.notes ?? []), ...(call.verdict?.notes ?? [])]) {
      const counter = this.#counter(serviceDay, 'note', note);
      counter.count += sign;
      counter.amount += BigInt(sign) * getTotalCost(call);
      if (call.alternativeCost === undefined || !CACHE_CONVENTION_NOTES.has(note)) continue;
      const alternative = this.#counter(serviceDay, 'alternative', note);
      alternative.count += sign;
      alternative.amount += BigInt(sign) * (call.alternativeCost - call.cost);
    }
  }

  addShares(line: CostLine, shares: readonly CostShare[], sign: Sign): void {
    const lineShares = this.#line(this.#serviceDay(line.day, line.principal, line.service), line).shares;
    for (const share of shares) {
      const amount = sign > 0 ? share.amount : -share.amount;
      const total = lineShares.find((other) => hasSameShareKey(other, share));
      if (total) total.amount += amount;
      else lineShares.push({ ...share, amount });
    }
  }

  getUsage(): UsageTotal[] {
    return this.#lines()
      .filter(
        (lineTotals) =>
          lineTotals.calls ||
          lineTotals.cost ||
          lineTotals.gatewayExcess ||
          BUCKETS.some((bucket) => lineTotals.usage[bucket]),
      )
      .map(({ line, calls, cost, gatewayExcess, usage }) => ({ ...line, calls, cost, gatewayExcess, ...usage }));
  }

  getCharges(): ChargeTotal[] {
    return this.#lines().flatMap(({ line, shares }) =>
      shares.filter((share) => share.amount !== 0n).map((share) => ({ ...line, ...share })),
    );
  }

  getCounters(): Counter[] {
    return this.#serviceDays
      .flatMap((serviceDay) => [...serviceDay.counters.values()])
      .filter((counter) => counter.count || counter.amount);
  }

  #lines(): LineTotals[] {
    return this.#serviceDays.flatMap((serviceDay) => [...serviceDay.lines.values()]);
  }

  #serviceDay(day: Day, principal: string, service: string): ServiceDay {
    const services = getChildMap(getChildMap(this.#byDay, day), principal);
    let serviceDay = services.get(service);
    if (!serviceDay) {
      serviceDay = { day, principal, service, lines: new Map(), counters: new Map() };
      services.set(service, serviceDay);
      this.#serviceDays.push(serviceDay);
    }
    return serviceDay;
  }

  #line({ lines }: ServiceDay, line: CostLine): LineTotals {
    const key = line.rateId || `${line.provider}\0${line.model}`;
    return lines.getOrInsertComputed(key, () => ({
      calls: 0,
      cost: 0n,
      gatewayExcess: 0n,
      usage: createEmptyUsage(),
      line: pickCostLine(line),
      shares: [],
    }));
  }

  #counter({ day, principal, service, counters }: ServiceDay, kind: Counter['kind'], code = '', detail = ''): Counter {
    const key = kind === 'class' ? code : code ? `${kind}\0${code}\0${detail}` : kind;
    return counters.getOrInsertComputed(key, () => ({
      day,
      principal,
      service,
      kind,
      code,
      detail,
      count: 0,
      amount: 0n,
    }));
  }
}
