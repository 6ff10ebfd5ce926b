import { sql } from 'kysely';
import type { Period } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import type { AccountBalance } from './trial-balance.js';

/** Sums the entries of each account with a non-zero balance, provider accounts last. */
export async function findAccountBalances(db: Db, period: Period | undefined): Promise<AccountBalance[]> {
  const { rows } = await sql<AccountBalance>`
    select account, party, sum(amount) as amount from entries
    where ${period === undefined ? sql`true` : sql`period = ${period}`}
    group by 1, 2 having sum(amount) <> 0 order by account = 'provider', account, party collate "C"`.execute(db);
  return rows;
}
