import { type RawBuilder, sql } from 'kysely';
import { insertRows, isTraceIn, toRecordset } from '../../database/bulk.js';
import type { Db, Trx } from '../../database/connection.js';
import type { Turn } from './turns.js';

/** The stored turn before the turn `alias`. */
const selectPreviousTurn = (alias: 'r' | 't') => sql`
  select * from turns p
  where p.key = ${sql.ref(`${alias}.key`)}
    and (p.start_us, p.trace_id) < (${sql.ref(`${alias}.start_us`)}, ${sql.ref(`${alias}.trace_id`)})
  order by p.start_us desc, p.trace_id desc limit 1`;

type TurnPosition = Pick<Turn, 'key' | 'startUs' | 'traceId'>;

const toPositions = (turns: readonly TurnPosition[]) =>
  toRecordset(
    'turns',
    turns.map(({ key, startUs, traceId }) => ({ key, startUs, traceId })),
  );

export async function findPreviousTurns(db: Db, turns: readonly Turn[]): Promise<Turn[]> {
  const { rows } = await sql<Turn>`
    select distinct p.* from ${toPositions(turns)}, lateral (${selectPreviousTurn('r')}) p`.execute(db);
  return rows;
}

/**
 * Replaces the turns of `replacedTraceIds` with `turns`. Returns a condition on `traces` that selects those with a turn
 * whose predecessor is no longer the one it was measured against, or undefined if nothing changed.
 */
export async function replaceTurns(
  trx: Trx,
  replacedTraceIds: readonly string[],
  turns: readonly Turn[],
): Promise<RawBuilder<boolean> | undefined> {
  const removed =
    replacedTraceIds.length > 0
      ? await trx.deleteFrom('turns').where(isTraceIn('traceId', replacedTraceIds)).returningAll().execute()
      : [];
  await insertRows(trx, 'turns', turns);
  if (removed.length + turns.length === 0) return undefined;
  // Only a changed turn and the one after it can have a new predecessor.
  return sql<boolean>`trace_id = any(array(
    select t.trace_id from ${toPositions([...removed, ...turns])}, lateral (
      select * from turns t where t.key = r.key and (t.start_us, t.trace_id) >= (r.start_us, r.trace_id)
      order by t.start_us, t.trace_id limit 2
    ) t
    where t.previous_tokens is distinct from (select context_tokens from (${selectPreviousTurn('t')}) p)))
    and to_char(day, 'YYYY-MM') not in (select period from periods)`;
}
