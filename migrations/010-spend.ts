import { randomUUID } from 'node:crypto';
import { type Kysely, sql } from 'kysely';

const TRACES_PER_PAGE = 3000;
const MONEY_BASE = 10n ** 8n;
// biome-ignore format: the order of a stored usage row
const BUCKETS = [
  'input', 'cacheRead', 'cacheWrite5m', 'cacheWrite1h', 'output', 'audioInput', 'audioCacheRead', 'audioOutput',
  'imageInput', 'imageOutput', 'webSearch', 'fileSearch',
];

/** The fields of a stored call that this migration reads. Names are indexes into the record's strings. */
type StoredCall = { 1: number; 2: number; 3: number; 4: number; 5: number; 6: number } & {
  7: number[] | 0;
  8: string;
  13?: string | 0;
};
type CallColumns = { day: string; labels: Record<string, string>; numbers: Record<string, number> };

function decodeCalls(traceId: string, record: string): CallColumns[] {
  const [strings, baseUs, , , , calls] = JSON.parse(record) as [string[], number, 0, 0, 0, StoredCall[]];
  return calls.map((call) => {
    const day = new Date(Math.floor((baseUs + call[1]) / 1000)).toISOString().slice(0, 10);
    const line = [day, ...[call[2], call[3], call[4], call[5], call[6]].map((ref) => strings[ref])];
    const excess = BigInt(call[13] ?? 0);
    const cost = BigInt(call[8]) + excess;
    const numbers = {
      costHigh: Number(cost / MONEY_BASE),
      costLow: Number(cost % MONEY_BASE),
      excessHigh: Number(excess / MONEY_BASE),
      excessLow: Number(excess % MONEY_BASE),
      unpriced: Number(strings[call[6]] === ''),
      ...Object.fromEntries(BUCKETS.map((bucket, index) => [bucket, (call[7] || [])[index] ?? 0])),
    };
    return { day, labels: { line: JSON.stringify(line), trace: traceId }, numbers };
  });
}

function encodeColumns(calls: [CallColumns, ...CallColumns[]]): { name: string; data: string }[] {
  const labelColumns = Object.keys(calls[0].labels).map((name) => {
    const refs = new Map<string | undefined, number>();
    const values = calls.map(({ labels }) => refs.getOrInsert(labels[name], refs.size + 1));
    return { name, data: JSON.stringify([[0, ...refs.keys()], values]) };
  });
  const numberColumns = Object.keys(calls[0].numbers).flatMap((name) => {
    const values = calls.map(({ numbers }) => numbers[name]);
    return values.some(Boolean) ? [{ name, data: JSON.stringify(values) }] : [];
  });
  return [...labelColumns, ...numberColumns];
}

/** Writes segments for the traces that are already posted. They have no dimensions. */
async function backfillSegments(db: Kysely<unknown>): Promise<void> {
  for (let after = sql`true`; ;) {
    const { rows } = await sql<{ id: string; last_day: string; day: string; record: string }>`
      select replace(trace_id::text, '-', '') as id, last_day, day, record from traces where ${after}
      order by last_day, day, trace_id limit ${TRACES_PER_PAGE}`.execute(db);
    const last = rows.at(-1);
    if (!last) return;
    after = sql`(last_day, day, trace_id) > (${last.last_day}, ${last.day}, ${last.id})`;
    const calls = rows.flatMap(({ id, record }) => {
      try {
        return decodeCalls(id, record);
      } catch {
        // A corrupt record must not block the upgrade. `verify` reports it.
        return [];
      }
    });
    for (const [day, dayCalls] of Map.groupBy(calls, (call) => call.day)) {
      const id = randomUUID();
      await sql`
        with segment as (
          insert into spend_segments (id, day, call_count, is_checked) values (${id}, ${day}, ${dayCalls.length}, true)
        )
        insert into spend_columns select ${id}::uuid, name, data
        from json_to_recordset(${JSON.stringify(encodeColumns(dayCalls))}::json) as c(name text, data text)`.execute(
        db,
      );
    }
  }
}

/** Dimensions, the segments that spend queries read, spikes, and budgets with filters and forecast alerts. */
export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    -- The calls of one window and one day. window_id is null for those that this migration writes.
    create table spend_segments (
      id uuid primary key,
      seq bigint not null generated always as identity,
      window_id bigint,
      day date not null,
      call_count integer not null,
      -- The day has been checked for spikes since this segment was posted.
      is_checked boolean not null default false
    );
    create index spend_segments_by_day on spend_segments (day, seq);
    create index spend_segments_unchecked on spend_segments (day) where not is_checked;

    create table spend_columns (
      segment_id uuid not null,
      name text not null,
      data text not null,
      primary key (name, segment_id)
    );
    do $$ begin
      alter table spend_columns alter data set compression lz4;
    exception when feature_not_supported then null;
    end $$;

    -- The spikes that have had their event. service is empty for a principal as a whole.
    create table spend_spikes (
      day date not null,
      principal text not null,
      service text not null,
      primary key (day, principal, service)
    );

    -- filter is a sorted JSON array of KEY=VALUE conditions. An empty principal means all of them.
    alter table budgets add filter text not null default '[]', add alerts_on_forecast boolean not null default false,
      drop constraint budgets_pkey, add primary key (principal, filter);
    alter table budget_alerts add filter text not null default '[]', add is_forecast boolean not null default false,
      drop constraint budget_alerts_pkey, add primary key (principal, filter, period, threshold, is_forecast);

    insert into settings (value, actor)
    select value || '{"dimensions": {
      "environment": "deployment.environment.name,deployment.environment,langfuse.environment",
      "agent": "builtin:agent",
      "version": "service.version,langfuse.release,langfuse.version",
      "conversation": "builtin:conversation"
    }, "spikes": {"ratio": 3, "minExcessUsd": 1}}', 'upgrade'
    from settings order by version desc limit 1;

    create view bi.calls as
    select replace(t.trace_id::text, '-', '') as trace_id, t.day as trace_day, c.call ->> 0 as span_id, s.started_at,
      (s.started_at at time zone 'UTC')::date as day, r.strings ->> (c.call ->> 2)::int as emitter,
      r.strings ->> (c.call ->> 3)::int as service, r.strings ->> (c.call ->> 4)::int as provider,
      r.strings ->> (c.call ->> 5)::int as model,
      case when r.strings ->> (c.call ->> 6)::int <> ''
        then bi.usd((c.call ->> 8)::numeric + coalesce((c.call ->> 13)::numeric, 0)) end as usd,
      jsonb_object(array(
        select r.strings ->> ref::int
        from jsonb_array_elements_text(nullif(c.call -> 16, '0')) with ordinality as refs(ref, position)
        order by position
      )) as dimensions
    from traces t,
      lateral (select d -> 0 as strings, (d ->> 1)::bigint as base_us, d -> 5 as calls from cast(t.record as jsonb) d offset 0) r,
      jsonb_array_elements(r.calls) as c(call),
      lateral (select timestamptz 'epoch' + (r.base_us + (c.call ->> 1)::bigint) * interval '1 microsecond') s(started_at);
  `.execute(db);
  await backfillSegments(db);
}
