import { type Kysely, sql } from 'kysely';

/** The double-entry ledger, the daily totals that explain it, and the cases that hold money. */
export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table periods (
      period text primary key,
      closed_at timestamptz not null default now(),
      closed_by text not null
    );

    create table transactions (
      seq bigint primary key,
      key text not null unique,
      posted_at timestamptz not null,
      entries integer not null,
      input_hash text not null,
      previous_hash text not null,
      hash text not null
    );

    -- Debits are positive. An entry whose usage period is not its period is a correction.
    create table entries (
      seq bigint not null references transactions,
      position integer not null,
      period text not null,
      usage_period text not null,
      account text not null check (account in ('billed', 'held', 'quarantined', 'provider')),
      party text not null,
      amount picodollars not null check (amount <> 0),
      primary key (seq, position)
    );

    create function check_link() returns trigger language plpgsql as $$
    begin
      update ledger set head_seq = new.seq, head_hash = new.hash
        where head_seq = new.seq - 1 and head_hash = new.previous_hash;
      if not found then
        raise exception 'transaction % does not follow the head of the chain', new.key
          using errcode = 'integrity_constraint_violation';
      end if;
      return new;
    end $$;
    create trigger linked before insert on transactions for each row execute function check_link();

    create function check_balance() returns trigger language plpgsql as $$
    begin
      if new.entries <> (select count(*) from entries where seq = new.seq)
        or exists (select from entries where seq = new.seq group by period having sum(amount) <> 0) then
        raise exception 'transaction % does not balance', new.key using errcode = 'integrity_constraint_violation';
      end if;
      return null;
    end $$;
    create constraint trigger balanced after insert on transactions deferrable initially deferred
      for each row execute function check_balance();

    create function check_entries() returns trigger language plpgsql as $$
    begin
      if exists (select from added a where a.position not between 1 and (select entries from transactions where seq = a.seq)) then
        raise exception 'an entry cannot be added to a posted transaction' using errcode = 'integrity_constraint_violation';
      end if;
      if exists (select from added join periods using (period)) then
        raise exception 'an entry cannot be posted to a closed period' using errcode = 'integrity_constraint_violation';
      end if;
      return null;
    end $$;
    create trigger admitted after insert on entries referencing new table as added execute function check_entries();

    -- In the three tables of totals, id is a hash of the columns before the sums.
    create table usage_totals (
      id uuid primary key,
      period text not null,
      day date not null,
      principal text not null,
      service text not null,
      provider text not null,
      model text not null,
      rate_id text not null,
      calls bigint not null,
      cost picodollars not null,
      gateway_excess picodollars not null,
      input bigint not null,
      cache_read bigint not null,
      cache_write5m bigint not null,
      cache_write1h bigint not null,
      output bigint not null,
      audio_input bigint not null,
      audio_cache_read bigint not null,
      audio_output bigint not null,
      image_input bigint not null,
      image_output bigint not null,
      web_search bigint not null,
      file_search bigint not null
    ) with (fillfactor = 80);
    create index usage_totals_by_day on usage_totals (day);
    create index usage_totals_by_period on usage_totals (period, principal);

    create table charge_totals (
      id uuid primary key,
      period text not null,
      day date not null,
      principal text not null,
      service text not null,
      provider text not null,
      model text not null,
      rate_id text not null,
      account text not null,
      party text not null,
      item text not null,
      counterparty text not null,
      case_id text not null,
      amount picodollars not null
    ) with (fillfactor = 80);
    create index charge_totals_by_day on charge_totals (day);
    create index charge_totals_by_period on charge_totals (period, party);

    create table counters (
      id uuid primary key,
      day date not null,
      principal text not null,
      service text not null,
      kind text not null,
      code text not null,
      detail text not null,
      count bigint not null,
      amount picodollars not null
    ) with (fillfactor = 80);
    create index counters_by_day on counters (day);

    create table rates (
      id text primary key,
      provider text not null,
      model text not null,
      tier text not null,
      above_tokens bigint not null,
      source text not null,
      list jsonb not null,
      contracted jsonb not null
    );

    -- What a posting moved for a trace that had been posted before.
    create table adjustments (
      id bigint primary key generated always as identity,
      trace_id uuid not null,
      transaction_key text not null,
      moves jsonb not null
    );
    create index adjustments_by_trace on adjustments (trace_id);

    create table anomalies (
      trace_id uuid not null,
      span_id text not null,
      principal text not null,
      day date not null,
      class text not null,
      cost picodollars not null,
      ratio double precision,
      z double precision,
      likely_cause text not null,
      primary key (trace_id, span_id, principal)
    );
    create index anomalies_by_cost on anomalies (cost desc);

    create sequence case_numbers;
    create table cases (
      id text primary key default 'C' || nextval('case_numbers'),
      kind text not null check (kind in ('claim', 'review', 'quarantine', 'contest')),
      period text not null,
      emitter text not null,
      respondent text not null,
      state text not null check (state in ('open', 'escalated', 'settled')),
      revision integer not null default 0,
      answered boolean not null default false,
      offer picodollars,
      outcome text check (outcome in ('accepted', 'withdrawn', 'ruled', 'released')),
      payers jsonb,
      calls integer not null default 0,
      inferred_calls integer not null default 0,
      excess_tokens bigint not null default 0,
      held picodollars not null default 0 check (held >= 0),
      claim picodollars not null default 0 check (claim >= 0),
      reasons jsonb not null default '{}',
      opened_at timestamptz not null default now(),
      deadline timestamptz not null,
      reminded_at timestamptz,
      settled_at timestamptz,
      -- The case has changed since its workflow last looked.
      stale boolean not null default true
    );
    create unique index one_unanswered_case on cases (kind, period, emitter, respondent) where not answered;

    create table holds (
      id bigint primary key generated always as identity,
      case_id text not null references cases,
      trace_id uuid not null,
      span_id text not null,
      day date not null,
      principal text not null,
      service text not null,
      provider text not null,
      model text not null,
      rate_id text not null,
      held picodollars not null check (held >= 0),
      claim picodollars not null check (claim between 0 and held),
      excess_tokens bigint,
      evidence text,
      causes text[] not null,
      reason text not null,
      joined_revision integer not null,
      changed_revision integer not null,
      released boolean not null default false,
      basis jsonb,
      payers jsonb
    );
    create index holds_by_case on holds (case_id, id);
    create index holds_by_trace on holds (trace_id);

    -- Kept beside the holds, so that listing a case's largest causes does not read them all.
    create table causes (
      case_id text not null,
      trace_id uuid not null,
      span_id text not null,
      claim picodollars not null,
      calls integer not null,
      primary key (case_id, trace_id, span_id)
    );
    create index causes_by_claim on causes (case_id, claim desc, trace_id, span_id) where calls > 0;

    create function count_causes() returns trigger language plpgsql as $$
    declare sign integer := tg_argv[0];
    begin
      insert into causes as c
      select case_id, trace_id, cause, sign * sum(div(claim, cardinality(causes))), sign * count(*)
      from changed, unnest(causes) as cause where not released group by case_id, trace_id, cause
      on conflict on constraint causes_pkey do update set claim = c.claim + excluded.claim, calls = c.calls + excluded.calls;
      return null;
    end $$;
    create trigger causes_added after insert on holds referencing new table as changed
      execute function count_causes('1');
    create trigger causes_after after update on holds referencing new table as changed
      execute function count_causes('1');
    create trigger causes_before after update on holds referencing old table as changed
      execute function count_causes('-1');

    create table case_steps (
      id bigint primary key generated always as identity,
      case_id text not null references cases,
      at timestamptz not null default now(),
      step text not null,
      actor text not null,
      on_behalf_of text,
      decision_id text,
      revision integer,
      amount picodollars,
      reason text,
      unique (case_id, decision_id)
    );

    create trigger append_only before update or delete or truncate on transactions execute function refuse_change();
    create trigger append_only before update or delete or truncate on entries execute function refuse_change();
    create trigger append_only before update or delete or truncate on periods execute function refuse_change();
    create trigger append_only before update or delete or truncate on rates execute function refuse_change();
    create trigger append_only before update or delete or truncate on adjustments execute function refuse_change();
    create trigger append_only before update or delete or truncate on case_steps execute function refuse_change();
  `.execute(db);
}
