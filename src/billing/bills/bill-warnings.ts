import { normalizeColumnName } from './formats/labels.js';

interface BillSource {
  provider: string;
  account: string | null;
}

/** True if the names differ only in case and punctuation, or by one inserted, deleted or replaced letter. */
function isNearDuplicate(first: string, second: string): boolean {
  const [a, b] = [normalizeColumnName(first), normalizeColumnName(second)];
  let start = 0;
  while (start < a.length && a[start] === b[start]) start++;
  let [endA, endB] = [a.length, b.length];
  while (endA > start && endB > start && a[endA - 1] === b[endB - 1]) [endA, endB] = [endA - 1, endB - 1];
  // Accounts that differ by a digit are usually numbered, not mistyped.
  return [a.slice(start, endA), b.slice(start, endB)].every((difference) => /^\D?$/.test(difference));
}

/** Detects probable typos, which would keep a bill from matching its calls or from replacing its previous version. */
export function findBillWarnings(
  { provider, account }: BillSource,
  storedBills: readonly BillSource[],
  knownProviders: ReadonlySet<string>,
): string[] {
  const otherAccounts = new Set(storedBills.flatMap((bill) => (bill.provider === provider && bill.account) || []));
  const warnings = [...otherAccounts]
    .filter((other) => account !== null && other !== account && isNearDuplicate(account, other))
    .map(
      (other) =>
        `Account "${account}" resembles "${other}" of ${provider}. If they are one account, remove one bill: both are counted.`,
    );
  if (knownProviders.has(provider)) return warnings;
  return [`Provider "${provider}" is not in the price book and has no calls. Check its spelling.`, ...warnings];
}
