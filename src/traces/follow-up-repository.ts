import { type RawBuilder, sql } from 'kysely';
import type { Db } from '../database/connection.js';

/**
 * Queues the stored traces that match `condition` for reprocessing, and returns their count. Unlike a rule change, a
 * follow-up results from a reconcile run's own postings, so the runs in progress take it too.
 */
export async function queueFollowUps(db: Db, condition: RawBuilder<boolean>): Promise<number> {
  const { numAffectedRows } = await sql`
    insert into pending (trace_id, start_us, spans, is_follow_up)
    select trace_id, start_us, 0, true from traces where ${condition}`.execute(db);
  return Number(numAffectedRows ?? 0);
}
