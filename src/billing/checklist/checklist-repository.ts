import { sql } from 'kysely';
import { getPeriodEnd, type Period } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import { buildScopeCondition, selectCases } from '../../reporting/report-repository.js';
import { buildDeadLetterCondition } from '../../traces/dead-letter-repository.js';
import type { UnsettledCase } from '../statements/statement-builder.js';
import type { UnbilledCounts } from './checklist.js';

export async function countUnbilledItems(db: Db, period: Period): Promise<UnbilledCounts> {
  const periodEndUs = getPeriodEnd(period).getTime() * 1000;
  const { rows } = await sql<UnbilledCounts>`select
    (select count(distinct trace_id) from pending where start_us < ${periodEndUs}) as pending_trace_count,
    (select coalesce(sum(spans), 0) from set_aside where ${buildDeadLetterCondition(period)}) as dead_letter_span_count,
    (select coalesce(sum(calls), 0)::bigint from usage_totals where ${buildScopeCondition({ period })} and rate_id = '')
      as unpriced_call_count`.execute(db);
  return rows[0] as UnbilledCounts;
}

export const findUnsettledPeriodCases = (db: Db, period: Period): Promise<UnsettledCase[]> =>
  selectCases(db, { period }).where('state', '<>', 'settled').execute();
