import { formatUsd, type Money } from '../../common/money.js';
import { sumUsd, toChartValue } from '../amounts.js';
import type { OperationOutput } from '../api/client.js';
import { Bar } from '../ui/bars.js';

export type Spend = OperationOutput<'getSpend'>;
export type Amounts = Spend['total'];

export const ACCOUNTS = [
  { fill: 'billed', label: 'Billed', field: 'billedUsd', description: 'For calls' },
  { fill: 'held', label: 'Held', field: 'heldUsd', description: 'Until a case is decided' },
  { fill: 'quarantined', label: 'Quarantined', field: 'quarantinedUsd', description: 'Cause unknown' },
] as const;

export const sumAccounts = (amounts: Amounts): Money => sumUsd(ACCOUNTS.map(({ field }) => amounts[field]));

export function AccountsBar({ amounts, scale }: { amounts: Amounts; scale: Money }) {
  const segments = ACCOUNTS.map(({ fill, label, field }) => ({
    fill,
    label: `${label} ${formatUsd(amounts[field])}`,
    size: toChartValue(amounts[field]),
  }));
  return (
    <div className="track">
      <Bar segments={segments} scale={toChartValue(scale)} label={segments.map(({ label }) => label).join(', ')} />
    </div>
  );
}
