import { type Kysely, sql } from 'kysely';

/** Settlement rules, approvals, pools, currencies, and changes to the organisation. */
export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    alter table rules drop constraint if exists rules_kind_check;
    alter table entries drop constraint entries_account_check,
      add check (account in ('billed', 'held', 'quarantined', 'provider', 'prepaid')) not valid;

    create table gap_rules (
      period text not null,
      provider text not null,
      rule text not null check (rule in ('operator', 'spend', 'cause')),
      complete boolean not null,
      primary key (period, provider)
    );
    -- A stored settlement either covered every day with calls or was declared complete.
    insert into gap_rules
    select distinct on (usage_period) usage_period, '', document::json ->> 'rule', true from gap_postings
    order by usage_period, length(transaction_key) desc, transaction_key desc;

    create table stale_settlements (
      period text not null,
      usage_period text not null,
      primary key (period, usage_period)
    );
    insert into stale_settlements select to_char(now(), 'YYYY-MM'), period from periods join gap_rules using (period);

    create table direct_payers (
      period text not null,
      principal text not null,
      primary key (period, principal)
    );

    create table period_approvals (
      period text primary key,
      actor text not null,
      at timestamptz not null default now()
    );
    create trigger append_only before update or delete or truncate on direct_payers execute function refuse_change();
    create trigger append_only before update or delete or truncate on period_approvals execute function refuse_change();

    -- Text, because the driver reads numeric as an integer.
    create table exchange_rates (
      period text not null,
      currency text not null,
      usd_per_unit text not null check (usd_per_unit::numeric > 0),
      issued_usd_per_unit text,
      actor text not null,
      set_at timestamptz not null default now(),
      primary key (period, currency)
    );
    alter table bill_lines add prepaid_amount picodollars, add currency text, add original_amounts numeric[];

    alter table set_aside
      add start_us bigint, add dismissed_at timestamptz, add dismissed_by text, add dismissed_reason text;

    alter table principals
      add pays_provider boolean not null default false,
      add archived_at timestamptz,
      add merged_into text references principals,
      add merged_from date;

    create table department_members (
      principal text not null references principals,
      from_day date not null,
      department text,
      primary key (principal, from_day)
    );

    -- The principal that is billed for a name's calls of one day.
    create function successor_of(party text, on_day date) returns text language sql stable parallel safe
    return coalesce((select merged_into from principals where name = party and merged_from <= on_day), party);

    create function department_of(party text, on_day date) returns text language sql stable parallel safe
    return (
      select department from department_members
      where principal = successor_of(party, on_day) and from_day <= on_day order by from_day desc limit 1
    );
  `.execute(db);
}
