import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { OutageLogger } from '../common/logger.js';
import { HOUR_MS } from '../common/time.js';
import { sleepUnlessAborted, withTimeout } from '../common/timeout.js';
import type { Db } from '../database/connection.js';
import {
  abandonDeliveries,
  type ClaimedDelivery,
  claimDelivery,
  type DeliveryAttempt,
  deleteExpiredEvents,
  dispatchEvents,
  formatMessageId,
  listDueWebhooks,
  recordDeliveryAttempt,
  releaseWebhook,
} from './delivery-repository.js';
import type { DeliveryResponse } from './message.js';
import { type DeliverySettings, sendMessages } from './send-service.js';
import { WEBHOOK_TIMEOUT_MS } from './webhook-client.js';
import type { Webhook } from './webhook-repository.js';

const MINUTE_MS = 60_000;
const LEASE_MS = 2 * WEBHOOK_TIMEOUT_MS;
const RETENTION_DAYS = 30;

export interface DispatcherTiming {
  pollIntervalMs: number;
  /** The delay after each failed attempt. When the list is exhausted, the delivery has failed. */
  retryDelaysMs: number[];
  /** After a failure, the endpoint receives no request for this long, whatever its backlog. */
  cooldownMs: number;
  /** The minimum time between two requests to one endpoint. Events that arrive during it become one digest. */
  minIntervalMs: Record<Webhook['format'], number>;
  /** How long `stop` waits for in-flight requests. */
  drainTimeoutMs: number;
}

export const DEFAULT_DISPATCHER_TIMING: DispatcherTiming = {
  pollIntervalMs: 500,
  retryDelaysMs: [
    5000,
    30_000,
    ...[2, 10, 30].map((minutes) => minutes * MINUTE_MS),
    ...[2, 5, 10, 14, 20, 24].map((hours) => hours * HOUR_MS),
  ],
  cooldownMs: 1000,
  // Slack accepts one message per second on each incoming webhook.
  minIntervalMs: { standard: 0, slack: 1000, email: MINUTE_MS },
  drainTimeoutMs: 3000,
};

export function toDeliveryAttempt(
  { delivered, answer, retryAfterMs = 0, permanent }: DeliveryResponse,
  previousAttempts: number,
  timing: DispatcherTiming,
): DeliveryAttempt {
  if (delivered) return { state: 'delivered', answer, retryInMs: 0, cooldownMs: 0 };
  const cooldownMs = Math.max(timing.cooldownMs, Math.min(retryAfterMs, HOUR_MS));
  if (answer === 'HTTP 410') return { state: 'failed', answer, retryInMs: 0, cooldownMs, disablesWebhook: true };
  const retryDelayMs = permanent ? undefined : timing.retryDelaysMs[previousAttempts];
  if (retryDelayMs === undefined) return { state: 'failed', answer, retryInMs: 0, cooldownMs };
  return { state: 'pending', answer, retryInMs: retryDelayMs * (1 + Math.random() / 10), cooldownMs };
}

/**
 * Delivers events from the outbox to webhooks. Each webhook has its own worker, so a slow endpoint delays only itself.
 */
export function startDispatcher(
  db: Db,
  logger: Logger,
  timing = DEFAULT_DISPATCHER_TIMING,
  settings: DeliverySettings = {},
): { stop(): Promise<void> } {
  const stopping = new AbortController();
  const requestController = new AbortController();
  setMaxListeners(0, requestController.signal);
  const workers = new Map<string, Promise<void>>();
  const outage = new OutageLogger(logger, {
    began: 'Cannot read the event outbox',
    ended: 'The event outbox is readable again',
  });

  async function deliver(claim: ClaimedDelivery): Promise<void> {
    const { webhook, events, attempts } = claim;
    const messages = events.map((event) => ({ ...event, id: formatMessageId(event) }));
    const response = await sendMessages(webhook, messages, settings, requestController.signal);
    if (!response.delivered && requestController.signal.aborted) return releaseWebhook(db, webhook.id, 0);
    const attempt = toDeliveryAttempt(response, attempts, timing);
    const cooldownMs = Math.max(attempt.cooldownMs, timing.minIntervalMs[webhook.format]);
    await recordDeliveryAttempt(db, claim, { ...attempt, cooldownMs });
    const logFields = { webhookId: webhook.id, eventId: events[0]?.id, attempt: attempts + 1, answer: response.answer };
    if (attempt.state === 'failed') logger.error(logFields, 'Webhook delivery failed permanently');
    else if (attempt.state === 'pending') logger.warn(logFields, 'Webhook delivery failed and will be retried');
    else logger.debug(logFields, 'Delivered an event');
  }

  async function runWorker(webhookId: string): Promise<void> {
    while (!stopping.signal.aborted) {
      const claim = await claimDelivery(db, webhookId, LEASE_MS);
      if (!claim) return;
      await deliver(claim);
    }
  }

  let nextCleanupAt = 0;
  async function cleanUpExpired(): Promise<void> {
    const abandonedCount = await abandonDeliveries(db, RETENTION_DAYS);
    if (abandonedCount > 0)
      logger.error(
        { deliveries: abandonedCount },
        `Abandoned ${abandonedCount} deliveries: no successful delivery to their webhook in ${RETENTION_DAYS} days`,
      );
    while (!stopping.signal.aborted && (await deleteExpiredEvents(db, RETENTION_DAYS)));
    nextCleanupAt = Date.now() + HOUR_MS;
  }

  /** Returns whether more events are waiting to be dispatched. */
  async function pollOnce(): Promise<boolean> {
    const hasMore = await dispatchEvents(db);
    for (const id of await listDueWebhooks(db)) {
      if (workers.has(id)) continue;
      const worker = runWorker(id).catch((error) => outage.recordFailure(error));
      workers.set(
        id,
        worker.finally(() => workers.delete(id)),
      );
    }
    if (Date.now() >= nextCleanupAt) await cleanUpExpired();
    return hasMore;
  }

  async function run(): Promise<void> {
    while (!stopping.signal.aborted) {
      try {
        const hasMore = await pollOnce();
        outage.recordSuccess();
        if (hasMore) continue;
      } catch (error) {
        outage.recordFailure(error);
      }
      await sleepUnlessAborted(timing.pollIntervalMs, stopping.signal);
    }
    await Promise.all(workers.values());
  }

  const running = run();
  return {
    async stop() {
      stopping.abort();
      await withTimeout(timing.drainTimeoutMs, running).catch(() => requestController.abort());
      await running;
    },
  };
}
