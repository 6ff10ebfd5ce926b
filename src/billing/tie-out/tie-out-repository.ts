import { sql } from 'kysely';
import type { Period } from '../../common/time.js';
import type { BillingTables } from '../../database/billing-tables.js';
import type { Db, Trx } from '../../database/connection.js';
import { IS_CALL_CHARGE } from '../../ledger/totals-repository.js';
import { buildScopeCondition } from '../../reporting/report-repository.js';
import type { ProviderServiceNote } from './comparison.js';
import type { GapPosting } from './gap-rules.js';

// A `period` here is the one in which the calls were made, whichever period they were booked in.

/** Returns each note on a service with each model that the service called that day, largest affected cost first. */
export async function findServiceNotes(db: Db, period: Period): Promise<ProviderServiceNote[]> {
  const isInPeriod = buildScopeCondition({ period });
  const { rows } = await sql<ProviderServiceNote>`
    select provider, model, principal, service, code as note
    from (
      select day, principal, service, code, amount from counters where ${isInPeriod} and kind = 'note' and count > 0
    ) c join (
      select day, principal, service, provider, model, sum(cost) as cost from usage_totals where ${isInPeriod}
      group by 1, 2, 3, 4, 5 having sum(calls) > 0
    ) u using (day, principal, service)
    group by 1, 2, 3, 4, 5 order by sum(least(amount, cost)) desc, 3, 4, 5`.execute(db);
  return rows;
}

/** Returns the settlements of `period`, or of all periods, oldest first within a period. */
export async function findGapPostings(db: Db, period?: Period): Promise<GapPosting[]> {
  const rows = await db
    .selectFrom('gapPostings')
    .select('document')
    .$if(period !== undefined, (query) => query.where('usagePeriod', '=', period ?? ''))
    .orderBy(sql`length(transaction_key)`)
    .orderBy('transactionKey')
    .execute();
  return rows.map((row) => JSON.parse(row.document));
}

export async function insertGapPosting(trx: Trx, row: BillingTables['gapPostings']): Promise<void> {
  await trx.insertInto('gapPostings').values(row).execute();
}

/** Pairs each gap transaction's input hash with its stored document. Either is null if its row is missing. */
export async function findGapPostingHashes(db: Db) {
  const { rows } = await sql<{ key: string; hash: string | null; document: string | null }>`
    select key, input_hash as hash, document from (select key, input_hash from transactions where key like 'gap:%') t
    full join (select transaction_key as key, document from gap_postings) g using (key)`.execute(db);
  return rows;
}

export const findNonCallChargeTotals = (db: Db) =>
  db.selectFrom('chargeTotals').selectAll().where(sql<boolean>`not ${IS_CALL_CHARGE}`).execute();
