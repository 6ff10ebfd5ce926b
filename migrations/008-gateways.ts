import { type Kysely, sql } from 'kysely';

/** 12-hour cache writes, and the indexes that find replays and gateways' copies of a call. */
export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    alter table usage_totals add column cache_write12h bigint not null default 0;

    create or replace view bi.usage as
      select u.period, u.day, u.period <> to_char(u.day, 'YYYY-MM') as is_correction, u.principal as emitter, u.service,
        u.provider, u.model, r.tier, r.id is not null as is_priced, u.calls,
        u.input + u.audio_input + u.image_input as input_tokens,
        u.cache_read + u.audio_cache_read as cache_read_tokens,
        u.cache_write5m + u.cache_write1h + u.cache_write12h as cache_write_tokens,
        u.output + u.audio_output + u.image_output as output_tokens,
        case when r.id is not null then bi.usd(u.cost + u.gateway_excess) end as usd
      from usage_totals u left join rates r on r.id = u.rate_id;

    -- The calls of one batch that ended in one time slot, as parallel arrays.
    create table call_counts (
      id bigint primary key generated always as identity,
      received_at timestamptz not null default now(),
      slot integer not null,
      is_gateway boolean not null,
      is_paired boolean not null default false,
      count_keys bigint[] not null,
      response_keys bigint[] not null,
      trace_ids uuid[] not null
    );
    create index call_counts_by_slot on call_counts (slot, is_gateway);
    create index call_counts_unpaired on call_counts (slot) where not is_paired;

    -- A response key is now the first 48 bits of the id's digest, with no time slot. The keys of pending traces and of
    -- the last 7 days of posted ones are rebuilt from their encoded spans.
    create function pg_temp.try_parse(pack text) returns jsonb language plpgsql as $$
      begin return pack::jsonb; exception when others then return null; end $$;
    create temporary table new_responses on commit drop as
      select distinct trace_id,
        ('x' || encode(decode(translate(left(ltrim(id, '~'), 8), '-_', '+/'), 'base64'), 'hex'))::bit(48)::bigint as key,
        is_pending
      from (
        select trace_id, pack, true as is_pending from pending
        union all select trace_id, pack, false from traces
          where last_day >= (select max(last_day) - 7 from traces where last_day <= current_date)
      ) packs,
        pg_temp.try_parse(pack) as encoded,
        jsonb_path_query(encoded, 'strict $[2][*] ? (@[9][6] > 0)[9][6]', silent => true) as ref,
        lateral (select encoded -> 0 ->> ref::integer as id) i
      where id ~ '^~?[A-Za-z0-9_-]{11}$';
    drop function pg_temp.try_parse;
    truncate responses, repeated_responses;
    insert into responses (key, trace_id, others)
      select key, (array_agg(trace_id))[1], nullif((array_agg(trace_id))[2:31], '{}') from new_responses group by key;
    insert into repeated_responses (key, trace_id)
      select key, n.trace_id from new_responses n join responses using (key) where is_pending and others is not null;
  `.execute(db);
}
