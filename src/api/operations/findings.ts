import { z } from 'zod';
import { isCrossTraceDuplicate } from '../../calls/cross-trace-duplicates.js';
import { getCallKey } from '../../common/call-key.js';
import { UserError } from '../../common/errors.js';
import { sumMoney, toUsd } from '../../common/money.js';
import type { Db } from '../../database/connection.js';
import { findToolDriftState } from '../../gate/drift-query-repository.js';
import { dismissFinding as saveDismissal } from '../../gate/finding-service.js';
import type { Finding } from '../../gate/types.js';
import { redactFinding } from '../../gate/visibility.js';
import { type FindingRow, findFindingRow, listFindingRows } from '../../reporting/listing-repository.js';
import { getTotalCost } from '../../traces/records.js';
import { decodeNormalizedSpans } from '../../traces/span-codec.js';
import { findCallRecords } from '../../traces/trace-query-repository.js';
import { findTraces } from '../../traces/trace-repository.js';
import { type Caller, defineOperation, type OperationContext, resolvePrincipalScope } from '../operation.js';
import { createPageSchema, paginationFields, toKeysetRange, toPage } from '../pagination.js';
import { labelSchema, reasonSchema, scopeFields, timestampSchema, usdSchema } from '../schemas.js';
import { isOwnedBy } from '../views/call.js';
import { FINDING_KINDS, findingSchema } from '../views/report.js';
import { listFindingSpans } from '../views/trace.js';

const findingRowSchema = findingSchema.extend({
  raisedAt: timestampSchema,
  dismissed: z.object({ at: timestampSchema, by: z.string(), reason: z.string() }).optional(),
});

const findingDetailSchema = findingRowSchema.extend({
  affected: z
    .object({ calls: z.int(), unpricedCalls: z.int(), usd: usdSchema })
    .describe('The model calls among its spans. For a principal, only its own'),
  mayDismiss: z.boolean(),
});

function serializeFindingRow(
  { document, raisedAt, dismissedAt, dismissedBy, dismissedReason }: FindingRow,
  principal?: string,
) {
  const dismissed = dismissedAt && {
    at: dismissedAt.toISOString(),
    by: dismissedBy ?? '',
    reason: dismissedReason ?? '',
  };
  return { ...redactFinding(document, principal), raisedAt: raisedAt.toISOString(), dismissed: dismissed ?? undefined };
}

async function getVisibleFinding(db: Db, caller: Caller, id: string): Promise<FindingRow> {
  const principal = resolvePrincipalScope(caller);
  const row = await findFindingRow(db, id, principal);
  if (!row) throw new UserError('not_found', `There is no finding ${id}.`);
  return row;
}

/**
 * A dismissal hides a finding from everyone, so a principal may dismiss only a finding that involves no other
 * principal.
 */
async function canDismissFinding(db: Db, caller: Caller, { principals, tool }: Finding): Promise<boolean> {
  const principal = resolvePrincipalScope(caller);
  if (caller.role === 'viewer') return false;
  if (principal === undefined) return true;
  if (principals.some((name) => name !== principal)) return false;
  if (tool === undefined) return true;
  // Argument shapes are tracked per caller, but a tool's scores are tracked across all of its callers.
  const { callers = [], scorers = [] } = await findToolDriftState(db, tool);
  return (
    !scorers.some((scorer) => scorer.sum?.reported) || callers.every((toolCaller) => toolCaller.principal === principal)
  );
}

async function summarizeAffectedCalls(db: Db, caller: Caller, finding: Finding) {
  const principal = resolvePrincipalScope(caller);
  const spans = new Set(listFindingSpans(finding).map(getCallKey));
  const calls = [...(await findCallRecords(db, [finding.traceId])).values()].filter(
    (call) =>
      isOwnedBy(principal, call) &&
      [call.spanId, ...(call.mergedSpanIds ?? [])].some((spanId) => spans.has(getCallKey({ ...call, spanId }))),
  );
  const unpricedCalls = calls.filter((call) => call.unpriced).length;
  return { calls: calls.length, unpricedCalls, usd: toUsd(sumMoney(calls.map(getTotalCost))) };
}

/** A principal sees only the recurrences in traces where it has a span. */
async function getVisibleRecurrences(db: Db, caller: Caller, { recurrences }: Finding) {
  const principal = resolvePrincipalScope(caller);
  if (!recurrences || principal === undefined) return recurrences;
  const traces = await findTraces(db, recurrences.traceIds);
  const visibleTraces = traces.filter(({ traceId, pack }) =>
    decodeNormalizedSpans(traceId, pack).some((span) => !isCrossTraceDuplicate(span) && isOwnedBy(principal, span)),
  );
  return { ...recurrences, traceIds: visibleTraces.map((trace) => trace.traceId) };
}

async function loadFindingDetail(
  { db, caller }: OperationContext,
  id: string,
): Promise<z.output<typeof findingDetailSchema>> {
  const row = await getVisibleFinding(db, caller, id);
  const finding = serializeFindingRow(row, resolvePrincipalScope(caller));
  return {
    ...finding,
    recurrences: await getVisibleRecurrences(db, caller, row.document),
    affected: await summarizeAffectedCalls(db, caller, finding),
    mayDismiss: !finding.dismissed && (await canDismissFinding(db, caller, row.document)),
  };
}

export const listFindings = defineOperation({
  method: 'GET',
  path: '/findings',
  summary: 'Findings, the most severe or the newest first',
  access: 'principal',
  input: z.strictObject({
    ...scopeFields,
    kind: z.enum(FINDING_KINDS).optional(),
    state: z.enum(['open', 'dismissed', 'all']).default('open'),
    sort: z.enum(['severity', 'newest']).default('severity'),
    ...paginationFields,
  }),
  output: createPageSchema(findingRowSchema),
  async run({ db, caller }, { limit, cursor, ...filter }) {
    const principal = resolvePrincipalScope(caller, filter.principal);
    const range = toKeysetRange({ limit, cursor }, z.tuple([z.int32(), z.string()]));
    const rows = await listFindingRows(db, { ...filter, principal }, range);
    return toPage(
      rows,
      limit,
      (row) => [row.rank, row.id],
      (row) => serializeFindingRow(row, principal),
    );
  },
});

export const getFinding = defineOperation({
  method: 'GET',
  path: '/findings/{findingId}',
  summary: 'A finding, with what the affected calls cost',
  access: 'principal',
  input: z.strictObject({ findingId: labelSchema }),
  output: findingDetailSchema,
  run: (context, { findingId }) => loadFindingDetail(context, findingId),
});

async function closeFinding(context: OperationContext, id: string, reason: string, acceptAsNormal: boolean) {
  const { db, caller } = context;
  const { document, dismissedAt } = await getVisibleFinding(db, caller, id);
  if (!(await canDismissFinding(db, caller, document))) {
    throw new UserError(
      'forbidden',
      `Finding ${id} also concerns another principal, so only the operator can close it.`,
    );
  }
  if (dismissedAt && acceptAsNormal) {
    throw new UserError(
      'already_decided',
      `Finding ${id} is already closed. A drift that continues raises a new finding.`,
    );
  }
  await saveDismissal(db, { id, actor: caller.actor, reason, acceptAsNormal });
  return loadFindingDetail(context, id);
}

export const dismissFinding = defineOperation({
  method: 'POST',
  path: '/findings/{findingId}/dismiss',
  summary: 'Dismiss a finding. A principal may dismiss only one that concerns nobody else',
  access: 'principal',
  input: z.strictObject({ findingId: labelSchema, reason: reasonSchema }),
  output: findingDetailSchema,
  run: (context, { findingId, reason }) => closeFinding(context, findingId, reason, false),
});

export const acceptDrift = defineOperation({
  method: 'POST',
  path: '/findings/{findingId}/accept',
  summary: "Accept a drift as the tool's new normal",
  access: 'principal',
  input: z.strictObject({ findingId: labelSchema, reason: reasonSchema.default('Accepted as the new normal') }),
  output: findingDetailSchema,
  run: (context, { findingId, reason }) => closeFinding(context, findingId, reason, true),
});
