import { type Kysely, sql } from 'kysely';

/** Spans from arrival to their judged trace, and the rules that they are judged by. */
export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create domain picodollars as numeric(38, 0);

    create function refuse_change() returns trigger language plpgsql as $$
    begin
      raise exception '% is append-only', tg_table_name using errcode = 'integrity_constraint_violation';
    end $$;

    -- One row. Locking it is what makes the append to the chain serial.
    create table ledger (
      only_row boolean primary key default true check (only_row),
      id text not null default left(gen_random_uuid()::text, 8),
      hash_key bytea not null default uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()),
      head_seq bigint not null default 0,
      head_hash text not null default '',
      rules_version bigint not null default 0,
      scheduled_since timestamptz,
      created_at timestamptz not null default now()
    );
    insert into ledger default values;

    create table settings (
      version integer primary key generated always as identity,
      value jsonb not null,
      actor text not null,
      created_at timestamptz not null default now()
    );

    create table catalogues (
      id integer primary key generated always as identity,
      version text not null,
      adopted_at timestamptz not null,
      data json not null,
      actor text not null
    );

    -- A changed rule is removed and added again, so this is also the audit trail of the rules.
    create table rules (
      id integer primary key generated always as identity,
      kind text not null check (kind in ('price', 'template', 'signingKey', 'share')),
      key text not null,
      value jsonb not null,
      actor text not null,
      created_at timestamptz not null default now(),
      removed_at timestamptz,
      removed_by text
    );
    create unique index rules_in_force on rules (kind, md5(key)) where removed_at is null;

    create table principals (
      name text primary key,
      cost_centre text,
      accepts_quarantine boolean not null default false,
      accepts_claims_up_to picodollars check (accepts_claims_up_to >= 0),
      last_seen_at timestamptz,
      created_at timestamptz not null default now()
    );

    -- The spans of one trace from one batch. A row with no pack asks for its trace to be worked out again.
    create table pending (
      id bigint primary key generated always as identity,
      trace_id uuid not null,
      start_us bigint not null,
      received_at timestamptz not null default now(),
      spans integer not null,
      pack text
    );
    create index pending_by_trace on pending (trace_id);

    -- The trace that first reported each response, and the others that have since.
    create table responses (
      key bigint primary key,
      trace_id uuid not null,
      others uuid[]
    );

    -- Responses that were reported again. The next cut gives their traces one another's twins.
    create table repeated_responses (
      id bigint primary key generated always as identity,
      key bigint not null,
      trace_id uuid not null,
      received_at timestamptz not null default now()
    );

    create table windows (
      id bigint primary key generated always as identity,
      from_us bigint not null,
      to_us bigint not null,
      traces integer not null,
      spans integer not null,
      pending_ids bigint[],
      cut_at timestamptz not null default now(),
      findings integer,
      drift_observations json,
      posted_at timestamptz,
      -- The period in which each period's calls were booked, where a close made that another one.
      booked_in jsonb,
      result jsonb
    );
    create index windows_unposted on windows (from_us) where posted_at is null;
    create index windows_with_observations on windows (from_us) where drift_observations is not null;

    create table traces (
      trace_id uuid primary key,
      start_us bigint not null,
      window_id bigint not null,
      day date not null,
      last_day date not null,
      revision integer not null,
      settings_version integer not null,
      spans integer not null,
      pruned_revision integer not null default 0,
      pack text not null,
      record text not null
    );
    create index traces_by_day on traces (last_day, day, trace_id);

    create table earlier_records (
      trace_id uuid not null,
      revision integer not null,
      window_id bigint not null,
      record text not null,
      primary key (trace_id, revision)
    );
    create trigger append_only before update or delete or truncate on earlier_records
      execute function refuse_change();

    -- A typical trace is just over the size at which Postgres would move it out of its row.
    alter table traces alter pack set storage main, alter record set storage main;
    alter table pending alter pack set storage main;
    do $$ begin
      alter table traces alter pack set compression lz4, alter record set compression lz4;
      alter table pending alter pack set compression lz4;
      alter table windows alter pending_ids set compression lz4, alter drift_observations set compression lz4;
    exception when feature_not_supported then null;
    end $$;

    create table set_aside (
      id uuid primary key,
      at timestamptz not null default now(),
      principal text,
      trace_id text,
      span_id text,
      reason text not null,
      spans integer not null,
      pack text
    );

    create table baselines (
      kind text not null check (kind in ('agent', 'fleet', 'gate')),
      key text not null,
      day date not null,
      summary json not null,
      primary key (kind, day, key)
    );

    create table drift_states (
      tool text primary key,
      state json not null
    );

    create table findings (
      id text primary key,
      kind text not null,
      trace_id uuid not null,
      day date not null,
      severity integer,
      principals text[] not null,
      document jsonb not null,
      raised_at timestamptz not null default now(),
      dismissed_at timestamptz,
      dismissed_by text,
      dismissed_reason text
    );
    create index findings_by_trace on findings (trace_id);
    create index findings_by_day on findings (day);
    create index findings_by_value on findings using gin ((document -> 'values'));

    create table events (
      id bigint primary key generated always as identity,
      at timestamptz not null default now(),
      type text not null,
      data jsonb not null,
      dispatched boolean not null default false
    );
    create index events_undispatched on events (id) where not dispatched;
  `.execute(db);
}
