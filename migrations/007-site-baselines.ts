import { type Kysely, sql } from 'kysely';

/** Learned call-site baselines, which this also turns on for an existing ledger. */
export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    -- The observations that share one baseline. A root series sets review_from when it or a descendant has changed.
    create table series (
      id text primary key,
      root_id text not null,
      principal text not null,
      labels json not null,
      resets jsonb not null default '[]',
      review_from date
    );
    create index series_by_root on series (root_id);
    create index series_by_principal on series (principal);

    -- A series' observations on one day. horizon and state cache what was learned up to that day.
    create table series_days (
      series_id text not null,
      day date not null,
      versions json not null,
      evaluations json not null,
      horizon date,
      state json,
      primary key (series_id, day)
    );

    -- Each baseline version that a verdict has used. Rows never change.
    create table series_baselines (
      id text primary key,
      series_id text not null,
      from_day date not null,
      last_day date not null,
      median bigint not null,
      expected bigint not null,
      tail_limit bigint not null,
      histogram json not null
    );

    -- One trace's part of a conversation at one call site.
    create table turns (
      key text collate "C" not null,
      start_us bigint not null,
      trace_id uuid not null,
      context_tokens bigint not null,
      previous_tokens bigint,
      primary key (key, start_us, trace_id)
    );
    create index turns_by_trace on turns (trace_id);

    -- A request to reprocess that a reconcile run made itself, and so takes however recent it is.
    alter table pending add column is_follow_up boolean not null default false;
    alter table window_costs add column site_changes json;

    insert into settings (value, actor)
    select jsonb_set(value::jsonb, '{attribution,learnBaselines}', 'true'), 'upgrade'
    from settings order by version desc limit 1;
    update ledger set rules_version = rules_version + 1;

    -- Calls that are quarantined for want of an expected input are the first observations.
    insert into pending (trace_id, start_us, spans)
    select trace_id, start_us, 0 from traces where trace_id in (
      select h.trace_id from holds h join cases c on c.id = h.case_id
      where h.reason = 'no-expected-input' and not h.released and c.outcome is null
        and c.period not in (select period from periods));
  `.execute(db);
}
