import { type RawBuilder, sql } from 'kysely';
import type { Trx } from '../database/connection.js';
import { markForReprocessing } from '../traces/pending-repository.js';
import { buildTraceCondition, type TraceFilter } from '../traces/trace-repository.js';

/** A set of stored traces that a rule change may affect. */
export type AffectedTraces =
  | { kind: 'matching'; filter: TraceFilter }
  | { kind: 'withUndecidedHolds'; principal?: string }
  | { kind: 'withUnpricedCalls' };

function buildCondition(affected: AffectedTraces): RawBuilder<boolean> {
  switch (affected.kind) {
    case 'matching':
      return buildTraceCondition(affected.filter);
    case 'withUndecidedHolds':
      return sql`trace_id in (
        select h.trace_id from holds h join cases c on c.id = h.case_id
        where c.outcome is null and c.kind <> 'contest' and not h.released
          and ${affected.principal === undefined ? sql`true` : sql`h.principal = ${affected.principal}`})`;
    case 'withUnpricedCalls':
      return sql`exists (
        select from counters c where c.kind = 'unpriced' and c.code <> 'no-usage' and c.count > 0
          and c.day between traces.day and traces.last_day and strpos(record, to_json(c.code)::text) > 0)`;
  }
}

/** Marks the traces in any of `traceSets` for reprocessing, and returns their number. */
export async function markAffectedTraces(trx: Trx, traceSets: readonly AffectedTraces[]): Promise<number> {
  if (traceSets.length === 0) return 0;
  const conditions = traceSets.map((affected) => sql`(${buildCondition(affected)})`);
  return markForReprocessing(trx, sql`${sql.join(conditions, sql` or `)}`);
}
