import { type Selectable, sql } from 'kysely';
import type { Db } from '../database/connection.js';
import type { KeysetRange } from '../database/keyset.js';
import type { Tables } from '../database/tables.js';
import { PRINCIPAL_EVENT_TYPES } from './events.js';
import type { Webhook } from './webhook-repository.js';

export type StoredEvent = Pick<Selectable<Tables['events']>, 'id' | 'at' | 'type' | 'data'>;

export interface ClaimedDelivery {
  webhook: Webhook;
  /** One event, or several for a digest. */
  events: StoredEvent[];
  /** The fewest previous attempts of any of `events`. */
  attempts: number;
}

export interface DeliveryAttempt {
  state: Selectable<Tables['deliveries']>['state'];
  answer: string;
  retryInMs: number;
  /** How long the webhook receives no other request. */
  cooldownMs: number;
  disablesWebhook?: boolean;
}

const EVENT_BATCH_SIZE = 5000;
const MAX_DIGEST_EVENTS = 1000;

/** Includes the timestamp, because a ledger restored from a backup reuses event ids. */
export const formatMessageId = ({ id, at }: Pick<StoredEvent, 'id' | 'at'>): string => `evt_${at.getTime()}_${id}`;

const addToNow = (delayMs: number) => sql<Date>`now() + ${delayMs}::float8 * interval '1 millisecond'`;

/**
 * Creates a delivery for each new event and each webhook that subscribed to it when it occurred. Returns whether more
 * events may be waiting.
 */
export async function dispatchEvents(db: Db): Promise<boolean> {
  const { rows } = await sql<{ count: number }>`
    with taken as (
      update events set dispatched = true
      where id = any(array(select id from events where not dispatched order by id limit ${EVENT_BATCH_SIZE} for update skip locked))
      returning id, at, type, data
    ), added as (
      insert into deliveries (webhook_id, event_id)
      select webhooks.id, taken.id from taken
      join webhooks on webhooks.created_at <= taken.at and (webhooks.types is null or taken.type = any(webhooks.types))
      where webhooks.disabled_at is null and (webhooks.principal is null or taken.type = any(${PRINCIPAL_EVENT_TYPES}::text[]) and (
        webhooks.principal in (data ->> 'principal', data ->> 'emitter', data ->> 'respondent')
        or data -> 'payers' @> jsonb_build_array(jsonb_build_object('principal', webhooks.principal))
      ))
    )
    select count(*) from taken`.execute(db);
  return rows[0]?.count === EVENT_BATCH_SIZE;
}

const isDue = sql<boolean>`
  busy_until <= now() and disabled_at is null
  and exists (select from deliveries where webhook_id = webhooks.id and state = 'pending' and due_at <= now())`;

export async function listDueWebhooks(db: Db): Promise<string[]> {
  return (await db.selectFrom('webhooks').select('id').where(isDue).execute()).map((row) => row.id);
}

/** Leases a webhook for one delivery. If this process dies, another takes over after `leaseMs`. */
export function claimDelivery(db: Db, webhookId: string, leaseMs: number): Promise<ClaimedDelivery | undefined> {
  return db.transaction().execute(async (trx) => {
    const webhook = await trx
      .selectFrom('webhooks')
      .selectAll()
      .where('id', '=', webhookId)
      .where(isDue)
      .forNoKeyUpdate()
      .skipLocked()
      .executeTakeFirst();
    if (!webhook) return undefined;
    const dueDeliveries = await trx
      .selectFrom('deliveries')
      .innerJoin('events', 'events.id', 'deliveries.eventId')
      .select(['events.id', 'at', 'type', 'data', 'attempts'])
      .where('webhookId', '=', webhookId)
      .where(sql<boolean>`state = 'pending' and due_at <= now()`)
      .orderBy('dueAt')
      .orderBy('eventId')
      .limit(webhook.format === 'standard' ? 1 : MAX_DIGEST_EVENTS)
      .execute();
    if (dueDeliveries.length === 0) return undefined;
    await releaseWebhook(trx, webhookId, leaseMs);
    return { webhook, events: dueDeliveries, attempts: Math.min(...dueDeliveries.map(({ attempts }) => attempts)) };
  });
}

/** Makes the webhook available to any process after `afterMs`. */
export async function releaseWebhook(db: Db, webhookId: string, afterMs: number): Promise<void> {
  await db
    .updateTable('webhooks')
    .set({ busyUntil: addToNow(afterMs) })
    .where('id', '=', webhookId)
    .execute();
}

export function recordDeliveryAttempt(
  db: Db,
  { webhook, events }: ClaimedDelivery,
  attempt: DeliveryAttempt,
): Promise<void> {
  const { state, answer, retryInMs, cooldownMs } = attempt;
  return db.transaction().execute(async (trx) => {
    await releaseWebhook(trx, webhook.id, cooldownMs);
    if (attempt.disablesWebhook) await setWebhookDisabled(trx, webhook.id, true);
    await trx
      .updateTable('deliveries')
      .set({ state, answer, attempts: sql`attempts + 1`, attemptedAt: sql`now()`, dueAt: addToNow(retryInMs) })
      .where('webhookId', '=', webhook.id)
      .where(
        'eventId',
        'in',
        events.map(({ id }) => id),
      )
      .where('state', '=', 'pending')
      .execute();
    if (attempt.disablesWebhook) {
      await trx
        .updateTable('deliveries')
        .set({ state: 'failed' })
        .where('webhookId', '=', webhook.id)
        .where('state', '=', 'pending')
        .execute();
    }
  });
}

async function setWebhookDisabled(db: Db, webhookId: string, isDisabled: boolean): Promise<void> {
  await db
    .updateTable('webhooks')
    .set({ disabledAt: isDisabled ? sql`now()` : null })
    .where('id', '=', webhookId)
    .execute();
}

/** Enables a webhook, makes its undelivered events due now and resets their attempt counts. Returns the row count. */
export async function retryDeliveries(db: Db, webhookId: string): Promise<number> {
  await setWebhookDisabled(db, webhookId, false);
  const { numUpdatedRows } = await db
    .updateTable('deliveries')
    .set({ state: 'pending', attempts: 0, dueAt: sql`now()` })
    .where('webhookId', '=', webhookId)
    .where('state', '<>', 'delivered')
    .executeTakeFirstOrThrow();
  return Number(numUpdatedRows);
}

/**
 * A dead endpoint can accumulate events faster than their retries are exhausted. So when a webhook has had attempts but
 * no success for `days`, its deliveries older than `days` are marked failed. Returns the row count.
 */
export async function abandonDeliveries(db: Db, days: number): Promise<number> {
  const since = sql`now() - make_interval(days => ${days})`;
  const { numAffectedRows } = await sql`
    update deliveries set state = 'failed'
    where state = 'pending'
      and event_id in (select id from events where at < ${since})
      and webhook_id in (
        select webhook_id from deliveries where attempted_at >= ${since}
        group by webhook_id having not bool_or(state = 'delivered')
      )`.execute(db);
  return Number(numAffectedRows);
}

/**
 * Deletes a batch of expired events with their deliveries, except events still pending. Returns whether more may
 * remain.
 */
export async function deleteExpiredEvents(db: Db, retentionDays: number): Promise<boolean> {
  const { numAffectedRows } = await sql`
    delete from events where id = any(array(
      select id from events
      where dispatched and at < now() - make_interval(days => ${retentionDays})
        and not exists (select from deliveries where event_id = events.id and state = 'pending')
      limit ${EVENT_BATCH_SIZE} for update skip locked
    ))`.execute(db);
  return Number(numAffectedRows) === EVENT_BATCH_SIZE;
}

/** Lists a webhook's deliveries, newest first. `id` is the event id. */
export function listDeliveryRows(
  db: Db,
  { webhookId, state }: { webhookId: string; state?: DeliveryAttempt['state'] | undefined },
  { limit, after }: KeysetRange<number>,
) {
  let query = db
    .selectFrom('deliveries')
    .innerJoin('events', 'events.id', 'deliveries.eventId')
    .select(['events.id', 'at', 'type', 'state', 'attempts', 'attemptedAt', 'answer', 'dueAt'])
    .where('webhookId', '=', webhookId);
  if (state) query = query.where('state', '=', state);
  if (after !== undefined) query = query.where('eventId', '<', after);
  return query.orderBy('eventId', 'desc').limit(limit).execute();
}
