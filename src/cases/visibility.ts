import type { CaseParties } from '../ledger/holds.js';
import type { CaseRecord } from './types.js';

/** False for a principal that is in a case only because a ruling made it pay. */
export const isCaseParty = (principal: string, { emitter, respondent }: CaseParties): boolean =>
  principal === emitter || principal === respondent;

/**
 * A case shows a call to its respondent only if the call is the emitter's own. A principal that contests its share of
 * another's call cannot disclose that call.
 */
export const canSeeHeldCall = (principal: string, parties: CaseParties, callOwner: string): boolean =>
  principal === callOwner ||
  principal === parties.emitter ||
  (principal === parties.respondent && parties.emitter === callOwner);

/** Reduces a case to what a payer that is not a party may see: the parties, and the amount that it pays. */
export function restrictCaseToPayer(caseRecord: CaseRecord, principal: string): CaseRecord {
  const payers = (caseRecord.payers ?? []).filter((payer) => payer.principal === principal);
  const amount = BigInt(payers[0]?.amount ?? 0);
  return { ...caseRecord, payers, held: amount, claim: amount, excessTokens: 0, reasons: {} };
}
