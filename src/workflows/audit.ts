import { ApplicationFailure, setCurrentDetails } from '@temporalio/workflow';
import { auditActivities } from './activities.js';

const { pruneSpanDetail, verifyLedger } = auditActivities;

/** The daily audit: prunes span detail past its retention, and checks every invariant. Fails on a violation. */
export async function auditWorkflow(): Promise<{ prunedTraces: number }> {
  const prunedTraces = await pruneSpanDetail();
  const { faults, transactions } = await verifyLedger();
  if (faults > 0) throw ApplicationFailure.nonRetryable('The ledger fails verification. Run `spanledger verify`.');
  setCurrentDetails(`All ${transactions} transactions verify. ${prunedTraces} traces were pruned.`);
  return { prunedTraces };
}
