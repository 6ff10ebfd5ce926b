import { sql } from 'kysely';
import { computeRowId } from '../common/hash.js';
import type { Period } from '../common/time.js';
import { insertRows, toArrayLiteral } from '../database/bulk.js';
import type { Db, Trx } from '../database/connection.js';
import { type DeadLetterEntry, REPROCESSING_MARKER } from './dead-letters.js';

/** The start time is the second element of the encoding. A pattern reads it, because invalid JSON would fail a cast. */
const ENCODED_START_US = sql`substring(pack from '\\],(\\d{15,16}),\\[\\[')::bigint`;

/** The month in which a dead letter's spans started, or else the one in which it was set aside. */
export const DEAD_LETTER_PERIOD = sql<Period>`to_char(coalesce(to_timestamp(coalesce(
  start_us, ${ENCODED_START_US}, (select start_us from traces t where t.trace_id = set_aside.trace_id::uuid)
) / 1e6), at), 'YYYY-MM')`;

/** Selects the dead letters that are not dismissed: all, or those of `period`. */
export const buildDeadLetterCondition = (period: Period | undefined) =>
  sql<boolean>`dismissed_at is null and ${period === undefined ? sql`true` : sql`${DEAD_LETTER_PERIOD} = ${period}`}`;

/** Returns the number of spans dismissed. */
export async function dismissDeadLetters(
  db: Db,
  { id, period }: { id?: string | undefined; period?: Period | undefined },
  { actor, reason }: { actor: string; reason: string },
): Promise<number> {
  const rows = await db
    .updateTable('setAside')
    .set({ dismissedAt: new Date(), dismissedBy: actor, dismissedReason: reason })
    .where(buildDeadLetterCondition(period))
    .$if(id !== undefined, (query) => query.where('id', '=', id ?? ''))
    .returning('spans')
    .execute();
  return rows.reduce((total, { spans }) => total + spans, 0);
}

/** Idempotent: an entry's id is the hash of its content. */
export async function insertDeadLetters(db: Db, entries: readonly DeadLetterEntry[]): Promise<void> {
  const rows = entries.map(({ principal, traceId, spanId, reason, spans, pack, origin, startUs }) => ({
    id: computeRowId(principal, traceId, spanId, reason, pack, origin),
    principal,
    traceId,
    spanId,
    reason,
    spans,
    pack,
    startUs,
  }));
  await insertRows(db, 'setAside', rows, sql`on conflict (id) do nothing`);
}

/** Moves pending rows to the dead letters, from where `retryDeadLetters` can restore them. */
export async function moveToDeadLetters(trx: Trx, pendingIds: readonly number[], reason: string): Promise<void> {
  await sql`
    with moved as (
      delete from pending where id = any(${toArrayLiteral(pendingIds)}::bigint[])
      returning trace_id, spans, coalesce(pack, ${REPROCESSING_MARKER}) as pack
    )
    insert into set_aside (id, trace_id, reason, spans, pack)
    select md5(trace_id || pack)::uuid, replace(trace_id::text, '-', ''), ${reason}, spans, pack from moved
    on conflict (id) do nothing`.execute(trx);
}

/** Makes every retryable dead letter pending again, as if it had just arrived. Returns the number of rows. */
export async function retryDeadLetters(db: Db): Promise<number> {
  const { numAffectedRows } = await sql`
    with moved as (
      delete from set_aside where pack is not null and dismissed_at is null
      returning trace_id, spans, nullif(pack, ${REPROCESSING_MARKER}) as pack
    )
    insert into pending (trace_id, start_us, spans, pack)
    select trace_id::uuid,
      coalesce(
        (select start_us from traces where traces.trace_id = moved.trace_id::uuid),
        ${ENCODED_START_US},
        0),
      spans, pack
    from moved`.execute(db);
  return Number(numAffectedRows ?? 0);
}

export function listFailedReprocessings(db: Db, limit: number) {
  return db
    .selectFrom('setAside')
    .select(['traceId', 'reason'])
    .where('pack', '=', REPROCESSING_MARKER)
    .orderBy('at')
    .limit(limit)
    .execute();
}
