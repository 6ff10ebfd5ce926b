import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { createTextSchema } from '../../cases/decision-schema.js';
import { DELIVERY_STATES, WEBHOOK_FORMATS } from '../../database/notification-tables.js';
import { formatMessageId, listDeliveryRows, retryDeliveries } from '../../notifications/delivery-repository.js';
import {
  requirePrincipalLimits,
  requirePublicDestination,
  resolveFormat,
} from '../../notifications/destination-rules.js';
import { parseEmailSettings } from '../../notifications/email-settings.js';
import { listEventRows } from '../../notifications/event-repository.js';
import { EVENT_TYPES } from '../../notifications/events.js';
import {
  deleteWebhook,
  getWebhook,
  insertWebhook,
  listWebhookRows,
  rotateWebhookSecret,
  type Webhook,
} from '../../notifications/webhook-repository.js';
import { requirePrincipals } from '../../principals/principal-repository.js';
import { defineOperation, resolvePrincipalScope } from '../operation.js';
import { createPageSchema, paginationFields, toKeysetRange, toPage } from '../pagination.js';
import { emptyInputSchema, labelSchema, timestampSchema } from '../schemas.js';

const webhookSchema = z.object({
  id: z.string(),
  origin: z
    .string()
    .describe('The start of its URL. The rest may be a secret, and is never shown. For e-mail, the address'),
  principal: z.string().optional().describe("Absent when it receives every principal's events"),
  disabledAt: timestampSchema.optional().describe('Set by an HTTP 410 response. A retry enables it again'),
  format: z.enum(WEBHOOK_FORMATS),
  types: z.array(z.string()).optional().describe('Absent when it subscribes to every type'),
  label: z.string().optional(),
  createdAt: timestampSchema,
  createdBy: z.string(),
});
const webhookWithSecretSchema = webhookSchema.extend({
  secret: z.string().optional().describe('Verifies the signatures of a standard webhook. Shown once'),
});
const webhookIdInputSchema = z.strictObject({ webhookId: labelSchema });

function serializeWebhook({ id, url, format, principal, disabledAt, types, label, createdAt, createdBy }: Webhook) {
  const optional = {
    types: types ?? undefined,
    label: label ?? undefined,
    principal: principal ?? undefined,
    disabledAt: disabledAt?.toISOString(),
  };
  const origin = new URL(url)[format === 'email' ? 'pathname' : 'origin'];
  return { id, origin, format, ...optional, createdAt: createdAt.toISOString(), createdBy };
}

const serializeWebhookWithSecret = (webhook: Webhook) => ({
  ...serializeWebhook(webhook),
  secret: webhook.secret ?? undefined,
});

export const listWebhooks = defineOperation({
  method: 'GET',
  path: '/webhooks',
  summary: 'Webhooks, with their counts of pending and failed deliveries',
  access: 'principal',
  input: emptyInputSchema,
  output: z.object({ items: z.array(webhookSchema.extend({ pending: z.int(), failed: z.int() })) }),
  async run({ db, caller }) {
    const rows = await listWebhookRows(db, caller.principal);
    return { items: rows.map((row) => ({ ...serializeWebhook(row), pending: row.pending, failed: row.failed })) };
  },
});

export const addWebhook = defineOperation({
  method: 'POST',
  path: '/webhooks',
  summary: 'Send events from now on to a URL or an e-mail address',
  access: 'principal',
  input: z.strictObject({
    url: z
      .url({ protocol: /^(https?|mailto)$/, error: 'expected a URL that starts with https://, http:// or mailto:' })
      .max(2000),
    format: z
      .enum(WEBHOOK_FORMATS)
      .optional()
      .describe('By default email for mailto:, slack for hooks.slack.com, and otherwise standard'),
    principal: labelSchema.optional().describe("For the operator: send only this principal's events"),
    types: z.array(z.enum(EVENT_TYPES)).min(1).max(100).optional().describe('By default, every type'),
    label: createTextSchema(256).optional(),
  }),
  output: webhookWithSecretSchema,
  async run({ db, caller }, input) {
    const url = new URL(input.url);
    const principal = resolvePrincipalScope(caller, input.principal);
    const destination = { format: resolveFormat(url, input.format), publicOnly: caller.role !== 'operator' };
    if (destination.publicOnly) requirePublicDestination(url);
    if (principal !== undefined) {
      await requirePrincipals(db, [principal]);
      requirePrincipalLimits(input.types ?? [], (await listWebhookRows(db, principal)).length);
    }
    const webhook = await insertWebhook(db, {
      ...destination,
      url: url.href,
      principal: principal ?? null,
      types: input.types ? [...new Set(input.types)] : null,
      label: input.label ?? null,
      createdBy: caller.actor,
    });
    return serializeWebhookWithSecret(webhook);
  },
});

export const removeWebhook = defineOperation({
  method: 'DELETE',
  path: '/webhooks/{webhookId}',
  summary: 'Remove a webhook and its undelivered events',
  access: 'principal',
  input: webhookIdInputSchema,
  output: webhookSchema,
  async run({ db, caller }, { webhookId }) {
    const webhook = await getWebhook(db, webhookId, caller.principal);
    await deleteWebhook(db, webhookId);
    return serializeWebhook(webhook);
  },
});

export const rotateWebhook = defineOperation({
  method: 'POST',
  path: '/webhooks/{webhookId}/rotate',
  summary: 'Give a webhook a new secret. For a day, messages are signed with both',
  access: 'principal',
  input: webhookIdInputSchema,
  output: webhookWithSecretSchema,
  run: async ({ db, caller }, { webhookId }) =>
    serializeWebhookWithSecret(await rotateWebhookSecret(db, await getWebhook(db, webhookId, caller.principal))),
});

export const testWebhook = defineOperation({
  method: 'POST',
  path: '/webhooks/{webhookId}/test',
  summary: 'Send one event of type Test to a webhook, and return the result',
  access: 'principal',
  input: webhookIdInputSchema,
  output: z.object({ delivered: z.boolean(), answer: z.string() }),
  async run({ db, caller, getPublicUrl }, { webhookId }) {
    const webhook = await getWebhook(db, webhookId, caller.principal);
    const { sendMessages } = await import('../../notifications/send-service.js');
    const settings = { publicUrl: getPublicUrl?.(), email: parseEmailSettings(process.env) };
    const message = { id: `test_${randomUUID()}`, type: 'Test', at: new Date(), data: { webhookId } };
    const { delivered, answer } = await sendMessages(webhook, [message], settings);
    return { delivered, answer };
  },
});

export const retryWebhook = defineOperation({
  method: 'POST',
  path: '/webhooks/{webhookId}/retry',
  summary: 'Enable a webhook, and retry all its undelivered events now',
  access: 'principal',
  input: webhookIdInputSchema,
  output: z.object({ deliveries: z.int() }),
  run: async ({ db, caller }, { webhookId }) => ({
    deliveries: await retryDeliveries(db, (await getWebhook(db, webhookId, caller.principal)).id),
  }),
});

const eventIdSchema = z.string().describe('The value of the webhook-id header');

export const listDeliveries = defineOperation({
  method: 'GET',
  path: '/webhooks/{webhookId}/deliveries',
  summary: 'A webhook’s deliveries, newest first',
  access: 'principal',
  input: z.strictObject({ webhookId: labelSchema, state: z.enum(DELIVERY_STATES).optional(), ...paginationFields }),
  output: createPageSchema(
    z.object({
      eventId: eventIdSchema,
      type: z.string(),
      state: z.enum(DELIVERY_STATES),
      attempts: z.int(),
      attemptedAt: timestampSchema.optional(),
      answer: z.string().optional().describe('The result of the last attempt, such as HTTP 500 or ECONNREFUSED'),
      nextAttemptAt: timestampSchema.optional(),
    }),
  ),
  async run({ db, caller }, { webhookId, state, limit, cursor }) {
    await getWebhook(db, webhookId, caller.principal);
    const rows = await listDeliveryRows(db, { webhookId, state }, toKeysetRange({ limit, cursor }, z.int()));
    const serializeDelivery = (row: (typeof rows)[number]) => ({
      eventId: formatMessageId(row),
      type: row.type,
      state: row.state,
      attempts: row.attempts,
      attemptedAt: row.attemptedAt?.toISOString(),
      answer: row.answer ?? undefined,
      nextAttemptAt: row.state === 'pending' ? row.dueAt.toISOString() : undefined,
    });
    return toPage(rows, limit, (row) => row.id, serializeDelivery);
  },
});

export const listEvents = defineOperation({
  method: 'GET',
  path: '/events',
  summary: 'Recent events, newest first',
  access: 'operator',
  input: z.strictObject({ type: z.enum(EVENT_TYPES).optional(), ...paginationFields }),
  output: createPageSchema(
    z.object({
      id: eventIdSchema,
      type: z.string(),
      timestamp: timestampSchema,
      data: z.record(z.string(), z.unknown()),
    }),
  ),
  async run({ db }, { type, limit, cursor }) {
    const rows = await listEventRows(db, type, toKeysetRange({ limit, cursor }, z.int()));
    return toPage(
      rows,
      limit,
      (row) => row.id,
      (row) => ({ id: formatMessageId(row), type: row.type, timestamp: row.at.toISOString(), data: row.data }),
    );
  },
});
