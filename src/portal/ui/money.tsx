import { createContext, use } from 'react';
import { formatExactUsd, formatUsd, type Money, parseUsd, type Usd } from '../../common/money.js';

/** Set by a page that shows one amount in several places, so that all of them round alike. */
export const AmountFormatContext = createContext<((amount: Money) => string) | undefined>(undefined);

interface AmountProps {
  usd: Money | Usd;
  /** Show zero as a dash. */
  zeroAsDash?: boolean;
  /** A formatter from `createColumnFormatter`, for an amount in a column. */
  format?(amount: Money): string;
}

/** A rounded amount, with the exact value in its tooltip. */
export function Amount({ usd, zeroAsDash = false, format = formatUsd }: AmountProps) {
  const formatAmount = use(AmountFormatContext) ?? format;
  const amount = typeof usd === 'string' ? parseUsd(usd) : usd;
  if (zeroAsDash && amount === 0n) return <span className="muted">–</span>;
  return (
    <span className="tabular-nums" title={formatExactUsd(amount)}>
      {formatAmount(amount)}
    </span>
  );
}
