import { sql } from 'kysely';
import { insertRows } from '../database/bulk.js';
import type { Db, Trx } from '../database/connection.js';
import type { ChainHead, LedgerEntry, TransactionHeader } from './chain.js';

/** Locks the single row of `ledger` until `trx` ends. */
export function lockLedgerRow(trx: Trx) {
  // Ends the session of a stalled lock holder, which would otherwise block all posting indefinitely.
  const timeout = sql`set_config('idle_in_transaction_session_timeout', '120s', true)`.as('timeout');
  return trx
    .selectFrom('ledger')
    .select(['headSeq', 'headHash', 'rulesVersion', timeout])
    .forUpdate()
    .executeTakeFirstOrThrow();
}

export const findChainHead = (db: Db): Promise<ChainHead> =>
  db.selectFrom('ledger').select(['headSeq as seq', 'headHash as hash']).executeTakeFirstOrThrow();

export async function setRulesVersion(trx: Trx, rulesVersion: number): Promise<void> {
  await trx.updateTable('ledger').set({ rulesVersion }).execute();
}

/** A ledger is seeded once it has its first settings version. */
export const isLedgerSeeded = async (db: Db): Promise<boolean> =>
  (await db.selectFrom('settings').select('version').limit(1).executeTakeFirst()) !== undefined;

export async function insertTransaction(
  trx: Trx,
  header: TransactionHeader & { hash: string },
  entries: readonly LedgerEntry[],
): Promise<void> {
  await trx
    .insertInto('transactions')
    .values({ ...header, entries: entries.length })
    .execute();
  const rows = entries.map((entry, index) => ({ seq: header.seq, position: index + 1, ...entry }));
  await insertRows(trx, 'entries', rows);
}

export const listTransactions = (db: Db, afterSeq: number, limit: number) =>
  db.selectFrom('transactions').selectAll().where('seq', '>', afterSeq).orderBy('seq').limit(limit).execute();

/** Lists the entries with `afterSeq` < `seq` <= `lastSeq`. Without `lastSeq` there is no upper bound. */
export const listEntries = (db: Db, afterSeq: number, lastSeq: number | undefined) =>
  db
    .selectFrom('entries')
    .selectAll()
    .where('seq', '>', afterSeq)
    .$if(lastSeq !== undefined, (query) => query.where('seq', '<=', lastSeq ?? 0))
    .orderBy('seq')
    .orderBy('position')
    .execute();

export async function sumEntries(db: Db): Promise<LedgerEntry[]> {
  const { rows } = await sql<LedgerEntry>`
    select period, usage_period, account, party, sum(amount) as amount from entries group by 1, 2, 3, 4`.execute(db);
  return rows;
}
