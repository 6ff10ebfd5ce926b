import { getCallKey } from '../common/call-key.js';
import { UserError } from '../common/errors.js';
import { formatCount } from '../common/format.js';
import { computeSha256 } from '../common/hash.js';
import { type Money, sumMoney, toUsd } from '../common/money.js';
import { OPERATOR } from '../common/operator.js';
import { addDays, getPeriodRange } from '../common/time.js';
import { toJson } from '../database/bulk.js';
import type { Db } from '../database/connection.js';
import { attachHoldToCall } from '../ledger/holds.js';
import { type LockedLedger, withLedgerLock } from '../ledger/ledger-service.js';
import { Posting } from '../ledger/posting-service.js';
import { getCallShares } from '../ledger/shares.js';
import { requirePrincipals } from '../principals/principal-repository.js';
import { decodeRecord } from '../traces/record-codec.js';
import { findTraceRecords, scanRecords } from '../traces/trace-repository.js';
import { findCase, findContestCaseId, insertCaseSteps } from './case-repository.js';
import { type ContestedCallFilter, selectContestedCharges } from './contest-selection.js';
import { findHolds, markHoldsSuperseded } from './hold-repository.js';
import { applyHoldChanges } from './hold-service.js';
import type { CaseRecord, NewHold } from './types.js';

export const MAX_CONTESTED_CALLS = 100_000;

export interface Contest {
  /** Idempotency key: a repeated `id` has no further effect. */
  id: string;
  principal: string;
  /** Who should pay instead. Defaults to the operator. */
  respondent?: string | undefined;
  calls: ContestedCallFilter;
  actor: string;
  reason: string;
  /** The amount that the user saw. The contest is rejected if the charges sum to any other. */
  expectedAmount?: Money | undefined;
}

type ContestTarget = Pick<Contest, 'principal' | 'calls'>;
type StoredRecord = { traceId: string; record: string };

/** Returns the calls that have contested charges, with those charges. */
async function findBilledCalls(db: Db, page: readonly StoredRecord[], { principal, calls: filter }: ContestTarget) {
  const traceIds = page.map((row) => row.traceId);
  const holdsByCall = Map.groupBy(await findHolds(db, traceIds), (hold) => hold.traceId + getCallKey(hold));
  return page.flatMap(({ traceId, record }) =>
    decodeRecord(traceId, record).calls.flatMap((call) => {
      const holds = holdsByCall.get(traceId + getCallKey(call)) ?? [];
      const selection = selectContestedCharges(call, holds, principal, filter);
      return selection ? [{ traceId, call, holds, ...selection }] : [];
    }),
  );
}

/**
 * Returns the totals of the charges that a contest would hold, and pages of their trace ids. Scanning a month is slow,
 * so this runs before the ledger is locked.
 */
export async function findContestedCharges(db: Db, contest: ContestTarget) {
  const { principal, calls: filter } = contest;
  const days = filter.day ? { from: filter.day, until: addDays(filter.day, 1) } : getPeriodRange(filter.period);
  const names = [principal, filter.service, filter.model].flatMap((name) => name || []);
  const pages: string[][] = [];
  let callCount = 0;
  let amount = 0n;
  for await (const page of scanRecords(db, { ...days, mentions: names, traceId: filter.traceId })) {
    const billedCalls = await findBilledCalls(db, page, contest);
    if (billedCalls.length > 0) pages.push([...new Set(billedCalls.map(({ traceId }) => traceId))]);
    callCount += billedCalls.length;
    amount += sumMoney(billedCalls.map((billedCall) => billedCall.amount));
    if (callCount > MAX_CONTESTED_CALLS) {
      const limit = formatCount(MAX_CONTESTED_CALLS);
      throw new UserError('too_large', `A contest is limited to ${limit} calls. Narrow it by day, service or model.`);
    }
  }
  return { pages, callCount, amount };
}

/** Returns contest holds for the principal's billed shares in `traceIds`, and adds the movements to `posting`. */
async function createContestHolds({ trx }: LockedLedger, contest: Contest, traceIds: string[], posting: Posting) {
  const page = await findTraceRecords(trx, traceIds);
  const parties = { kind: 'contest' as const, emitter: contest.principal, respondent: contest.respondent ?? OPERATOR };
  const details = { excessTokens: undefined, evidence: undefined, causes: [], reason: 'contested' };
  const billedCalls = await findBilledCalls(trx, page, contest);
  await markHoldsSuperseded(
    trx,
    billedCalls.flatMap(({ replacedHolds }) => replacedHolds),
  );
  return billedCalls.map(({ traceId, call, holds, keptHolds, charges, amount }): NewHold => {
    const hold = attachHoldToCall(
      { ...parties, ...details, held: amount, claim: amount, contestedCharges: charges },
      call,
    );
    posting.adjust(traceId, call, getCallShares(call, holds), -1);
    posting.adjust(traceId, call, getCallShares(call, [...keptHolds, hold]), 1);
    return { ...hold, traceId };
  });
}

/** Opens a contest, or adds to the unanswered one between the same parties. */
export async function contestCharges(db: Db, contest: Contest): Promise<CaseRecord> {
  const { id, principal, respondent = OPERATOR, actor, reason } = contest;
  if (respondent === principal)
    throw new UserError(
      'invalid',
      `respondent must differ from the contesting principal, got ${respondent}. Omit it to name the operator.`,
    );
  // The suffix separates this key from decision keys, which are unique only within a case.
  const decisionId = JSON.stringify([principal, id, 'contest']);
  const { pages } = await findContestedCharges(db, contest);
  return withLedgerLock(db, async (ledger) => {
    const { trx } = ledger;
    const recordedCaseId = await findContestCaseId(trx, decisionId);
    if (recordedCaseId) return findCase(trx, recordedCaseId);
    await requirePrincipals(trx, [respondent]);

    const posting = new Posting(`contest:${computeSha256(decisionId).slice(0, 24)}`);
    const added: NewHold[] = [];
    for (const traceIds of pages)
      for (const hold of await createContestHolds(ledger, contest, traceIds, posting)) added.push(hold);
    const [caseRecord] = (await applyHoldChanges(ledger, { added, changed: [], released: [] })).values();
    if (!caseRecord) {
      throw new UserError('not_found', `${principal} has no such billed charges. Those in a case cannot be contested.`);
    }
    const amount = sumMoney(added.map((hold) => hold.held));
    const { expectedAmount = amount } = contest;
    if (amount !== expectedAmount) {
      throw new UserError(
        'conflict',
        `The charges now total $${toUsd(amount)}, not $${toUsd(expectedAmount)}. Nothing was contested.`,
      );
    }
    await posting.post(ledger, computeSha256(toJson([principal, respondent, contest.calls])));
    const step = { step: 'contested' as const, actor, onBehalfOf: principal, decisionId, amount, reason };
    await insertCaseSteps(trx, [{ caseId: caseRecord.id, revision: caseRecord.revision, ...step }]);
    return caseRecord;
  });
}
