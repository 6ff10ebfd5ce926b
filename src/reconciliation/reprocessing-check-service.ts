import type { InvariantCheck } from '../ledger/verification-service.js';
import { listFailedReprocessings } from '../traces/dead-letter-repository.js';

const MAX_REPORTED_TRACES = 20;

/** A trace whose reprocessing was dead-lettered is still posted under the previous rules. */
export const REPROCESSING_CHECK: InvariantCheck = {
  name: 'Every rule change has been applied or is pending',
  async *findViolations(db) {
    for (const { traceId, reason } of await listFailedReprocessings(db, MAX_REPORTED_TRACES)) {
      yield `Trace ${traceId} was not reprocessed after a rule change (${reason}). Run \`spanledger set-aside retry\`.`;
    }
  },
};
