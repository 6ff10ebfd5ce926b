import type { ChargeTotal } from '../../ledger/totals.js';
import { type BilledRow, getVisibleService } from '../statements/statement-builder.js';
import { createNonCallCharge, sumCharges } from './charges.js';

/** Moves the rows billed to renamed or merged principals to their successors, keeping each day, service and model. */
export function createTransfers(
  billedRows: readonly BilledRow[],
  successors: ReadonlyMap<string, string>,
): ChargeTotal[] {
  return sumCharges(
    billedRows.flatMap((row) => {
      const { day, provider, model, party, amount } = row;
      const successor = successors.get(party);
      if (successor === undefined) return [];
      const fields = { item: 'transfer', provider, model, service: getVisibleService(row) } as const;
      return [
        createNonCallCharge(day, { ...fields, party, counterparty: successor, amount: -amount }),
        createNonCallCharge(day, { ...fields, party: successor, counterparty: party, amount }),
      ];
    }),
  );
}
