import { formatPriceUnit } from '../../common/format.js';
import { formatExactUsd } from '../../common/money.js';
import { getQuoteQuantity } from '../../common/price-units.js';
import type { PriceRule } from '../../pricing/price-rules.js';
import type { Unit } from '../../pricing/types.js';
import type { ItemOf } from '../api/client.js';
import { formatCount, formatDate } from '../format.js';
import { getUnitLabel } from '../labels.js';

type Rate = ItemOf<'listRates'>;

export const formatUnitPrice = (unit: Unit, usd: string) =>
  `${getUnitLabel(unit)} ${formatExactUsd(usd)} ${formatPriceUnit(Number(getQuoteQuantity(unit)))}`;

export const formatRateScope = ({ provider, tier, aboveTokens }: Pick<Rate, 'provider' | 'tier' | 'aboveTokens'>) =>
  [provider, tier !== 'standard' && `${tier} tier`, aboveTokens > 0 && `above ${formatCount(aboveTokens)} tokens`]
    .filter(Boolean)
    .join(' · ');

export function describeRule(rule: PriceRule): [title: string, detail: string] {
  if (rule.kind === 'rate') {
    return [
      `${rule.model} at ${formatRateScope(rule)}`,
      Object.entries(rule.prices)
        .map(([unit, usd]) => formatUnitPrice(unit as Unit, usd))
        .join(' · '),
    ];
  }
  if (rule.kind === 'discount') return [`${rule.percent}% off at ${rule.provider}`, rule.model ?? 'Every model'];
  return [`${rule.name} is ${[rule.model, rule.provider].filter(Boolean).join(' at ')}`, rule.host ?? ''];
}

export const formatDateRange = ({ from, until }: PriceRule) =>
  [from && `From ${formatDate(from)}`, until && `before ${formatDate(until)}`].filter(Boolean).join(', ') || 'Always';
