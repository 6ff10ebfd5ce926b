import { z } from 'zod';
import { assembleTrace } from '../../calls/assemble-trace.js';
import { CrossTraceMatcher } from '../../calls/merging/cross-trace.js';
import type { NormalizedSpan, Trace } from '../../calls/types.js';
import { findHolds } from '../../cases/hold-repository.js';
import type { StoredHold } from '../../cases/types.js';
import { getCallKey } from '../../common/call-key.js';
import { UserError } from '../../common/errors.js';
import { sumMoney, toUsd } from '../../common/money.js';
import { walkDepthFirst } from '../../common/span-tree.js';
import type { Db } from '../../database/connection.js';
import type { Finding } from '../../gate/types.js';
import { redactFinding } from '../../gate/visibility.js';
import { findRates } from '../../pricing/rate-repository.js';
import { listTraceFindings } from '../../reporting/listing-repository.js';
import { findSettings } from '../../settings/settings-repository.js';
import { decodeRecord } from '../../traces/record-codec.js';
import { type CallRecord, getTotalCost, type TraceRecord } from '../../traces/records.js';
import { decodeNormalizedSpans } from '../../traces/span-codec.js';
import { findTraces, type StoredTrace } from '../../traces/trace-repository.js';
import { usdSchema } from '../schemas.js';
import { loadCallBaselines } from './baseline.js';
import { filterVisibleHolds, isOwnedBy, isPartyTo, serializeCall, type Viewer } from './call.js';

export const spanSchema = z.object({
  spanId: z.string(),
  parentSpanId: z.string().optional().describe('The nearest ancestor that the caller may see'),
  depth: z.int(),
  principal: z.string(),
  role: z.string(),
  startUs: z.number(),
  endUs: z.number(),
  outline: z.boolean().describe("Another principal's span: it has no name, service or status"),
  name: z.string().optional(),
  service: z.string().optional(),
  subject: z.string().optional().describe('The agent or tool'),
  template: z.string().optional().describe('The prompt template that it names'),
  failed: z.boolean().optional(),
  causesExcess: z.boolean(),
  otherTraces: z
    .array(z.string())
    .optional()
    .describe('Other traces report its call too, and it is billed in one. Lists those where the caller has the span'),
});

export const traceSummarySchema = z.object({
  traceId: z.string(),
  day: z.string(),
  revision: z.int(),
  partial: z.boolean().describe('It has spans that the caller may not see. Counts and cost cover the rest'),
  startUs: z.number(),
  endUs: z.number(),
  spanCount: z.int(),
  callCount: z.int(),
  unpricedCalls: z.int(),
  costUsd: usdSchema,
  agent: z.string().optional().describe('The root agent, whose baseline it was evaluated against'),
  score: z
    .object({
      z: z.number(),
      outlier: z.boolean(),
      baseline: z
        .object({ of: z.enum(['agent', 'fleet']), traces: z.number(), median: z.number(), spread: z.number() })
        .optional(),
    })
    .optional(),
  settings: z.object({ version: z.int(), attribution: z.record(z.string(), z.union([z.number(), z.boolean()])) }),
});

/** A stored trace, filtered to what one viewer may see. */
export interface TraceView {
  viewer: Viewer;
  stored: StoredTrace;
  record: TraceRecord;
  /** Each span before its children, and siblings by start. */
  spans: z.output<typeof spanSchema>[];
  calls: CallRecord[];
  getHolds(call: CallRecord): StoredHold[];
  findings: Finding[];
  partial: boolean;
}

/** The spans of a finding's events, each with its principal. */
export const listFindingSpans = ({ events, unresolved = [] }: Finding): { spanId: string; principal: string }[] => [
  ...events.flatMap(({ causalSpanId, principal, echoes }) => [{ spanId: causalSpanId, principal }, ...echoes]),
  ...unresolved,
];

/** Lists the visible spans depth-first. The children of a hidden span are attached to its nearest visible ancestor. */
function flattenSpanTree({ spans, parents }: Trace, isVisible: (span: NormalizedSpan) => boolean) {
  const flattened: { span: NormalizedSpan; parentSpanId: string | undefined; depth: number }[] = [];
  const visibleAncestors: NormalizedSpan[] = [];
  walkDepthFirst(
    parents,
    (index) => {
      const span = spans[index] as NormalizedSpan;
      if (!isVisible(span)) return;
      flattened.push({ span, parentSpanId: visibleAncestors.at(-1)?.spanId, depth: visibleAncestors.length });
      visibleAncestors.push(span);
    },
    (index) => {
      if (visibleAncestors.at(-1) === spans[index]) visibleAncestors.pop();
    },
  );
  return flattened;
}

/**
 * A principal sees its own spans. Of other principals' spans, it sees the calls that it pays for or is a case party to,
 * and an outline of the spans that supplied its calls, caused its cases, or share a finding event with it.
 */
export async function loadTraceView(db: Db, traceId: string, viewer: Viewer): Promise<TraceView> {
  const notFoundError = new UserError(
    'not_found',
    `There is no trace ${traceId}. A new one appears once it is reconciled.`,
  );
  const [stored] = await findTraces(db, [traceId]);
  if (!stored) throw notFoundError;
  const record = decodeRecord(traceId, stored.record);
  const holds = Map.groupBy(await findHolds(db, [traceId]), getCallKey);
  const getHolds = (call: CallRecord) => holds.get(getCallKey(call)) ?? [];
  const findings = (await listTraceFindings(db, traceId, viewer)).map((finding) => redactFinding(finding, viewer));

  const calls = record.calls.filter(
    (call) =>
      isOwnedBy(viewer, call) ||
      call.verdict?.charges.some((charge) => charge.payer === viewer) ||
      getHolds(call).some((hold) => isPartyTo(viewer, hold)),
  );
  const causes = new Set(
    calls
      .flatMap((call) => filterVisibleHolds(viewer, call, getHolds(call)))
      .flatMap(({ causes, respondent }) => causes.map((spanId) => getCallKey({ spanId, principal: respondent }))),
  );
  // A quarantine's causes are other principals' spans, which its emitter sees in outline.
  const exposingSpanIds = new Set(
    calls
      .flatMap((call) => filterVisibleHolds(viewer, call, getHolds(call)))
      .flatMap(({ kind, causes: spanIds }) => (kind === 'quarantine' ? spanIds : [])),
  );
  const suppliers = calls
    .flatMap((call) => (isOwnedBy(viewer, call) && call.verdict?.split?.inherited) || [])
    .map(({ spanId, supplier }) => ({ spanId, principal: supplier }));
  const relatedSpanKeys = new Set([...calls, ...suppliers, ...findings.flatMap(listFindingSpans)].map(getCallKey));

  const trace = assembleTrace(decodeNormalizedSpans(traceId, stored.pack));
  const isVisible = (span: NormalizedSpan) =>
    isOwnedBy(viewer, span) ||
    relatedSpanKeys.has(getCallKey(span)) ||
    causes.has(getCallKey(span)) ||
    exposingSpanIds.has(span.spanId);
  const matcher = new CrossTraceMatcher(trace);
  const getOtherTraceIds = (span: NormalizedSpan) => {
    const duplicates = matcher.match([span], span.principal).duplicates.map((duplicate) => duplicate.span);
    const visibleTraceIds = duplicates
      .filter((duplicate) => isOwnedBy(viewer, duplicate))
      .map((duplicate) => duplicate.traceId);
    return duplicates.length > 0 ? [...new Set(visibleTraceIds)] : undefined;
  };
  const spans = flattenSpanTree(trace, isVisible).map(({ span, parentSpanId, depth }) => {
    const { spanId, principal, role, startUs, endUs, name, service, entityName, failed } = span;
    const outline = !isOwnedBy(viewer, span);
    const publicFields = { spanId, parentSpanId, depth, principal, role, startUs, endUs, outline };
    const ownerFields = {
      name,
      service,
      subject: entityName,
      template: span.context?.template,
      failed,
      otherTraces: getOtherTraceIds(span),
    };
    return { ...publicFields, ...(!outline && ownerFields), causesExcess: causes.has(getCallKey(span)) };
  });
  if (spans.length === 0) throw notFoundError;
  return { viewer, stored, record, spans, calls, getHolds, findings, partial: spans.length < trace.spans.length };
}

export async function loadTraceSummary(db: Db, view: TraceView): Promise<z.output<typeof traceSummarySchema>> {
  const { stored, record, spans, calls, partial } = view;
  const { version, settings } = await findSettings(db, stored.settingsVersion);
  // Together with its baseline, z would reveal the cost of the whole trace.
  const isFullyVisible = !partial && spans.every((span) => !span.outline);
  const outlierLabel = record.score?.outlier ? { z: record.score.z, outlier: true } : undefined;
  return {
    traceId: stored.traceId,
    day: stored.day,
    revision: stored.revision,
    partial,
    startUs: spans.reduce((first, span) => Math.min(first, span.startUs), Infinity),
    endUs: spans.reduce((last, span) => Math.max(last, span.endUs), 0),
    spanCount: spans.length,
    callCount: calls.length,
    unpricedCalls: calls.filter((call) => call.unpriced).length,
    costUsd: toUsd(sumMoney(calls.map(getTotalCost))),
    agent: isFullyVisible ? record.agent : undefined,
    score: isFullyVisible ? record.score : outlierLabel,
    settings: { version, attribution: { ...settings.attribution } },
  };
}

export async function loadCallDetails(db: Db, { viewer, record, getHolds }: TraceView, calls: readonly CallRecord[]) {
  const rates = await findRates(
    db,
    calls.map((call) => call.rateId),
  );
  const callsByKey = new Map(record.calls.map((call) => [getCallKey(call), call]));
  const baselines = await loadCallBaselines(db, calls, (key) => callsByKey.get(key));
  return calls.map((call) => ({
    ...serializeCall(call, getHolds(call), rates.get(call.rateId), viewer),
    baseline: baselines.get(call),
  }));
}
