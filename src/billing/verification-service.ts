import { CALL_CHECK, CASE_CHECK } from '../cases/verification-service.js';
import type { Db } from '../database/connection.js';
import {
  CHAIN_CHECK,
  PERIOD_CHECK,
  runChecks,
  TOTALS_CHECK,
  type Verification,
} from '../ledger/verification-service.js';
import { REPROCESSING_CHECK } from '../reconciliation/reprocessing-check-service.js';
import { SPEND_CHECK } from '../reporting/spend/verification-service.js';
import { STATEMENT_CHECK } from './statements/verification-service.js';
import { GAP_CHECK } from './tie-out/verification-service.js';

/** Runs the checks of every domain. It is in billing because that is the last domain in the import order. */
export const verifyAllInvariants = (db: Db): Promise<Verification> =>
  runChecks(db, [
    CHAIN_CHECK,
    TOTALS_CHECK,
    CALL_CHECK,
    SPEND_CHECK,
    CASE_CHECK,
    PERIOD_CHECK,
    STATEMENT_CHECK,
    GAP_CHECK,
    REPROCESSING_CHECK,
  ]);
