import { z } from 'zod';
import { getCallKey } from '../../common/call-key.js';
import { UserError } from '../../common/errors.js';
import { withSnapshot } from '../../database/connection.js';
import type { CallRecord } from '../../traces/records.js';
import { defineOperation, resolvePrincipalScope } from '../operation.js';
import { decodeCursor, nextCursorSchema, paginationFields, toPage } from '../pagination.js';
import { spanIdSchema, traceIdSchema } from '../schemas.js';
import { callSchema } from '../views/call.js';
import { loadCallHistory, postingSchema, previousRevisionSchema } from '../views/postings.js';
import { findingSchema } from '../views/report.js';
import {
  loadCallDetails,
  loadTraceSummary,
  loadTraceView,
  spanSchema,
  type TraceView,
  traceSummarySchema,
} from '../views/trace.js';

/** Each page decodes the whole trace, so a client that reads all of it should use large pages. */
const MAX_SPANS_PER_PAGE = 10_000;

/** A cursor is an offset into one revision of the trace. */
function paginateTraceItems<Item>(
  { stored }: TraceView,
  items: Item[],
  limit: number,
  cursor: string | undefined,
  initialOffset = 0,
) {
  const [revision, offset] = decodeCursor(cursor, z.tuple([z.int(), z.int().min(0)])) ?? [
    stored.revision,
    initialOffset,
  ];
  if (revision !== stored.revision) {
    throw new UserError('stale_revision', 'The trace has changed since the previous page. Restart without the cursor.');
  }
  const rows = items.slice(offset, offset + limit + 1);
  return {
    offset,
    ...toPage(
      rows,
      limit,
      () => [revision, offset + limit],
      (item) => item,
    ),
  };
}

export const getTrace = defineOperation({
  method: 'GET',
  path: '/traces/{traceId}',
  summary: 'A trace as a waterfall: a page of its spans, and the calls that they made',
  access: 'principal',
  input: z.strictObject({
    traceId: traceIdSchema,
    focus: spanIdSchema.optional().describe('Start on the page that has this span'),
    ...paginationFields,
    limit: z.int().min(1).max(MAX_SPANS_PER_PAGE).default(500),
  }),
  output: traceSummarySchema.extend({
    offset: z.int().describe('How many spans come before this page'),
    spans: z.array(spanSchema).describe('Each span before its children'),
    calls: z.array(callSchema),
    findings: z.array(findingSchema),
    next: nextCursorSchema,
  }),
  run: ({ db: pool, caller }, { traceId, focus, limit, cursor }) =>
    withSnapshot(pool, async (db) => {
      const view = await loadTraceView(db, traceId, resolvePrincipalScope(caller));
      const focusIndex = Math.max(
        0,
        view.spans.findIndex((span) => span.spanId === focus),
      );
      const { items: spans, ...pagination } = paginateTraceItems(
        view,
        view.spans,
        limit,
        cursor,
        focusIndex - (focusIndex % limit),
      );
      const pageMembers = new Set(spans.map(getCallKey));
      const calls = view.calls.filter((call) => pageMembers.has(getCallKey(call)));
      const summary = await loadTraceSummary(db, view);
      return {
        ...summary,
        spans,
        calls: await loadCallDetails(db, view, calls),
        findings: view.findings,
        ...pagination,
      };
    }),
});

const callHistoryFields = {
  postings: z.array(postingSchema).describe('Every change to what is billed, oldest first'),
  earlier: z
    .array(previousRevisionSchema)
    .describe('The call in the first revision of the trace, and in the ten revisions before the current one'),
};

export const explainTrace = defineOperation({
  method: 'GET',
  path: '/traces/{traceId}/calls',
  summary: 'Each call of a trace with its spans, buckets, rate, arithmetic, verdict, earlier revisions and postings',
  access: 'principal',
  input: z.strictObject({
    traceId: traceIdSchema,
    spanId: spanIdSchema.optional().describe('Only the call of this span'),
    ...paginationFields,
  }),
  output: traceSummarySchema.extend({
    calls: z.array(callSchema.extend({ spans: z.array(spanSchema), ...callHistoryFields })),
    formerCalls: z
      .array(z.object({ spanId: z.string(), principal: z.string(), ...callHistoryFields }))
      .describe('Calls that were billed and then reversed, for example when a late child span replaces its parent'),
    billedElsewhere: z
      .array(spanSchema)
      .describe('The first spans, up to the limit, whose calls are billed in the trace of their client'),
    next: nextCursorSchema,
  }),
  run: ({ db: pool, caller }, { traceId, spanId, limit, cursor }) =>
    withSnapshot(pool, async (db) => {
      const view = await loadTraceView(db, traceId, resolvePrincipalScope(caller));
      const callHistory = await loadCallHistory(db, view);
      const allCalls: Pick<Partial<CallRecord>, 'spanId' | 'mergedSpanIds'>[] = [
        ...view.calls,
        ...callHistory.formerCalls,
      ];
      const requestedCalls = allCalls.filter(
        (call) => !spanId || call.spanId === spanId || call.mergedSpanIds?.includes(spanId),
      );
      const billedSpanIds = new Set(view.record.calls.flatMap((call) => [call.spanId, ...(call.mergedSpanIds ?? [])]));
      const billedElsewhere = view.spans
        .filter((span) => span.otherTraces && !billedSpanIds.has(span.spanId) && (!spanId || span.spanId === spanId))
        .slice(0, limit);
      if (spanId && requestedCalls.length + billedElsewhere.length === 0) {
        throw new UserError('not_found', `Span ${spanId} is not a model call of trace ${traceId}.`);
      }
      const { items, next } = paginateTraceItems(view, requestedCalls, limit, cursor);
      const pageMembers = new Set<object>(items);
      const serializedCalls = await loadCallDetails(
        db,
        view,
        view.calls.filter((call) => pageMembers.has(call)),
      );
      const spans = new Map(view.spans.map((span) => [getCallKey(span), span]));
      const calls = serializedCalls.map((call) => ({
        ...call,
        spans: [call.spanId, ...call.mergedSpanIds].flatMap(
          (id) => spans.get(getCallKey({ spanId: id, principal: call.principal })) ?? [],
        ),
        ...callHistory.getHistory(call),
      }));
      const formerCalls = callHistory.formerCalls
        .filter((call) => pageMembers.has(call))
        .map((call) => ({ ...call, ...callHistory.getHistory(call) }));
      return { ...(await loadTraceSummary(db, view)), calls, formerCalls, billedElsewhere, next };
    }),
});
