import { formatExactUsd } from './money.js';

// Shared by the CLI and the portal.

const MATCH_FIELDS = ['host', 'provider', 'model', 'service'] as const;
type PoolFields<Name extends string> = Partial<Record<Name, string | undefined>>;

export const describePoolMatch = (pool: PoolFields<(typeof MATCH_FIELDS)[number]>): string =>
  MATCH_FIELDS.flatMap((field) => (pool[field] ? `${field} ${pool[field]}` : [])).join(' and ');

export function describePoolCost(
  pool: PoolFields<'monthlyUsd' | 'prepaidUsd' | 'billMatch' | 'from' | 'until'>,
): string {
  const dates = `from ${pool.from}${pool.until ? ` until ${pool.until}` : ''}`;
  if (pool.monthlyUsd) return `${formatExactUsd(pool.monthlyUsd)} a month ${dates}`;
  if (pool.prepaidUsd) return `${formatExactUsd(pool.prepaidUsd)}, amortised ${dates}`;
  return `the bill lines with "${pool.billMatch}" ${dates}`;
}
