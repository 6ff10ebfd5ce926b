import type { Money } from '../common/money.js';
import { getPeriodRange, type Period } from '../common/time.js';
import type { Db } from '../database/connection.js';

/** Sums the cost of a period's priced calls by day, provider and model. */
export function listDailyModelCosts(db: Db, period: Period) {
  const { from, until } = getPeriodRange(period);
  return db
    .selectFrom('usageTotals')
    .select(({ fn }) => ['day', 'provider', 'model', fn.sum<Money>('cost').as('cost')])
    .where('day', '>=', from)
    .where('day', '<', until)
    .where('rateId', '<>', '')
    .groupBy(['day', 'provider', 'model'])
    .execute();
}
