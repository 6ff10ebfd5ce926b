import { sumMoney } from '../common/money.js';
import type { Period } from '../common/time.js';
import { type CostLine, pickCostLine } from '../traces/records.js';
import { buildEntries } from './chain.js';
import { appendTransaction, getBookingPeriod, type LockedLedger } from './ledger-service.js';
import type { CostShare } from './shares.js';
import { type Sign, Totals } from './totals.js';
import { addDailyTotals, insertAdjustments } from './totals-repository.js';

interface AdjustmentLine extends CostLine, CostShare {
  traceId: string;
  spanId: string;
}

const getAdjustmentKey = (line: AdjustmentLine): string =>
  JSON.stringify([line.spanId, pickCostLine(line), line.party, line.item, line.counterparty, line.caseId]);

/** Accumulates the changes of one ledger transaction, then writes its entries, daily totals and per-call adjustments. */
export class Posting {
  readonly totals = new Totals();
  #adjustmentLines: AdjustmentLine[] = [];

  constructor(readonly key: string) {}

  /** Adjusts the shares of a call whose trace was already posted. A first posting is explained by its record alone. */
  adjust(traceId: string, call: CostLine & { spanId: string }, shares: readonly CostShare[], sign: Sign): void {
    this.totals.addShares(call, shares, sign);
    for (const share of shares) {
      if (share.account !== 'billed') continue;
      this.#adjustmentLines.push({
        traceId,
        spanId: call.spanId,
        ...pickCostLine(call),
        ...share,
        amount: BigInt(sign) * share.amount,
      });
    }
  }

  /** Writes the accumulated adjustments. A large posting calls this after each page, to bound its memory. */
  async flush(ledger: LockedLedger): Promise<void> {
    const rows = [...Map.groupBy(this.#adjustmentLines, (line) => line.traceId)].map(([traceId, traceLines]) => ({
      traceId,
      transactionKey: this.key,
      moves: [...Map.groupBy(traceLines, getAdjustmentKey).values()].flatMap((group) => {
        const { traceId: _, ...line } = group[0];
        const amount = sumMoney(group.map((part) => part.amount));
        return amount === 0n ? [] : [{ ...line, period: getBookingPeriod(ledger, line.day), amount }];
      }),
    }));
    this.#adjustmentLines = [];
    const adjustments = rows.filter((row) => row.moves.length > 0);
    await insertAdjustments(ledger.trx, adjustments);
  }

  /** `bookedIn` overrides the booking period of totals that have no per-call adjustments. */
  async post(ledger: LockedLedger, inputHash: string, bookedIn?: Period): Promise<void> {
    const addBookingPeriod = <T extends CostLine>(rows: T[]) =>
      rows.map((row) => ({ period: bookedIn ?? getBookingPeriod(ledger, row.day), ...row }));
    const usage = addBookingPeriod(this.totals.getUsage());
    const charges = addBookingPeriod(this.totals.getCharges());
    await this.flush(ledger);
    await addDailyTotals(ledger.trx, { usage, charges, counters: this.totals.getCounters() });
    if (charges.length > 0) await appendTransaction(ledger, this.key, inputHash, buildEntries(charges));
  }
}
