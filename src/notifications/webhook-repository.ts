import { randomBytes } from 'node:crypto';
import { type Selectable, sql } from 'kysely';
import { ALL_PRINCIPALS, type Scope } from '../auth/scope.js';
import { UserError } from '../common/errors.js';
import type { Db } from '../database/connection.js';
import type { Tables } from '../database/tables.js';

export type Webhook = Selectable<Tables['webhooks']>;
export type NewWebhook = Pick<Webhook, 'url' | 'format' | 'types' | 'label' | 'createdBy' | 'principal' | 'publicOnly'>;

const generateWebhookSecret = (): string => `whsec_${randomBytes(32).toString('base64')}`;

export function insertWebhook(db: Db, webhook: NewWebhook): Promise<Webhook> {
  const secret = webhook.format === 'standard' ? generateWebhookSecret() : null;
  return db
    .insertInto('webhooks')
    .values({ ...webhook, secret })
    .returningAll()
    .executeTakeFirstOrThrow();
}

export async function getWebhook(db: Db, id: string, scope: Scope): Promise<Webhook> {
  const webhook = await db.selectFrom('webhooks').selectAll().where('id', '=', id).executeTakeFirst();
  if (!webhook || (scope !== ALL_PRINCIPALS && scope !== webhook.principal))
    throw new UserError('not_found', `There is no webhook ${id}.`);
  return webhook;
}

export async function rotateWebhookSecret(db: Db, { id, format }: Webhook): Promise<Webhook> {
  if (format !== 'standard') {
    throw new UserError(
      'invalid',
      `Webhook ${id} has no secret other than its URL. To change the URL, add a new webhook.`,
    );
  }
  return db
    .updateTable('webhooks')
    .set({ earlierSecret: sql`secret`, secret: generateWebhookSecret(), rotatedAt: sql`now()` })
    .where('id', '=', id)
    .returningAll()
    .executeTakeFirstOrThrow();
}

/** Counts a webhook's deliveries in `state`. Each of the two states has its own partial index. */
const countDeliveries = (state: 'pending' | 'failed') =>
  sql<number>`(select count(*) from deliveries where webhook_id = webhooks.id and state = ${sql.lit(state)})`.as(state);

/** Lists webhooks, oldest first, with their counts of pending and failed deliveries. */
export function listWebhookRows(db: Db, scope: Scope) {
  return db
    .selectFrom('webhooks')
    .selectAll()
    .select([countDeliveries('pending'), countDeliveries('failed')])
    .$if(scope !== ALL_PRINCIPALS, (query) => query.where('principal', '=', String(scope)))
    .orderBy('createdAt')
    .execute();
}

export async function deleteWebhook(db: Db, id: string): Promise<void> {
  await db.deleteFrom('webhooks').where('id', '=', id).execute();
}
