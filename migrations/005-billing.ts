import { type Kysely, sql } from 'kysely';

/** Issued statements, providers' bills and budgets, and the views that BI tools read. */
export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    -- Text, not json: the hash is of these very bytes.
    create table statements (
      period text not null,
      principal text not null,
      number text not null unique,
      cost_centre text,
      total picodollars not null,
      due picodollars not null,
      document text not null,
      primary key (period, principal)
    );

    -- The hash of each statement of a period. The hash of the list is the input hash of the period's close.
    create table statement_lists (
      period text primary key,
      list text not null
    );

    create table statement_acceptances (
      number text primary key,
      at timestamptz not null default now(),
      actor text not null
    );

    create function check_statement() returns trigger language plpgsql as $$
    begin
      if exists (select from periods where period = new.period) then
        raise exception 'a statement cannot be added to a closed period' using errcode = 'integrity_constraint_violation';
      end if;
      return new;
    end $$;
    create trigger admitted before insert on statements for each row execute function check_statement();

    -- days shrinks as later reports replace parts of this one.
    create table bill_reports (
      id integer primary key generated always as identity,
      provider text not null,
      kind text not null check (kind in ('cost', 'usage')),
      part text,
      account text,
      days text[] not null,
      files text[] not null,
      actor text not null,
      imported_at timestamptz not null default now()
    );

    create table bill_lines (
      report_id integer not null references bill_reports on delete cascade,
      day date not null,
      last_day date not null,
      project text,
      key text,
      model text,
      tier text,
      bucket text,
      description text,
      amount picodollars,
      list_amount picodollars,
      quantity numeric(38, 0)
    );
    create index bill_lines_by_report on bill_lines (report_id, day);

    -- What one run of settling booked, and on what grounds. Its hash is the input hash of its transaction.
    create table gap_postings (
      transaction_key text primary key,
      usage_period text not null,
      document text not null
    );

    create table budgets (
      principal text primary key,
      amount picodollars not null check (amount > 0),
      thresholds integer[] not null,
      actor text not null,
      set_at timestamptz not null default now()
    );

    create table budget_alerts (
      principal text not null,
      period text not null,
      threshold integer not null,
      at timestamptz not null default now(),
      primary key (principal, period, threshold)
    );

    create trigger append_only before update or delete or truncate on statements execute function refuse_change();
    create trigger append_only before update or delete or truncate on statement_lists execute function refuse_change();
    create trigger append_only before update or delete or truncate on statement_acceptances execute function refuse_change();
    create trigger append_only before update or delete or truncate on gap_postings execute function refuse_change();
  `.execute(db);

  // Each view joins or groups, so Postgres refuses to write through it.
  await sql`
    create schema bi;

    create function bi.usd(amount numeric) returns numeric language sql immutable parallel safe
      return trim_scale(amount * 0.000000000001);

    create view bi.charges as
      select c.period, c.day, c.period <> to_char(c.day, 'YYYY-MM') as is_correction, c.account, c.party as principal,
        case when s.number is null then p.cost_centre else s.cost_centre end as cost_centre,
        c.principal as emitter, nullif(c.service, '') as service, c.provider, nullif(c.model, '') as model, c.item,
        nullif(c.counterparty, '') as counterparty, nullif(c.case_id, '') as case_id,
        s.number as statement_number, bi.usd(c.amount) as usd
      from charge_totals c
      left join principals p on p.name = c.party
      left join statements s on (s.period, s.principal) = (c.period, c.party)
      where c.amount <> 0;

    create view bi.usage as
      select u.period, u.day, u.period <> to_char(u.day, 'YYYY-MM') as is_correction, u.principal as emitter, u.service,
        u.provider, u.model, r.tier, r.id is not null as is_priced, u.calls,
        u.input + u.audio_input + u.image_input as input_tokens,
        u.cache_read + u.audio_cache_read as cache_read_tokens,
        u.cache_write5m + u.cache_write1h as cache_write_tokens,
        u.output + u.audio_output + u.image_output as output_tokens,
        case when r.id is not null then bi.usd(u.cost + u.gateway_excess) end as usd
      from usage_totals u left join rates r on r.id = u.rate_id;

    create view bi.entries as
      select t.seq, t.key as transaction_key, t.posted_at, e.period, e.usage_period, e.account, e.party,
        bi.usd(greatest(e.amount, 0)) as debit_usd, bi.usd(greatest(-e.amount, 0)) as credit_usd
      from entries e join transactions t using (seq);

    create view bi.trial_balance as
      select period, account, party, bi.usd(greatest(sum(amount), 0)) as debit_usd,
        bi.usd(greatest(-sum(amount), 0)) as credit_usd
      from entries group by period, account, party having sum(amount) <> 0;

    create view bi.statements as
      select s.period, s.principal, s.number, s.cost_centre, bi.usd(s.total) as total_usd,
        bi.usd(s.due - s.total) as rounding_usd, bi.usd(s.due) as due_usd, p.closed_at as issued_at,
        a.at as accepted_at, a.actor as accepted_by
      from statements s join periods p using (period) left join statement_acceptances a using (number);

    create view bi.cases as
      select c.id, c.kind, c.period, p.period is not null as period_closed, c.emitter, c.respondent, c.state, c.outcome,
        c.calls, bi.usd(c.held) as held_usd, bi.usd(c.claim) as claim_usd, c.opened_at, c.deadline, c.settled_at
      from cases c left join periods p using (period);

    create view bi.provider_costs as
      select to_char(l.day, 'YYYY-MM') as period, l.day, r.provider, r.account, l.project, l.key, l.model, l.tier,
        l.bucket as token_type, l.description, bi.usd(l.amount) as usd
      from bill_lines l join bill_reports r on r.id = l.report_id where r.kind = 'cost';
  `.execute(db);
}
