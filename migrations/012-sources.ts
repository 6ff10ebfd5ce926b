import { type Kysely, sql } from 'kysely';

/** Pull connectors, their syncs and what each has read. */
export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table sources (
      id bigint generated always as identity primary key,
      name text not null,
      config jsonb not null,
      coverage jsonb not null default '[]',
      observed_retention_ms bigint not null default 0,
      read_to_ms bigint,
      tailed_to_ms bigint,
      swept_at_ms bigint,
      last_error text,
      last_error_at timestamptz,
      created_at timestamptz not null default now(),
      created_by text not null,
      -- A removed source is kept, because removing it lets a period close without it.
      removed_at timestamptz,
      removed_by text
    );
    create unique index sources_by_name on sources (name) where removed_at is null;

    create table source_syncs (
      id bigint generated always as identity primary key,
      source_id bigint not null references sources,
      is_tail boolean not null,
      from_ms bigint not null,
      to_ms bigint not null,
      started_at_ms bigint not null,
      reported_retention_ms bigint,
      by_upload_time boolean not null,
      finished_at timestamptz
    );
    create index source_syncs_by_source on source_syncs (source_id);

    create table source_windows (
      id bigint generated always as identity primary key,
      sync_id bigint not null references source_syncs on delete cascade,
      from_ms bigint not null,
      to_ms bigint not null,
      cursor text,
      done boolean not null default false,
      span_count bigint not null default 0,
      dead_letter_count bigint not null default 0,
      first_span_ms bigint,
      problem text
    );
    create index source_windows_by_sync on source_windows (sync_id);

    create table source_objects (
      source_id bigint not null references sources,
      key text not null,
      etag text not null,
      excluded_from_ms bigint,
      excluded_to_ms bigint,
      primary key (source_id, key)
    );

    -- Digests of what the tail has stored, so that a reread does not make unchanged traces pending again.
    create table source_receipts (
      source_id bigint not null,
      digest uuid not null,
      received_at timestamptz not null default now(),
      primary key (source_id, digest)
    );

    create table source_waivers (
      source_id bigint not null references sources,
      period text not null,
      actor text not null,
      reason text not null,
      at timestamptz not null default now(),
      primary key (source_id, period)
    );
  `.execute(db);
}
