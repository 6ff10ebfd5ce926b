import type { Generated } from 'kysely';

export const WEBHOOK_FORMATS = ['standard', 'slack', 'email'] as const;
export const DELIVERY_STATES = ['pending', 'delivered', 'failed'] as const;

export interface NotificationTables {
  webhooks: {
    id: Generated<string>;
    /** May itself be a secret, as Slack's are. For e-mail, `mailto:ADDRESS`. */
    url: string;
    format: (typeof WEBHOOK_FORMATS)[number];
    /** Null for the operator's, which receive every principal's events. */
    principal: string | null;
    /** Set if a principal added it: it must not reach the server's own network. */
    publicOnly: boolean;
    disabledAt: Date | null;
    types: string[] | null;
    label: string | null;
    secret: string | null;
    earlierSecret: string | null;
    rotatedAt: Date | null;
    busyUntil: Generated<Date>;
    createdAt: Generated<Date>;
    createdBy: string;
  };
  deliveries: {
    webhookId: string;
    eventId: number;
    state: Generated<(typeof DELIVERY_STATES)[number]>;
    attempts: Generated<number>;
    dueAt: Generated<Date>;
    attemptedAt: Date | null;
    /** Such as `HTTP 500` or `ECONNREFUSED`. Never the response body. */
    answer: string | null;
  };
}
