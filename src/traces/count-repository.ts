import { type RawBuilder, sql } from 'kysely';
import { UNLINKED_RESPONSE_KEY } from '../calls/count-duplicates.js';
import { toArrayLiteral } from '../database/bulk.js';
import type { Db, Trx } from '../database/connection.js';
import type { EncodedTrace } from './span-codec.js';

interface CountRow {
  slot: number;
  isGateway: boolean;
  countKeys: number[];
  responseKeys: number[];
  traceIds: string[];
}

/** A statement that indexes a batch's calls by their counts. A row per call would slow ingest, so rows hold arrays. */
export function buildCountInsert(traces: readonly EncodedTrace[]): RawBuilder<unknown> {
  const rowsBySlot = new Map<number, CountRow>();
  for (const { traceId, countEntries } of traces) {
    for (const [countKey, slot, isGateway, responseKey] of countEntries) {
      const row = rowsBySlot.getOrInsertComputed(slot * 2 + Number(isGateway), () => ({
        slot,
        isGateway,
        countKeys: [],
        responseKeys: [],
        traceIds: [],
      }));
      row.countKeys.push(countKey);
      row.responseKeys.push(responseKey);
      row.traceIds.push(traceId);
    }
  }
  const rows = [...rowsBySlot.values()];
  const toArrays = (column: 'countKeys' | 'responseKeys' | 'traceIds') =>
    sql`string_to_table(${rows.map((row) => toArrayLiteral(row[column])).join(';')}, ';')`;
  return sql`
    insert into call_counts (slot, is_gateway, count_keys, response_keys, trace_ids)
    select slot, is_gateway, count_keys::bigint[], response_keys::bigint[], trace_ids::uuid[] from rows from (
      unnest(${toArrayLiteral(rows.map((row) => row.slot))}::integer[]),
      unnest(${toArrayLiteral(rows.map((row) => Number(row.isGateway)))}::boolean[]),
      ${toArrays('countKeys')}, ${toArrays('responseKeys')}, ${toArrays('traceIds')}
    ) as r(slot, is_gateway, count_keys, response_keys, trace_ids)`;
}

/** The highest id among the rows that wait for pairing, or null. */
export async function findLastUnpairedId(db: Db): Promise<number | null> {
  const { rows } = await sql<{ id: number | null }>`select max(id) as id from call_counts where not is_paired`.execute(
    db,
  );
  return rows[0]?.id ?? null;
}

/** Marks up to `limit` rows as paired, and returns their ids with the earliest arrival time. */
export async function takeUnpairedCounts(trx: Trx, lastId: number, limit: number) {
  const { rows } = await sql<{ id: number; receivedAt: string }>`
    with taken as (
      update call_counts set is_paired = true
      where id in (select id from call_counts where not is_paired and id <= ${lastId} order by slot limit ${limit})
      returning id, received_at)
    select id, to_json(min(received_at) over ()) as received_at from taken`.execute(trx);
  return rows;
}

/**
 * Lists the count keys of these rows that have a client, and a gateway span that shares no trace or response id with a
 * client. A match is one slot away and its evidence two, so each key comes with the traces within two slots.
 */
export async function findUnlinkedCounts(trx: Trx, rowIds: readonly number[]) {
  const { rows } = await sql<{ key: number; traceIds: string[] }>`
    with new_rows as materialized (
      select slot, count_keys from call_counts c where id = any(${toArrayLiteral(rowIds)}::bigint[])
        and exists (select from call_counts where is_gateway and slot between c.slot - 2 and c.slot + 2)
        and exists (select from call_counts where not is_gateway and slot between c.slot - 2 and c.slot + 2)
    ),
    entries as (
      select key, trace_id, is_gateway,
        bool_or(not is_gateway) over (partition by key) as has_client,
        (response_key <> ${sql.lit(UNLINKED_RESPONSE_KEY)} and bool_or(not is_gateway) over (partition by key, trace_id))
          or (response_key <> 0 and bool_or(not is_gateway) over (partition by key, response_key)) as is_linked
      from call_counts, unnest(count_keys, response_keys, trace_ids) as e(key, response_key, trace_id)
      where slot = any(array(select distinct slot + step from new_rows, generate_series(-2, 2) as step))
        and key in (select unnest(count_keys) from new_rows)
    )
    select key, array_agg(distinct trace_id)::text[] as trace_ids from entries
    where has_client group by key having not bool_and(is_linked) and count(distinct trace_id) > 1`.execute(trx);
  return rows;
}
