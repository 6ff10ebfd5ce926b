import { apportionMoney, type Money, minMoney, sumMoney } from '../../common/money.js';
import { sumAmounts } from '../settlement/charges.js';
import type { ComparisonRow, Difference } from './gap-split.js';

const CHARGE_KINDS: Difference['kind'][] = ['other-charges', 'untraced-usage', 'untraced-key'];

interface Candidate {
  row: ComparisonRow;
  difference: Difference;
  /** The magnitude that may be reclassified. */
  weight: Money;
}

const listDifferences = (rows: readonly ComparisonRow[]) =>
  rows.flatMap((row) => row.differences.map((difference) => ({ row, difference })));

/** Returns the net cost of one model's traced tokens that are absent from the bill. */
function findMissingUsage(rows: readonly ComparisonRow[]): Candidate[] {
  const missingQuantity = sumMoney(rows.map((row) => row.ledgerQuantity - (row.providerQuantity ?? 0n)));
  const candidates = listDifferences(rows).filter(
    ({ row, difference: { kind } }) =>
      kind === 'counts' || (kind === 'no-counts' && (row.provider === 0n || row.ledger === 0n)),
  );
  const weight = -sumAmounts(candidates.map(({ difference }) => difference));
  const refund = candidates.find(({ difference }) => difference.amount < 0n);
  return refund && missingQuantity > 0n && weight > 0n ? [{ ...refund, weight }] : [];
}

function reclassify(candidates: readonly Candidate[], total: Money): void {
  const amounts = apportionMoney(
    total,
    candidates.map(({ weight }) => weight),
  );
  for (const [index, { row, difference }] of candidates.entries()) {
    const amount = amounts[index] as Money;
    row.differences.push({ ...difference, amount: -amount, basis: 0n }, { kind: 'unmatched', amount });
  }
}

/**
 * Offsets, in place, bill lines that match no traced model against traced usage that matches no bill line. They are
 * probably the same usage, so neither is a refund or an untraced charge. The `unmatched` differences sum to zero.
 */
export function offsetUnmatchedLines(rows: ComparisonRow[]): ComparisonRow[] {
  const modelGroups = [...Map.groupBy(rows, (row) => row.model)];
  const isTraced = ([model, group]: (typeof modelGroups)[number]) =>
    model !== null && group.some((row) => row.ledger !== 0n);
  const refunds = modelGroups.filter(isTraced).flatMap(([, group]) => findMissingUsage(group));
  const charges = listDifferences(modelGroups.filter((entry) => !isTraced(entry)).flatMap(([, group]) => group))
    .filter(({ difference }) => CHARGE_KINDS.includes(difference.kind) && difference.amount > 0n)
    .map((candidate) => ({ ...candidate, weight: candidate.difference.amount }));

  const sumWeights = (candidates: readonly Candidate[]) => sumMoney(candidates.map(({ weight }) => weight));
  const offset = minMoney(sumWeights(refunds), sumWeights(charges));
  if (offset === 0n) return rows;
  reclassify(refunds, -offset);
  reclassify(charges, offset);
  return rows;
}
