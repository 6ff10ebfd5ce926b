import { z } from 'zod';
import { UserError } from '../../common/errors.js';
import { findLastPostedAt } from '../../reconciliation/window-query-repository.js';
import { listDeadLetterRows } from '../../reporting/listing-repository.js';
import { dismissDeadLetters, retryDeadLetters } from '../../traces/dead-letter-repository.js';
import { findBacklog } from '../../traces/pending-repository.js';
import { requireTemporal } from '../availability.js';
import { defineOperation, resolvePrincipalScope } from '../operation.js';
import { createPageSchema, paginationFields, toKeysetRange, toPage } from '../pagination.js';
import {
  emptyInputSchema,
  periodSchema,
  principalFilterSchema,
  reasonSchema,
  timestampSchema,
  traceIdSchema,
} from '../schemas.js';

export const reconcile = defineOperation({
  method: 'POST',
  path: '/reconcile',
  summary: 'Post everything that is pending, now',
  access: 'operator',
  input: z.strictObject({ wait: z.boolean().default(true).describe('Respond only when the run has finished') }),
  output: z.object({ workflowId: z.string(), windows: z.int().optional(), spans: z.int().optional() }),
  async run(context, { wait }) {
    const { startReconcile } = await import('../../workers/requests.js');
    const run = await startReconcile(await requireTemporal(context));
    return { workflowId: run.workflowId, ...(wait && (await run.result())) };
  },
});

export const getBacklog = defineOperation({
  method: 'GET',
  path: '/backlog',
  summary: 'What has been received and is not yet posted',
  access: 'operator',
  input: emptyInputSchema,
  output: z.object({
    spans: z.int(),
    packs: z.int().describe('Pending batches: one per trace per export, and one per trace that awaits reprocessing'),
    oldestAt: timestampSchema.optional(),
    lastPostedAt: timestampSchema.optional(),
  }),
  async run({ db }) {
    const { spans, packs, oldest } = await findBacklog(db);
    const lastPostedAt = await findLastPostedAt(db);
    return { spans, packs, oldestAt: oldest?.toISOString(), lastPostedAt: lastPostedAt?.toISOString() };
  },
});

const deadLetterSchema = z.object({
  id: z.string(),
  period: z.string().describe('The month that it counts against'),
  dismissal: z.object({ at: timestampSchema, actor: z.string(), reason: z.string() }).optional(),
  at: timestampSchema,
  principal: z.string().optional(),
  traceId: z.string().optional(),
  spanId: z.string().optional(),
  reason: z.string(),
  spans: z.int(),
  retryable: z.boolean().describe('Its normalized spans were kept, so it can be retried'),
});

export const listSetAside = defineOperation({
  method: 'GET',
  path: '/set-aside',
  summary: 'Dead letters (spans that could not be processed), newest first',
  access: 'principal',
  input: z.strictObject({ principal: principalFilterSchema, period: periodSchema.optional(), ...paginationFields }),
  output: createPageSchema(deadLetterSchema),
  async run({ db, caller }, { principal, period, limit, cursor }) {
    const range = toKeysetRange({ limit, cursor }, z.tuple([z.int(), traceIdSchema]));
    const rows = await listDeadLetterRows(db, { period, principal: resolvePrincipalScope(caller, principal) }, range);
    return toPage(
      rows,
      limit,
      (row) => [row.atUs, row.id],
      (row) => ({
        id: row.id,
        period: row.period,
        dismissal: row.dismissedAt
          ? { at: row.dismissedAt.toISOString(), actor: row.dismissedBy ?? '', reason: row.dismissedReason ?? '' }
          : undefined,
        at: row.at.toISOString(),
        principal: row.principal ?? undefined,
        traceId: row.traceId ?? undefined,
        spanId: row.spanId ?? undefined,
        reason: row.reason,
        spans: row.spans,
        retryable: row.retryable,
      }),
    );
  },
});

export const retrySetAside = defineOperation({
  method: 'POST',
  path: '/set-aside/retry',
  summary: 'Requeue the retryable dead letters for the next reconcile run',
  access: 'operator',
  input: emptyInputSchema,
  output: z.object({ packs: z.int() }),
  run: async ({ db }) => ({ packs: await retryDeadLetters(db) }),
});

export const dismissSetAside = defineOperation({
  method: 'POST',
  path: '/set-aside/dismiss',
  summary: 'Accept that dead letters will not be billed: one by its id, or all of a month. They stay listed',
  access: 'operator',
  input: z.strictObject({ id: traceIdSchema.optional(), period: periodSchema.optional(), reason: reasonSchema }),
  output: z.object({ spans: z.int() }),
  async run({ db, caller }, { reason, ...filter }) {
    if (!filter.id && !filter.period) throw new UserError('invalid', 'Set id or period.');
    const spanCount = await dismissDeadLetters(db, filter, { actor: caller.actor, reason });
    if (spanCount === 0 && filter.id)
      throw new UserError('not_found', `No spans are set aside and undismissed under id ${filter.id}.`);
    return { spans: spanCount };
  },
});

export const verify = defineOperation({
  method: 'POST',
  path: '/verify',
  summary: 'Check every invariant against the database. It reads every trace',
  access: 'operator',
  input: emptyInputSchema,
  output: z.object({
    ok: z.boolean(),
    head: z.object({ seq: z.int(), hash: z.string() }),
    checks: z.array(z.object({ name: z.string(), faults: z.array(z.string()) })),
  }),
  run: async ({ db }) => (await import('../../billing/verification-service.js')).verifyAllInvariants(db),
});
