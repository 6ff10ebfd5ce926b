import { z } from 'zod';
import { listCaseHolds } from '../../cases/case-query-repository.js';
import type { CaseRecord } from '../../cases/types.js';
import { canSeeHeldCall, isCaseParty } from '../../cases/visibility.js';
import { getCallKey } from '../../common/call-key.js';
import { toUsd } from '../../common/money.js';
import type { Db } from '../../database/connection.js';
import { type CallRecord, getTotalCost } from '../../traces/records.js';
import { findCallRecords } from '../../traces/trace-query-repository.js';
import { type Caller, resolvePrincipalScope } from '../operation.js';
import { cursorMoneySchema, type PageRequest, toKeysetRange, toPage } from '../pagination.js';
import { usdSchema } from '../schemas.js';
import { loadCallBaselines } from './baseline.js';
import { callAttributionSchema, serializeCallAttribution } from './call.js';
import { evidenceSchema } from './report.js';

export const caseCallSchema = callAttributionSchema.extend({
  traceId: z.string(),
  spanId: z.string(),
  day: z.string(),
  principal: z.string(),
  service: z.string(),
  provider: z.string(),
  model: z.string(),
  costUsd: usdSchema
    .optional()
    .describe(
      'The whole call, of which this case may hold a part. 0 once another span has replaced it. Absent if the caller may not see the call',
    ),
  heldUsd: usdSchema,
  claimUsd: usdSchema,
  excessTokens: z.int().optional(),
  evidence: evidenceSchema.optional(),
  causes: z.array(z.string()).describe('The spans at which the excess began'),
  reason: z.string(),
});

/** Returns a page of a case's calls, by held amount in descending order. */
export async function loadCaseCallPage(db: Db, caller: Caller, caseRow: CaseRecord, page: PageRequest) {
  const viewer = resolvePrincipalScope(caller);
  if (viewer !== undefined && !isCaseParty(viewer, caseRow)) return { items: [] };
  const holds = await listCaseHolds(db, caseRow.id, toKeysetRange(page, z.tuple([cursorMoneySchema, z.int()])));
  const calls = await findCallRecords(
    db,
    holds.slice(0, page.limit).map((hold) => hold.traceId),
  );
  const traceIds = new Map<CallRecord, string>();
  for (const hold of holds) {
    const call = calls.get(hold.traceId + getCallKey(hold));
    if (call) traceIds.set(call, hold.traceId);
  }
  const baselines = await loadCallBaselines(db, [...traceIds.keys()], (key, call) =>
    calls.get(traceIds.get(call) + key),
  );
  const serializeCaseCall = (hold: (typeof holds)[number]): z.output<typeof caseCallSchema> => {
    const { traceId, spanId, day, principal, service, provider, model, causes, reason } = hold;
    const isVisible = viewer === undefined || canSeeHeldCall(viewer, caseRow, principal);
    const call = isVisible ? calls.get(traceId + getCallKey(hold)) : undefined;
    return {
      traceId,
      spanId,
      day,
      principal,
      service: isVisible ? service : '',
      provider,
      model,
      costUsd: isVisible ? toUsd(call ? getTotalCost(call) : 0n) : undefined,
      heldUsd: toUsd(hold.held),
      claimUsd: toUsd(hold.claim),
      excessTokens: hold.excessTokens ?? undefined,
      evidence: hold.evidence ?? undefined,
      causes,
      reason,
      baseline: call && baselines.get(call),
      ...(call && serializeCallAttribution(call, viewer)),
    };
  };
  return toPage(holds, page.limit, (hold) => [String(hold.held), hold.id], serializeCaseCall);
}
