import { type Kysely, sql } from 'kysely';

/** Keys and portal sessions, of which only hashes are kept, and the indexes that pages are read by. */
export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create sequence key_numbers;
    create table keys (
      id text primary key default 'K' || nextval('key_numbers'),
      hash text not null unique,
      hint text not null,
      role text not null check (role in ('principal', 'send-only', 'collector', 'operator')),
      principal text references principals,
      label text,
      created_at timestamptz not null default now(),
      created_by text not null,
      last_used_at timestamptz,
      -- In the future during the overlap of a rotation.
      ends_at timestamptz,
      ended_by text,
      check ((principal is not null) = (role in ('principal', 'send-only')))
    );

    create table sessions (
      hash text primary key,
      key_id text not null references keys,
      ends_at timestamptz not null
    );

    -- Standing answers decide cases in a principal's name, so who set them is kept.
    create table principal_changes (
      id bigint primary key generated always as identity,
      principal text not null references principals,
      at timestamptz not null default now(),
      actor text not null,
      change jsonb not null
    );
    create trigger append_only before update or delete or truncate on principal_changes
      execute function refuse_change();

    -- Periods that the Schedule has been asked to close although they ended before it was installed.
    create table backfills (
      period text primary key,
      actor text not null,
      at timestamptz not null default now()
    );

    create index holds_by_amount on holds (case_id, held, id) where not released;
    create index anomalies_by_principal on anomalies (principal, cost desc);
  `.execute(db);
}
