import type { Period } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import { buildTrialBalance, type TrialBalance } from './trial-balance.js';
import { findAccountBalances } from './trial-balance-repository.js';

/** Calculates the balances from the entries booked in `period`, or from all entries if it is undefined. */
export async function calculateTrialBalance(db: Db, period: Period | undefined): Promise<TrialBalance> {
  return buildTrialBalance(period, await findAccountBalances(db, period));
}
