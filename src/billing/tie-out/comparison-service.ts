import type { Period } from '../../common/time.js';
import { type Db, withSnapshot } from '../../database/connection.js';
import type { MonthCosts } from '../settlement/month-costs.js';
import { loadMonthCosts } from '../settlement/month-service.js';
import { findGapRules, findSettledCharges, type SettlementScope } from '../settlement/settlement-repository.js';
import { buildBillComparison, buildProviderMonths, type ProviderMonth } from './comparison.js';
import { findServiceNotes } from './tie-out-repository.js';
import type { BillComparison } from './tie-out-schema.js';

/** Compares a period's bills with the calls made in it. `db` must be a snapshot, or hold the ledger and bill locks. */
export async function compareMonthCosts(db: Db, scope: SettlementScope, costs: MonthCosts): Promise<ProviderMonth[]> {
  return buildProviderMonths({
    ...costs,
    serviceNotes: await findServiceNotes(db, scope.period),
    settledShares: (await findSettledCharges(db, scope)).filter(({ item }) => item === 'gap'),
  });
}

export async function findProviderMonths(db: Db, period: Period): Promise<ProviderMonth[]> {
  return compareMonthCosts(db, { period }, await loadMonthCosts(db, { period }));
}

export function compareBills(db: Db, period: Period): Promise<BillComparison> {
  return withSnapshot(db, async (snapshot) =>
    buildBillComparison(period, await findProviderMonths(snapshot, period), await findGapRules(snapshot, period)),
  );
}
