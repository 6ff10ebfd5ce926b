import { sql } from 'kysely';
import type { Db } from '../database/connection.js';
import { buildTraceCondition, type TraceFilter } from '../traces/trace-repository.js';

export async function listRecentTraceIds(db: Db, filter: TraceFilter, limit: number): Promise<string[]> {
  const rows = await db
    .selectFrom('traces')
    .select('traceId')
    .where(buildTraceCondition(filter))
    .orderBy(sql`last_day desc, day desc, trace_id desc`)
    .limit(limit)
    .execute();
  return rows.map((row) => row.traceId);
}
