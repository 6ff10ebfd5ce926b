import { sql } from 'kysely';
import type { Money } from '../common/money.js';
import type { Period } from '../common/time.js';
import type { Db } from '../database/connection.js';

// Queries for monitoring. Their cost does not grow with the backlog or the ledger.

/** Pending rows up to this count are summed exactly. Beyond it, the total is extrapolated from the sample. */
const MAX_SAMPLED_ROWS = 20_000;

export async function findPendingGauges(
  db: Db,
  sampleSize = MAX_SAMPLED_ROWS,
): Promise<{ spans: number; ageSeconds: number }> {
  const { packs, spans, estimate, ageSeconds } = await db
    .selectFrom(db.selectFrom('pending').select('spans').orderBy('id').limit(sampleSize).as('first'))
    .select([
      sql<number>`count(*)`.as('packs'),
      sql<number>`coalesce(sum(spans), 0)`.as('spans'),
      sql<number>`pg_stat_get_live_tuples('pending'::regclass)`.as('estimate'),
      // A trace that is queued for reprocessing has no arrival time.
      sql<number | null>`(
        select extract(epoch from now() - received_at)::float8 from pending where received_at > 'epoch' order by id limit 1
      )`.as('ageSeconds'),
    ])
    .executeTakeFirstOrThrow();
  const scale = packs < sampleSize ? 1 : Math.max(estimate / packs, 1);
  return { spans: Math.round(spans * scale), ageSeconds: Math.max(ageSeconds ?? 0, 0) };
}

export function findLedgerGauges(db: Db) {
  return db
    .selectFrom('ledger')
    .select([
      'headSeq as transactions',
      sql<number>`(select count(*) from windows where posted_at is null)`.as('unpostedWindows'),
      sql<number>`(select count(*) from windows where posted_at is null and failed_at is not null)`.as('failedWindows'),
      sql<number>`(select coalesce(sum(count), 0)::bigint from counters where kind = 'unpriced')`.as('unpricedCalls'),
      sql<number>`(select count(*) from deliveries where state = 'pending')`.as('pendingDeliveries'),
      sql<number>`(select count(*) from deliveries where state = 'failed')`.as('failedDeliveries'),
    ])
    .executeTakeFirstOrThrow();
}

export function listUnsettledTotals(db: Db) {
  return db
    .selectFrom('cases')
    .select(['kind', 'state', 'emitter', sql<number>`count(*)`.as('cases'), sql<Money>`sum(held)`.as('held')])
    .where('state', '<>', 'settled')
    .groupBy(['kind', 'state', 'emitter'])
    .execute();
}

export function listBilledTotals(db: Db, period: Period) {
  return db
    .selectFrom('chargeTotals')
    .select(['party', sql<Money>`sum(amount)`.as('amount')])
    .where('period', '=', period)
    .where('account', '=', 'billed')
    .groupBy('party')
    .execute();
}
