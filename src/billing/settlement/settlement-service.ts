import { computeSha256 } from '../../common/hash.js';
import { sumMoney, toUsd } from '../../common/money.js';
import { getLastDay, type Period, toPeriod } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import type { LockedLedger } from '../../ledger/ledger-service.js';
import { findPeriodClose } from '../../ledger/period-repository.js';
import { Posting } from '../../ledger/posting-service.js';
import type { ChargeTotal } from '../../ledger/totals.js';
import { findSuccessors } from '../../principals/organisation-repository.js';
import { lockBills } from '../bills/bill-repository.js';
import { findBilledRows } from '../statements/statement-repository.js';
import type { ProviderMonth } from '../tie-out/comparison.js';
import { compareMonthCosts } from '../tie-out/comparison-service.js';
import { createGapCharges } from '../tie-out/gap-allocation.js';
import { findGapRule, type GapPosting, type ProviderGapRule } from '../tie-out/gap-rules.js';
import { findGapPostings, insertGapPosting } from '../tie-out/tie-out-repository.js';
import { negateAmount, sumCharges } from './charges.js';
import { createFundingCharges } from './month-costs.js';
import { listActivePools, loadMonthCosts } from './month-service.js';
import {
  findCorrectedPeriods,
  findDirectPayers,
  findGapRules,
  findSettledCharges,
  freezeDirectPayers,
  type SettlementScope,
} from './settlement-repository.js';
import { createTransfers } from './transfers.js';

export interface SettlementPlan {
  period: Period;
  rules: readonly ProviderGapRule[];
  months: readonly ProviderMonth[];
  /** The expected non-call charges, less those already booked. */
  changes: ChargeTotal[];
}

/** The result depends only on the current calls, bills, pools and `rules`, and not on the order in which they arrived. */
export async function planSettlement(
  db: Db,
  scope: SettlementScope,
  rules: readonly ProviderGapRule[],
): Promise<SettlementPlan> {
  const { period } = scope;
  const settled = await findSettledCharges(db, scope);
  const inputs = [rules, settled, await listActivePools(db, period), await findDirectPayers(db, period)];
  if (inputs.every((rows) => rows.length === 0)) return { period, rules, months: [], changes: [] };

  const costs = await loadMonthCosts(db, scope);
  const months = rules.length > 0 ? await compareMonthCosts(db, scope, costs) : [];
  const day = getLastDay(period);
  const gapCharges = months.flatMap((month) => createGapCharges(findGapRule(rules, month.provider), month, costs, day));
  const changes = sumCharges([...gapCharges, ...createFundingCharges(costs, day), ...settled.map(negateAmount)]);
  return { period, rules, months, changes };
}

/** Plans the open `period` and each closed period that it corrects, and then the transfers of merged principals. */
async function planClose(db: Db, period: Period): Promise<SettlementPlan[]> {
  const plans: SettlementPlan[] = [];
  for (const usagePeriod of [...(await findCorrectedPeriods(db, period)), period]) {
    plans.push(
      await planSettlement(db, { period: usagePeriod, bookedBy: period }, await findGapRules(db, usagePeriod)),
    );
  }
  const successors = await findSuccessors(db);
  const billedRows = [
    plans.flatMap(({ changes }) => changes).filter(({ account }) => account === 'billed'),
    await findBilledRows(db, period, [...successors.keys()]),
  ];
  const transfers = Map.groupBy(createTransfers(billedRows.flat(), successors), ({ day }) => toPeriod(day));
  return plans.map((plan) => ({ ...plan, changes: [...plan.changes, ...(transfers.get(plan.period) ?? [])] }));
}

/** Returns what closing `period` now would book, so that its drafts include it. `db` must be a snapshot. */
export async function findUnbookedCharges(db: Db, period: Period): Promise<ChargeTotal[]> {
  if (await findPeriodClose(db, period)) return [];
  return (await planClose(db, period)).flatMap(({ changes }) => changes);
}

/** Posts the plan's changes in `bookedIn` with a document that explains them, and returns the transaction key. */
export async function postSettlement(
  ledger: LockedLedger,
  { period, rules, months, changes }: SettlementPlan,
  { bookedIn, actor }: { bookedIn: Period; actor: string },
): Promise<string | null> {
  if (changes.length === 0) return null;
  const posting = new Posting(`gap:${period}:${(await findGapPostings(ledger.trx, period)).length + 1}`);
  for (const charge of changes) {
    const { account, party, item, counterparty, caseId, amount } = charge;
    posting.totals.addShares(charge, [{ account, party, item, counterparty, caseId, amount }], 1);
  }
  const bills = months
    .filter((month) => month.hasCostReport)
    .map(({ provider, rows }) => ({
      provider,
      rule: findGapRule(rules, provider)?.rule,
      providerUsd: toUsd(sumMoney(rows.map((row) => row.provider))),
      callsUsd: toUsd(sumMoney(rows.map((row) => row.ledger))),
    }));
  const shares = changes.map(({ provider, party, item, amount }) => ({
    provider,
    principal: party,
    item,
    usd: toUsd(amount),
  }));
  const document = JSON.stringify({
    transaction: posting.key,
    period,
    bookedIn,
    actor,
    bills,
    shares,
  } satisfies GapPosting);
  await posting.post(ledger, computeSha256(document), bookedIn);
  await insertGapPosting(ledger.trx, { transactionKey: posting.key, usagePeriod: period, document });
  return posting.key;
}

/** Books the non-call charges of a closing period. Corrections go in it too, beside the call corrections they offset. */
export async function settleAtClose(ledger: LockedLedger, period: Period, actor: string): Promise<void> {
  await lockBills(ledger.trx);
  for (const plan of await planClose(ledger.trx, period))
    await postSettlement(ledger, plan, { bookedIn: period, actor });
  await freezeDirectPayers(ledger.trx, period);
}
