import { UserError } from '../../common/errors.js';
import { toUsd } from '../../common/money.js';
import { getLastDay, getPeriodEnd, type Period } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import { getBookingPeriod, withLedgerLock } from '../../ledger/ledger-service.js';
import { lockBills } from '../bills/bill-repository.js';
import { sumAmounts } from '../settlement/charges.js';
import { findGapRules, replaceGapRules } from '../settlement/settlement-repository.js';
import { planSettlement, postSettlement } from '../settlement/settlement-service.js';
import { listProvidersWithoutBill } from './comparison.js';
import { requireCompleteBills } from './gap-allocation.js';
import { findGapRule, type GapRule, updateGapRules } from './gap-rules.js';
import type { GapSettlement } from './tie-out-schema.js';

export interface GapSettlementRequest {
  period: Period;
  /** Settle only this provider. */
  provider?: string | undefined;
  /** Defaults to the rule last used for the period, or else `operator`. */
  rule?: GapRule | undefined;
  /** Treat the bills as complete, although they omit days that have calls. */
  complete?: boolean | undefined;
  preview?: boolean | undefined;
  actor: string;
}

/** Makes each provider's account for the period equal its bill. Books only the difference from previous settlements. */
export function settleGap(
  db: Db,
  { period, preview, actor, ...request }: GapSettlementRequest,
): Promise<GapSettlement> {
  return withLedgerLock(db, async (ledger) => {
    const { trx } = ledger;
    if (getPeriodEnd(period) > ledger.now)
      throw new UserError('conflict', `${period} has not ended, so no bill is final.`);
    await lockBills(trx);
    const isRequested = ({ provider }: { provider: string }) => (request.provider ?? provider) === provider;
    const rules = updateGapRules(await findGapRules(trx, period), request);
    const plan = await planSettlement(trx, { period }, rules);
    const months = plan.months.filter(isRequested);
    if (request.provider !== undefined && months.length === 0) {
      throw new UserError(
        'not_found',
        `${period} has no bill from and no calls to a provider named ${request.provider}.`,
      );
    }
    requireCompleteBills(period, months, rules);

    // The other changes belong to pools and direct payers, which the close books.
    const changes = plan.changes
      .filter(isRequested)
      .filter(({ item, counterparty }) => item === 'gap' || (item === 'prepayment' && !counterparty));
    const shares = changes.filter(({ item }) => item === 'gap');
    const bookedIn = getBookingPeriod(ledger, getLastDay(period));
    const getRule = (provider = '') => findGapRule(rules, provider)?.rule as GapRule;
    if (!preview) await replaceGapRules(trx, period, rules);
    return {
      period,
      bookedIn,
      rule: getRule(request.provider),
      providerRules: Object.fromEntries(
        months.filter((month) => month.hasCostReport).map(({ provider }) => [provider, getRule(provider)]),
      ),
      transaction: preview ? null : await postSettlement(ledger, { ...plan, changes }, { bookedIn, actor }),
      bookedUsd: toUsd(sumAmounts(shares)),
      prepaidUsd: toUsd(sumAmounts(changes) - sumAmounts(shares)),
      shares: shares.map(({ provider, party, amount }) => ({ provider, principal: party, usd: toUsd(amount) })),
      withoutBill: listProvidersWithoutBill(months),
    };
  });
}
