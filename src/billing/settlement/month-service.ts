import { listRules } from '../../attribution/rule-repository.js';
import type { Period } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import type { Pool } from '../../pricing/pools.js';
import { findRates } from '../../pricing/rate-repository.js';
import { findPeriodBills } from '../bills/bill-service.js';
import { getActiveFraction } from '../pools/pool-amounts.js';
import { type MonthCosts, partitionMonthCosts } from './month-costs.js';
import {
  findCallCharges,
  findDirectPayers,
  findPoolRateIds,
  findProviderUsage,
  type SettlementScope,
} from './settlement-repository.js';

export async function listActivePools(db: Db, period: Period): Promise<Pool[]> {
  return (await listRules(db, 'pool')).map((rule) => rule.value).filter((pool) => getActiveFraction(pool, period) > 0n);
}

/** `db` must be a snapshot, or hold the ledger and bill locks. */
export async function loadMonthCosts(db: Db, scope: SettlementScope): Promise<MonthCosts> {
  const { period } = scope;
  const principals = await findDirectPayers(db, period);
  const rateIds = await findPoolRateIds(db);
  const usage = await findProviderUsage(db, scope, { principals, rateIds });
  return partitionMonthCosts({
    period,
    usage,
    bills: await findPeriodBills(db, period),
    callCharges: await findCallCharges(db, scope),
    rates: await findRates(db, [...rateIds, ...usage.map((row) => row.rateId)]),
    pools: await listActivePools(db, period),
    directPayers: new Set(principals),
  });
}
