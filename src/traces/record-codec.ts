import type { Charge, Evidence, Hold, InputSplit, Verdict } from '../attribution/types.js';
import type { TraceScore } from '../baselines/cost-baseline.js';
import { toDay } from '../common/time.js';
import type { UnpricedReason } from '../pricing/types.js';
import {
  createStringReader,
  type DimensionsRow,
  decodeCount,
  decodeDimensions,
  decodeUsage,
  encodeCount,
  encodeDimensions,
  encodeUsage,
  type StringReader,
  type StringRef,
  StringTable,
  trimTrailingZeros,
  type UsageRow,
} from './codec-primitives.js';
import { decodeObservation, encodeObservation, type ObservationRow } from './observation-codec.js';
import type { CallRecord, TraceRecord } from './records.js';

// Encodes a trace record as positional JSON. This is a stored format: fields may be appended, and any other change
// needs a migration. Amounts are picodollars in decimal strings.

type RecordRow = [
  strings: (string | 0)[],
  baseUs: number,
  day: string,
  agent: StringRef,
  score: ScoreRow | 0,
  calls: CallRow[],
  activity?: [principal: StringRef, ObservationRow][] | 0,
  cacheHits?: [day: StringRef, principal: StringRef, service: StringRef, saved: string][],
];

type ScoreRow = [z: number, outlier: 0 | 1, ofFleet: 0 | 1, traces: number, median: number, spread: number];

/** The view `bi.calls` also reads these fields by position. */
type CallRow = [
  spanId: string,
  startOffsetUs: number,
  principal: StringRef,
  service: StringRef,
  provider: StringRef,
  model: StringRef,
  rateId: StringRef,
  usage: UsageRow,
  cost: string,
  verdict?: VerdictRow | 0,
  notes?: StringRef[] | 0,
  mergedSpanIds?: string[] | 0,
  unpriced?: StringRef,
  gatewayExcess?: string | 0,
  observation?: ObservationRow | 0,
  alternativeCost?: string | 0,
  dimensions?: DimensionsRow,
];

type VerdictRow = [
  callClass: StringRef,
  /** 0 when the emitter pays the whole cost as its own. */
  charges?: [payer: StringRef, item: StringRef, counterparty: StringRef, amount: string][] | 0,
  expectedTokens?: number,
  expectedFrom?: StringRef,
  ratio?: number,
  split?: SplitRow | 0,
  holds?: HoldRow[] | 0,
  notes?: StringRef[] | 0,
  originSpanId?: StringRef,
  overruledSenders?: StringRef[] | 0,
];

type SplitRow = [
  inherited: [supplier: StringRef, spanId: StringRef, tokens: number, excess: number][],
  own?: number,
  excess?: number,
  shared?: number,
  unexplained?: number,
];

type HoldRow = [
  kind: StringRef,
  respondent: StringRef,
  held: string,
  claim: string,
  excessTokens: number,
  evidence: StringRef,
  causes: StringRef[],
  reason: StringRef,
];

type InternString = StringTable['ref'];

/** Ratios and z are kept to four decimals. */
const DECIMAL_SCALE = 10_000;

export function encodeRecord({ day, agent, score, calls, activity, cacheHits }: TraceRecord): string {
  const { strings, ref } = new StringTable();
  const baseUs = calls[0]?.startUs ?? 0;
  const rows = calls.map((call) =>
    trimTrailingZeros<CallRow>([
      call.spanId,
      call.startUs - baseUs,
      ref(call.principal),
      ref(call.service),
      ref(call.provider),
      ref(call.model),
      ref(call.rateId),
      encodeUsage(call.usage),
      call.cost.toString(),
      call.verdict ? encodeVerdict(call.verdict, call, ref) : 0,
      call.notes?.map(ref) ?? 0,
      call.mergedSpanIds ?? 0,
      ref(call.unpriced),
      call.gatewayExcess === 0n ? 0 : call.gatewayExcess.toString(),
      call.observation ? encodeObservation(call.observation, ref) : 0,
      call.alternativeCost?.toString() ?? 0,
      encodeDimensions(call.dimensions, ref),
    ]),
  );
  const row: RecordRow = [strings, baseUs, day, ref(agent), score ? encodeScore(score) : 0, rows];
  if (activity) row[6] = activity.map((entry) => [ref(entry.principal), encodeObservation(entry, ref)]);
  if (cacheHits) {
    row[6] ??= 0;
    row[7] = cacheHits.map((hit) => [ref(hit.day), ref(hit.principal), ref(hit.service), hit.saved.toString()]);
  }
  return JSON.stringify(row);
}

export function decodeRecord(traceId: string, record: string): TraceRecord {
  const [strings, baseUs, day, agent, score, rows, activityRows, cacheHitRows] = JSON.parse(record) as RecordRow;
  const reader = createStringReader(strings);
  const calls = rows.map((row): CallRecord => {
    const startUs = baseUs + row[1];
    const principal = reader.text(row[2]);
    const cost = BigInt(row[8]);
    return {
      day: toDay(startUs),
      principal,
      service: reader.text(row[3]),
      provider: reader.text(row[4]),
      model: reader.text(row[5]),
      rateId: reader.text(row[6]),
      spanId: row[0],
      mergedSpanIds: row[11] || undefined,
      startUs,
      usage: decodeUsage(row[7]),
      unpriced: reader.optional<UnpricedReason>(row[12]),
      cost,
      gatewayExcess: row[13] ? BigInt(row[13]) : 0n,
      notes: row[10] ? row[10].map(reader.text) : undefined,
      verdict: row[9] ? decodeVerdict(row[9], { principal, cost }, reader) : undefined,
      observation: row[14] ? decodeObservation(row[14], reader) : undefined,
      dimensions: decodeDimensions(row[16], reader),
      alternativeCost: row[15] ? BigInt(row[15]) : undefined,
    };
  });
  const activity = (activityRows || undefined)?.map(([principal, row]) => ({
    ...decodeObservation(row, reader),
    principal: reader.text(principal),
  }));
  const cacheHits = cacheHitRows?.map(([hitDay, principal, service, saved]) => ({
    day: reader.text(hitDay),
    principal: reader.text(principal),
    service: reader.text(service),
    saved: BigInt(saved),
  }));
  return {
    traceId,
    day,
    agent: reader.text(agent),
    score: score ? decodeScore(score) : undefined,
    calls,
    activity,
    cacheHits,
  };
}

const encodeScore = ({ z, outlier, baseline }: TraceScore): ScoreRow => [
  Math.round(z * DECIMAL_SCALE),
  outlier ? 1 : 0,
  baseline.of === 'fleet' ? 1 : 0,
  baseline.traces,
  baseline.median,
  baseline.spread,
];

const decodeScore = ([z, outlier, isFleetBaseline, traceCount, median, spread]: ScoreRow): TraceScore => ({
  z: z / DECIMAL_SCALE,
  outlier: outlier === 1,
  baseline: { of: isFleetBaseline ? 'fleet' : 'agent', traces: traceCount, median, spread },
});

type EmitterCost = Pick<CallRecord, 'principal' | 'cost'>;

function encodeVerdict(verdict: Verdict, call: EmitterCost, ref: InternString): VerdictRow {
  const { charges, expected, ratio, split, holds } = verdict;
  const singleCharge = charges.length === 1 ? charges[0] : undefined;
  const isBilledToEmitter =
    singleCharge?.item === 'own' && singleCharge.payer === call.principal && singleCharge.amount === call.cost;
  return trimTrailingZeros<VerdictRow>([
    ref(verdict.class),
    isBilledToEmitter
      ? 0
      : charges.map((charge) => [
          ref(charge.payer),
          ref(charge.item),
          ref(charge.counterparty),
          charge.amount.toString(),
        ]),
    expected?.tokens ?? 0,
    ref(expected?.from),
    encodeCount(ratio === undefined ? undefined : Math.round(ratio * DECIMAL_SCALE)),
    split
      ? trimTrailingZeros<SplitRow>([
          split.inherited.map((part) => [ref(part.supplier), ref(part.spanId), part.tokens, part.excess]),
          split.own,
          split.excess,
          split.shared,
          split.unexplained,
        ])
      : 0,
    holds.length > 0 ? holds.map((hold) => encodeHold(hold, ref)) : 0,
    verdict.notes?.map(ref) ?? 0,
    ref(verdict.originSpanId),
    verdict.overruledSenders?.map(ref) ?? 0,
  ]);
}

function decodeVerdict(row: VerdictRow, call: EmitterCost, reader: StringReader): Verdict {
  const ratio = decodeCount(row[4]);
  const charges: Charge[] = row[1]
    ? row[1].map(([payer, item, counterparty, amount]) => ({
        payer: reader.text(payer),
        item: reader.text<Charge['item']>(item),
        counterparty: reader.optional(counterparty),
        amount: BigInt(amount),
      }))
    : [{ payer: call.principal, item: 'own', counterparty: undefined, amount: call.cost }];
  return {
    class: reader.text<Verdict['class']>(row[0]),
    expected: row[3] ? { tokens: row[2] ?? 0, from: reader.text(row[3]) } : undefined,
    ratio: ratio === undefined ? undefined : ratio / DECIMAL_SCALE,
    split: row[5] ? decodeSplit(row[5], reader) : undefined,
    charges,
    holds: row[6] ? row[6].map((hold) => decodeHold(hold, reader)) : [],
    notes: row[7] ? row[7].map(reader.text) : undefined,
    originSpanId: reader.optional(row[8]),
    overruledSenders: row[9] ? row[9].map(reader.text) : undefined,
  };
}

const decodeSplit = ([inherited, own = 0, excess = 0, shared = 0, unexplained = 0]: SplitRow, reader: StringReader) =>
  ({
    own,
    inherited: inherited.map(([supplier, spanId, tokens, claimed]) => ({
      supplier: reader.text(supplier),
      spanId: reader.text(spanId),
      tokens,
      excess: claimed,
    })),
    excess,
    shared,
    unexplained,
  }) satisfies InputSplit;

const encodeHold = (hold: Hold, ref: InternString): HoldRow => [
  ref(hold.kind),
  ref(hold.respondent),
  hold.held.toString(),
  hold.claim.toString(),
  encodeCount(hold.excessTokens),
  ref(hold.evidence),
  hold.causes.map(ref),
  ref(hold.reason),
];

const decodeHold = (row: HoldRow, reader: StringReader): Hold => ({
  kind: reader.text<Hold['kind']>(row[0]),
  respondent: reader.text(row[1]),
  held: BigInt(row[2]),
  claim: BigInt(row[3]),
  excessTokens: decodeCount(row[4]),
  evidence: reader.optional<Evidence>(row[5]),
  causes: row[6].map(reader.text),
  reason: reader.text(row[7]),
});
