// A reference model of one month's bills, settlement and pool. It shares no code with the ledger, and has no history:
// what each party owes depends only on the current state.
import { sumAmounts } from './model.js';

const OPERATOR = '@operator';

export interface BillingCall {
  emitter: string;
  inputTokens: number;
  usesPoolHost: boolean;
  /** Set for an inflated call, which is held until the supplier accepts the claim for `excessTokens`. */
  claim?: { supplier: string; excessTokens: number; isAccepted: boolean };
}

export class BillingModel {
  readonly calls: BillingCall[] = [];
  /** Picodollars per input token. */
  price = 0n;
  billAmount: bigint | undefined;
  poolAmount: bigint | undefined;
  rule: 'operator' | 'spend' | 'cause' | undefined;
  directPayer: string | undefined;

  /** Returns what each party is billed, and what the month costs the company apart from held calls. */
  calculateBilled(): { billed: Map<string, bigint>; total: bigint } {
    const billed = new Map<string, bigint>();
    const addBilled = (party: string, amount: bigint) => billed.set(party, (billed.get(party) ?? 0n) + amount);
    const weights = { pool: [] as [string, bigint][], metered: [] as [string, bigint][] };
    let held = 0n;

    for (const { emitter, inputTokens, usesPoolHost, claim } of this.calls) {
      const cost = BigInt(inputTokens) * this.price;
      const claimed = claim?.isAccepted ? BigInt(claim.excessTokens) * this.price : 0n;
      const parts: [string, bigint][] = [
        [emitter, cost - claimed],
        [claim?.supplier ?? emitter, claimed],
      ];
      const isHeld = claim !== undefined && !claim.isAccepted;
      const isPooled = usesPoolHost && this.poolAmount !== undefined;
      if (!isHeld) for (const [party, amount] of parts) addBilled(party, amount);
      if (!isPooled && emitter === this.directPayer) {
        if (!isHeld) addBilled(emitter, -cost);
        continue;
      }
      if (isHeld) held += cost;
      weights[isPooled ? 'pool' : 'metered'].push(...parts);
      if (isPooled) for (const [party, amount] of parts) addBilled(party, -amount);
    }

    const sumWeights = (parts: [string, bigint][]) => sumAmounts(parts.map(([, amount]) => amount));
    const divideAmount = (amount: bigint, parts: [string, bigint][]) => {
      if (parts.length === 0) addBilled(OPERATOR, amount);
      for (const [party, weight] of parts) addBilled(party, (amount * weight) / sumWeights(parts));
    };
    const meteredCost = sumWeights(weights.metered);
    const owed = this.rule && this.billAmount !== undefined ? this.billAmount : meteredCost;
    divideAmount(this.poolAmount ?? 0n, weights.pool);
    // The bill has no token counts, so the rule `cause` also divides its gap by spend.
    divideAmount(owed - meteredCost, this.rule === 'operator' ? [] : weights.metered);
    return { billed, total: owed + (this.poolAmount ?? 0n) - held };
  }
}
