import { sumMoney } from '../common/money.js';
import { type Day, type Period, toPeriod } from '../common/time.js';
import type { ContestedCharge, HoldRecord } from '../ledger/holds.js';
import { type CostShare, getCallShares, isWithdrawnContest } from '../ledger/shares.js';
import type { CallRecord } from '../traces/records.js';

export const CONTESTABLE_ITEMS = ['own', 'inherited', 'share'] as const satisfies ContestedCharge['item'][];

/** The billed charges of one period that a principal disputes. Each field that is given narrows them. */
export interface ContestedCallFilter {
  /** The period in which the calls were made. */
  period: Period;
  day?: Day | undefined;
  service?: string | undefined;
  provider?: string | undefined;
  model?: string | undefined;
  traceId?: string | undefined;
  spanId?: string | undefined;
  item?: ContestedCharge['item'] | undefined;
  counterparty?: string | undefined;
}

/** As on a statement, another principal's call has no service. */
const matchesCall = (call: CallRecord, payer: string, filter: ContestedCallFilter): boolean =>
  toPeriod(call.day) === filter.period &&
  (filter.service === undefined || filter.service === (call.principal === payer ? call.service : '')) &&
  (['day', 'provider', 'model', 'spanId'] as const).every((field) => (filter[field] ?? call[field]) === call[field]);

/**
 * Selects the charges of `call` that `payer` contests, or returns undefined if there are none. Shares that a case has
 * settled are final. `replacedHolds` are withdrawn contests, which the new hold supersedes.
 */
export function selectContestedCharges<Hold extends HoldRecord>(
  call: CallRecord,
  holds: readonly Hold[],
  payer: string,
  filter: ContestedCallFilter,
) {
  if (!matchesCall(call, payer, filter)) return undefined;
  const replacedHolds = holds.filter((hold) => hold.emitter === payer && isWithdrawnContest(hold));
  const keptHolds = holds.filter((hold) => !replacedHolds.includes(hold));
  const isContested = (share: CostShare): share is CostShare & ContestedCharge =>
    share.account === 'billed' &&
    share.party === payer &&
    share.caseId === '' &&
    share.amount > 0n &&
    (filter.item ?? share.item) === share.item &&
    (filter.counterparty ?? share.counterparty) === share.counterparty;
  const charges = getCallShares(call, keptHolds)
    .filter(isContested)
    .map(({ item, counterparty, amount }) => ({ item, counterparty, amount }));
  if (charges.length === 0) return undefined;
  return { charges, amount: sumMoney(charges.map((charge) => charge.amount)), keptHolds, replacedHolds };
}
