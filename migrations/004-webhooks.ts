import { type Kysely, sql } from 'kysely';

/** Where events go, and how far each has got. */
export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create sequence webhook_numbers;
    create table webhooks (
      id text primary key default 'W' || nextval('webhook_numbers'),
      url text not null,
      format text not null check (format in ('standard', 'slack')),
      -- Null takes every type, those of later versions included.
      types text[],
      label text,
      secret text,
      earlier_secret text,
      rotated_at timestamptz,
      -- Ahead of now while a process is sending to it, or while it rests after a failure.
      busy_until timestamptz not null default now(),
      created_at timestamptz not null default now(),
      created_by text not null,
      check ((secret is not null) = (format = 'standard'))
    );

    create table deliveries (
      webhook_id text not null references webhooks on delete cascade,
      event_id bigint not null references events on delete cascade,
      state text not null default 'pending' check (state in ('pending', 'delivered', 'failed')),
      attempts integer not null default 0,
      due_at timestamptz not null default now(),
      attempted_at timestamptz,
      answer text,
      primary key (webhook_id, event_id)
    );
    create index deliveries_due on deliveries (webhook_id, due_at, event_id) where state = 'pending';
    create index deliveries_failed on deliveries (webhook_id) where state = 'failed';
    create index deliveries_by_event on deliveries (event_id);

    alter table principals add silence_reported_at timestamptz;
  `.execute(db);
}
