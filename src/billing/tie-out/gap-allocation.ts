import { UserError } from '../../common/errors.js';
import type { Day, Period } from '../../common/time.js';
import type { ChargeTotal } from '../../ledger/totals.js';
import { getPoolLabel } from '../pools/pool-allocation.js';
import {
  allocateByWeight,
  type CallCharge,
  createNonCallCharge,
  type PartyAmount,
  sumAmounts,
} from '../settlement/charges.js';
import type { MonthCosts } from '../settlement/month-costs.js';
import { findNotedServices } from './causes.js';
import type { ProviderMonth } from './comparison.js';
import { findGapRule, type ProviderGapRule } from './gap-rules.js';
import { type DifferenceKind, GAP_PART_BY_KIND } from './gap-split.js';

/** Returns the spend that a difference is allocated by. It is empty for untraced and unpriced usage. */
function findResponsibleSpend(
  kind: DifferenceKind,
  model: string | null,
  month: ProviderMonth,
  spend: readonly CallCharge[],
): CallCharge[] {
  if (GAP_PART_BY_KIND[kind] === 'untraced' || kind === 'unpriced' || kind === 'unmatched') return [];
  const modelSpend = spend.filter((row) => (model ?? row.model) === row.model);
  const notedServices = kind === 'counts' ? findNotedServices(kind, model, month.notedServices) : [];
  if (notedServices.length === 0) return modelSpend;
  return modelSpend.filter((row) =>
    notedServices.some(({ principal, service }) => principal === row.principal && service === row.service),
  );
}

/** Divides one provider's gap by `rule`. The difference on a pool's bill lines never falls on other principals. */
function allocateGap({ rule, complete }: ProviderGapRule, month: ProviderMonth, costs: MonthCosts): PartyAmount[] {
  const spend = costs.callCharges.filter((row) => row.provider === month.provider);
  const differences = month.rows
    .flatMap((row) => row.differences.map((difference) => ({ model: row.model, ...difference })))
    .filter(({ kind }) => complete || kind !== 'uncovered-days');
  const getGroupKey = ({ kind, model }: (typeof differences)[number]) =>
    rule === 'cause' || kind === 'pool' ? `${kind} ${model}` : '';

  function findWeights({ kind, model }: (typeof differences)[number]): readonly PartyAmount[] {
    if (rule === 'operator') return [];
    if (kind === 'pool') return costs.poolMonths.find(({ pool }) => getPoolLabel(pool) === model)?.shares ?? [];
    return rule === 'spend' ? spend : findResponsibleSpend(kind, model, month, spend);
  }
  return [...Map.groupBy(differences, getGroupKey).values()].flatMap((group) =>
    allocateByWeight(findWeights(group[0]), sumAmounts(group)),
  );
}

/** Returns the charges that make the provider's account equal its bill. There are none until it has a rule and a bill. */
export function createGapCharges(
  rule: ProviderGapRule | undefined,
  month: ProviderMonth,
  costs: MonthCosts,
  day: Day,
): ChargeTotal[] {
  if (!rule || !month.hasCostReport) return [];
  const { provider, prepaid } = month;
  return [
    ...allocateGap(rule, month, costs).map((share) => createNonCallCharge(day, { item: 'gap', provider, ...share })),
    createNonCallCharge(day, { item: 'prepayment', account: 'prepaid', provider, party: provider, amount: prepaid }),
  ];
}

/** Throws if `months` have no cost report, or one has calls on days that none covers and is not declared complete. */
export function requireCompleteBills(
  period: Period,
  months: readonly ProviderMonth[],
  rules: readonly ProviderGapRule[],
): void {
  if (!months.some((month) => month.hasCostReport || month.settled.length > 0)) {
    throw new UserError('conflict', `No cost report has been imported for ${period}. Run: bills import FILE`);
  }
  const partialMonth = months.find(
    (month) => month.hasCostReport && month.uncoveredDays.length > 0 && !findGapRule(rules, month.provider)?.complete,
  );
  if (!partialMonth) return;
  const [firstDay, ...otherDays] = partialMonth.uncoveredDays;
  const days = otherDays.length > 0 ? `${firstDay} and ${otherDays.length} more of the days` : firstDay;
  throw new UserError(
    'conflict',
    `The ledger has calls to ${partialMonth.provider} on ${days}, which no cost report covers. Import the rest of the month, or pass --complete if nothing more was billed.`,
  );
}
