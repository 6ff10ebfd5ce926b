import { type CountEntry, createCountEntries } from '../calls/count-duplicates.js';
import { getResponseKey, isCrossTraceDuplicate } from '../calls/cross-trace-duplicates.js';
import type { NormalizedManifest } from '../calls/manifest.js';
import type { NormalizedCall, NormalizedContext, NormalizedSpan } from '../calls/types.js';
import type { Usage } from '../calls/usage.js';
import { type ContentDigest, type PartDigest, SLOTS, type Slot } from '../content/types.js';
import type { LoopStep } from '../dialects/dialect.js';
import type { SpanLink } from '../formats/span.js';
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

// Encodes normalized spans of one trace as positional JSON, for the `pack` columns. This is a stored format: fields may
// be appended, and any other change needs a migration.

/** The spans of one trace from one batch, ready to store. */
export interface EncodedTrace {
  traceId: string;
  startUs: number;
  spanCount: number;
  encodedSpans: string;
  /** Response keys under which other traces may contain duplicates of these spans. */
  responseKeys: number[];
  countEntries: CountEntry[];
}

/**
 * Converts an encoded size to a weight in spans, because spans with content digests use more memory than their count
 * implies.
 */
export const ENCODED_BYTES_PER_SPAN = 160;
/** Minimum weight of a stored row, in spans: even the smallest has a fixed memory overhead. */
export const MIN_TRACE_WEIGHT = 3;

type EncodedSpansRow = [strings: (string | 0)[], baseUs: number, spans: SpanRow[], parts?: PartDigest[]];

type SpanRow = [
  spanId: StringRef,
  parentSpanId: StringRef,
  startOffsetUs: number,
  durationUs: number,
  name: StringRef,
  principal: StringRef,
  service: StringRef,
  flags: number,
  entityName?: StringRef,
  call?: CallRow | 0,
  context?: ContextRow | 0,
  scores?: [scorer: StringRef, score: number][] | 0,
  ancestor?: StringRef,
  links?: SpanLink[] | 0,
  content?: ContentRow | 0,
  serviceVersion?: StringRef,
  conversation?: StringRef,
  model?: StringRef,
  loopStep?: StringRef,
  dimensions?: DimensionsRow,
  resourceDimensions?: DimensionsRow,
  mappingVersion?: number,
];

type CallRow = [
  dialect: StringRef,
  scope: StringRef,
  usage?: UsageRow,
  provider?: StringRef,
  requestModel?: StringRef,
  responseModel?: StringRef,
  responseId?: StringRef,
  level?: StringRef,
  host?: StringRef,
  tier?: StringRef,
  notes?: StringRef[] | 0,
  iterations?: [model: StringRef, usage: UsageRow][] | 0,
  isGateway?: 0 | 1,
  region?: StringRef,
];

type ContextRow = [
  declared?: number,
  forwarded?: number,
  shared?: number,
  template?: StringRef,
  manifest?: NormalizedManifest | 0,
];

type ContentRow = { [slot in Slot]?: number[] } & Omit<ContentDigest, Slot>;

const ROLES: NormalizedSpan['role'][] = ['model', 'agent', 'tool', 'retrieval', 'other', 'plain', 'log', 'duplicate'];
const PRINCIPAL_FROM: NormalizedSpan['principalFrom'][] = ['named', 'key', 'guessed'];
const ROLE_MASK = 7;
const PRINCIPAL_FROM_SHIFT = 3;
const FAILED_FLAG = 32;
const SAMPLED_FLAG = 64;
const MODEL_LIKE_FLAG = 128;

function encodeTrace(copies: [NormalizedSpan, ...NormalizedSpan[]]): EncodedTrace {
  const distinct = deduplicateCopies(copies);
  let { startUs } = copies[0];
  let spanCount = 0;
  const keys: number[] = [];
  const countEntries: CountEntry[] = [];
  for (const copy of distinct) {
    if (copy.startUs < startUs) startUs = copy.startUs;
    if (!isCrossTraceDuplicate(copy)) spanCount += 1;
    if (!copy.call) continue;
    const responseKey = getResponseKey(copy);
    if (responseKey !== undefined) keys.push(responseKey);
    countEntries.push(...createCountEntries(copy, responseKey));
  }
  return {
    traceId: copies[0].traceId,
    startUs,
    spanCount,
    encodedSpans: encodeNormalizedSpans(distinct),
    responseKeys: keys,
    countEntries,
  };
}

export const encodeSpansByTrace = (copies: readonly NormalizedSpan[]): EncodedTrace[] =>
  [...Map.groupBy(copies, (copy) => copy.traceId).values()].map(encodeTrace);

export function encodeNormalizedSpans(spans: readonly NormalizedSpan[]): string {
  const { strings, ref } = new StringTable();
  const baseUs = spans[0]?.startUs ?? 0;
  let parts: PartTable | undefined;
  const rows = spans.map((span) => {
    if (span.content) parts ??= new PartTable();
    return trimTrailingZeros<SpanRow>([
      ref(span.spanId),
      ref(span.parentSpanId),
      span.startUs - baseUs,
      span.endUs - span.startUs,
      ref(span.name),
      ref(span.principal),
      ref(span.service),
      // Stored plus 1, so that the value is never 0 and the fields before it are never trimmed.
      1 +
        (ROLES.indexOf(span.role) |
          (PRINCIPAL_FROM.indexOf(span.principalFrom) << PRINCIPAL_FROM_SHIFT) |
          (span.failed ? FAILED_FLAG : 0) |
          (span.sampled ? SAMPLED_FLAG : 0) |
          (span.isModelLike ? MODEL_LIKE_FLAG : 0)),
      ref(span.entityName),
      span.call ? encodeCall(span.call, ref) : 0,
      span.context ? encodeContext(span.context, ref) : 0,
      span.scores?.map(([scorer, score]) => [ref(scorer), score]) ?? 0,
      ref(span.ancestor),
      span.links ?? 0,
      span.content && parts ? parts.encode(span.content) : 0,
      ref(span.serviceVersion),
      ref(span.conversation),
      ref(span.model),
      ref(span.loopStep),
      encodeDimensions(span.dimensions, ref),
      encodeDimensions(span.resourceDimensions, ref),
      span.mappingVersion ?? 0,
    ]);
  });
  const encodedRow: EncodedSpansRow = parts ? [strings, baseUs, rows, parts.parts] : [strings, baseUs, rows];
  return JSON.stringify(encodedRow);
}

export function decodeNormalizedSpans(traceId: string, encodedSpans: string): NormalizedSpan[] {
  const [strings, baseUs, rows, parts = []] = JSON.parse(encodedSpans) as EncodedSpansRow;
  const reader = createStringReader(strings);
  return rows.map((row) => {
    const flags = row[7] - 1;
    return {
      traceId,
      spanId: reader.text(row[0]),
      parentSpanId: reader.optional(row[1]),
      name: reader.text(row[4]),
      startUs: baseUs + row[2],
      endUs: baseUs + row[2] + row[3],
      failed: (flags & FAILED_FLAG) !== 0,
      principal: reader.text(row[5]),
      principalFrom: PRINCIPAL_FROM[(flags >> PRINCIPAL_FROM_SHIFT) & 3] as NormalizedSpan['principalFrom'],
      service: reader.text(row[6]),
      role: ROLES[flags & ROLE_MASK] as NormalizedSpan['role'],
      entityName: reader.optional(row[8]),
      sampled: (flags & SAMPLED_FLAG) !== 0,
      links: row[13] || undefined,
      call: row[9] ? decodeCall(row[9], reader) : undefined,
      context: row[10] ? decodeContext(row[10], reader) : undefined,
      scores: row[11] ? row[11].map(([scorer, score]) => [reader.text(scorer), score]) : undefined,
      ancestor: reader.optional(row[12]),
      content: row[14] ? decodeContent(row[14], parts) : undefined,
      serviceVersion: reader.optional(row[15]),
      conversation: reader.optional(row[16]),
      dimensions: decodeDimensions(row[19], reader),
      resourceDimensions: decodeDimensions(row[20], reader),
      mappingVersion: row[21],
      model: reader.optional(row[17]),
      loopStep: reader.optional<LoopStep>(row[18]),
      isModelLike: (flags & MODEL_LIKE_FLAG) !== 0 || undefined,
    };
  });
}

/** Removes identical copies of a span. Differing copies are all kept, for trace assembly to resolve. */
export function deduplicateCopies(copies: readonly NormalizedSpan[]): NormalizedSpan[] {
  const copyCounts = new Map<string, number>();
  for (const { spanId } of copies) copyCounts.set(spanId, (copyCounts.get(spanId) ?? 0) + 1);
  const seen = new Set<string>();
  return copies.filter((copy) => {
    if (copyCounts.get(copy.spanId) === 1) return true;
    const previousSize = seen.size;
    return seen.add(encodeNormalizedSpans([copy])).size > previousSize;
  });
}

const encodeCall = (call: NormalizedCall, ref: StringTable['ref']): CallRow =>
  trimTrailingZeros<CallRow>([
    ref(call.dialect),
    ref(call.scope),
    encodeUsage(call.usage),
    ref(call.provider),
    ref(call.requestModel),
    ref(call.responseModel),
    ref(call.responseId),
    call.level === 'request' ? 0 : ref(call.level),
    ref(call.host),
    ref(call.tier),
    call.notes?.map(ref) ?? 0,
    call.iterations?.map(({ model, usage }) => [ref(model), encodeUsage(usage)]) ?? 0,
    call.isGateway ? 1 : 0,
    ref(call.region),
  ]);

const decodeCall = (row: CallRow, reader: StringReader): NormalizedCall => ({
  provider: reader.optional(row[3]),
  host: reader.optional(row[8]),
  requestModel: reader.optional(row[4]),
  responseModel: reader.optional(row[5]),
  tier: reader.optional(row[9]),
  region: reader.optional(row[13]),
  isGateway: row[12] === 1 || undefined,
  dialect: reader.text(row[0]),
  scope: reader.text(row[1]),
  level: reader.optional<NormalizedCall['level']>(row[7]) ?? 'request',
  responseId: reader.optional(row[6]),
  usage: decodeUsage(row[2]),
  notes: row[10] ? row[10].map(reader.text) : undefined,
  iterations: row[11]
    ? row[11].map(([model, usage]) => ({ model: reader.optional(model), usage: decodeUsage(usage) as Usage }))
    : undefined,
});

const encodeContext = (context: NormalizedContext, ref: StringTable['ref']): ContextRow =>
  trimTrailingZeros<ContextRow>([
    encodeCount(context.declaredTokens),
    encodeCount(context.forwardedTokens),
    encodeCount(context.sharedTokens),
    ref(context.template),
    context.manifest ?? 0,
  ]);

const decodeContext = (row: ContextRow, reader: StringReader): NormalizedContext => ({
  declaredTokens: decodeCount(row[0]),
  forwardedTokens: decodeCount(row[1]),
  sharedTokens: decodeCount(row[2]),
  template: reader.optional(row[3]),
  manifest: row[4] || undefined,
});

/** Interns message parts, because each call resends the conversation history. */
class PartTable {
  readonly parts: PartDigest[] = [];
  readonly #indexes = new Map<string, number>();

  encode(content: ContentDigest): ContentRow {
    const row = { ...content } as ContentRow;
    for (const slot of SLOTS) row[slot] = content[slot]?.map((part) => this.#indexOf(part));
    return row;
  }

  #indexOf(part: PartDigest): number {
    return this.#indexes.getOrInsertComputed(part.id, () => this.parts.push(part) - 1);
  }
}

function decodeContent(row: ContentRow, parts: PartDigest[]): ContentDigest {
  const content = { ...row } as ContentDigest;
  for (const slot of SLOTS) {
    const indexes = row[slot];
    if (indexes) content[slot] = indexes.map((index) => parts[index] as PartDigest);
  }
  return content;
}
