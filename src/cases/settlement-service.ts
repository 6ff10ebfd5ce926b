import { computeSha256 } from '../common/hash.js';
import type { Period } from '../common/time.js';
import { toJson } from '../database/bulk.js';
import type { LockedLedger } from '../ledger/ledger-service.js';
import { Posting } from '../ledger/posting-service.js';
import { getHoldShares } from '../ledger/shares.js';
import { createAllocator } from './allocation.js';
import { findCase, listDecidedCasesForTraces, listDecidedCasesInPeriod } from './case-repository.js';
import { saveHoldPayers, scanHolds } from './hold-repository.js';
import { decodePayers } from './payers.js';
import { isAwaitingSettlement } from './state-machine.js';
import { transitionCase } from './transition-service.js';
import type { CaseRecord } from './types.js';

/** Moves a decided case's money from its hold account to its payers. A case in any other phase is returned unchanged. */
export async function settleCase(ledger: LockedLedger, caseId: string): Promise<CaseRecord> {
  const { trx, now } = ledger;
  const caseRecord = await findCase(trx, caseId);
  if (!isAwaitingSettlement(caseRecord)) return caseRecord;

  const posting = new Posting(`case:${caseId}`);
  const allocate = createAllocator(caseRecord, decodePayers(caseRecord.payers ?? []));
  for await (const holds of scanHolds(trx, caseId)) {
    const allocations = allocate(holds);
    const holdPayers = holds.map((hold, index) => {
      const payers = allocations[index] ?? [];
      posting.adjust(hold.traceId, hold, getHoldShares(hold), -1);
      posting.adjust(hold.traceId, hold, getHoldShares({ ...hold, payers }), 1);
      return { id: hold.id, payers };
    });
    await saveHoldPayers(trx, holdPayers);
    await posting.flush(ledger);
  }
  const { revision, outcome, payers, held } = caseRecord;
  await posting.post(ledger, computeSha256(toJson([caseId, revision, outcome, payers])));
  return transitionCase(trx, caseRecord, { step: 'settled', at: now }, { amount: held });
}

/** A decision is allocated on the amounts of its revision, so it must be settled before any of its calls changes. */
export async function settleCasesForTraces(ledger: LockedLedger, traceIds: readonly string[]): Promise<void> {
  for (const { id } of await listDecidedCasesForTraces(ledger.trx, traceIds)) await settleCase(ledger, id);
}

export async function settleCasesInPeriod(ledger: LockedLedger, period: Period): Promise<void> {
  for (const { id } of await listDecidedCasesInPeriod(ledger.trx, period)) await settleCase(ledger, id);
}
