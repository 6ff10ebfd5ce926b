import type { Period } from '../../common/time.js';
import { type Db, withSnapshot } from '../../database/connection.js';
import { findPeriodApproval } from '../../ledger/period-calendar-repository.js';
import { findPeriodClose } from '../../ledger/period-repository.js';
import { findSettings } from '../../settings/settings-repository.js';
import { listSourceCompleteness } from '../../sources/period-service.js';
import { findReportingCurrency, findReportingRate } from '../currencies/exchange-rate-service.js';
import { loadMonthCosts } from '../settlement/month-service.js';
import { findCorrectedPeriods } from '../settlement/settlement-repository.js';
import type { ProviderMonth } from '../tie-out/comparison.js';
import { compareMonthCosts, findProviderMonths } from '../tie-out/comparison-service.js';
import { buildChecklist, type Checklist } from './checklist.js';
import { countUnbilledItems, findUnsettledPeriodCases } from './checklist-repository.js';

export function getMonthEndChecklist(db: Db, period: Period): Promise<Checklist> {
  return withSnapshot(db, async (snapshot) => {
    const { graceHours, requireApproval } = (await findSettings(snapshot)).settings.periods;
    const costs = await loadMonthCosts(snapshot, { period });
    const correctedMonths = new Map<Period, ProviderMonth[]>();
    for (const corrected of await findCorrectedPeriods(snapshot, period)) {
      correctedMonths.set(corrected, await findProviderMonths(snapshot, corrected));
    }
    const hasReportingRate = (await findReportingRate(snapshot, period))?.ratePeriod === period;
    return buildChecklist({
      period,
      now: new Date(),
      graceHours,
      requireApproval,
      close: await findPeriodClose(snapshot, period),
      ...(await countUnbilledItems(snapshot, period)),
      sources: await listSourceCompleteness(snapshot, period),
      openCases: await findUnsettledPeriodCases(snapshot, period),
      providerMonths: await compareMonthCosts(snapshot, { period }, costs),
      correctedMonths,
      poolsWithoutAmount: costs.poolsWithoutAmount.map(({ name }) => name),
      currencyWithoutRate: hasReportingRate ? undefined : await findReportingCurrency(snapshot),
      approval: await findPeriodApproval(snapshot, period),
    });
  });
}
