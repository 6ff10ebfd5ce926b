import type { OperationOutput } from '../../api/operations/index.js';
import { formatCount, formatPriceUnit } from '../../common/format.js';
import { formatExactUsd } from '../../common/money.js';
import type { PriceRule } from '../../pricing/price-rules.js';
import { type Column, formatHeading, renderTable, wrapText } from '../layout.js';
import { joinBlocks, type Lines } from '../output.js';
import { dim, yellow } from '../text.js';

const joinWithSpaces = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join(' ');

function formatRuleTarget(rule: PriceRule): string {
  if (rule.kind === 'alias') return joinWithSpaces(rule.name, rule.host && `at ${rule.host}`);
  const tier = rule.kind === 'rate' && rule.tier !== 'standard' && rule.tier;
  const sizeThreshold = rule.kind === 'rate' && rule.aboveTokens > 0 && `above ${formatCount(rule.aboveTokens)}`;
  return joinWithSpaces(rule.provider, rule.model, tier, sizeThreshold, rule.host && `at ${rule.host}`);
}

function formatRuleTerms(rule: PriceRule): string {
  if (rule.kind === 'alias') return joinWithSpaces('means', rule.provider, rule.model);
  if (rule.kind === 'discount')
    return rule.percent.startsWith('-') ? `${rule.percent.slice(1)}% more` : `${rule.percent}% off`;
  return Object.entries(rule.prices)
    .map(([unit, usd]) => `${unit} ${formatExactUsd(usd)}`)
    .join(', ');
}

export const renderPriceList = ({ rules, catalogues, warnings }: OperationOutput<'listPrices'>): Lines =>
  joinBlocks(
    rules.length === 0 && 'You have set no rates, discounts or aliases.',
    renderTable(rules, [
      { title: 'Rule', cell: ({ id }) => String(id) },
      { title: 'Kind', cell: ({ rule }) => rule.kind },
      { title: 'For', cell: ({ rule }) => formatRuleTarget(rule) },
      { title: 'Terms', cell: ({ rule }) => formatRuleTerms(rule) },
      { title: 'From', cell: ({ rule }) => rule.from ?? '' },
      { title: 'Until', cell: ({ rule }) => rule.until ?? '' },
    ]),
    warnings.map((warning) => wrapText(`${yellow('Warning:')} ${warning}`)),
    renderTable(catalogues, [
      { title: 'Catalogue', cell: ({ version }) => version },
      {
        title: 'Prices calls from',
        cell: ({ adoptedAt }) => (Date.parse(adoptedAt) === 0 ? 'the start' : adoptedAt.slice(0, 10)),
      },
    ]),
  );

/** Renders a row per unit, and a column per tier and prompt size. */
export function renderRates({ provider, model, rates }: OperationOutput<'getPrice'>): Lines {
  const formatRateName = ({ tier, aboveTokens }: (typeof rates)[number]) =>
    joinWithSpaces(tier, aboveTokens > 0 && `>${formatCount(aboveTokens / 1000)}k`);
  const units = [...new Map(rates.flatMap(({ prices }) => prices.map((price) => [price.unit, price.per] as const)))];
  const createRateColumn = (rate: (typeof rates)[number]): Column<(typeof units)[number]> => ({
    title: formatRateName(rate),
    alignRight: true,
    cell([rowUnit]) {
      const { priceUsd, listPriceUsd = priceUsd } = rate.prices.find(({ unit }) => unit === rowUnit) ?? {};
      if (priceUsd === undefined || listPriceUsd === undefined) return dim('-');
      return joinWithSpaces(
        formatExactUsd(priceUsd),
        listPriceUsd !== priceUsd && dim(`(${formatExactUsd(listPriceUsd)})`),
      );
    },
  });
  const bySize = [...Map.groupBy(rates, (rate) => rate.aboveTokens).values()];
  const sources = [...Map.groupBy(rates, (rate) => rate.source)].map(([source, sourceRates]) =>
    sourceRates.length === rates.length ? source : `${source} (${sourceRates.map(formatRateName).join(', ')})`,
  );
  return joinBlocks(
    formatHeading(`${model} at ${provider}`),
    ...bySize.map((tiers) =>
      renderTable(units, [
        { title: 'Unit', cell: ([unit]) => unit },
        { title: 'For', cell: ([, per]) => formatPriceUnit(per) },
        ...tiers.map(createRateColumn),
      ]),
    ),
    wrapText(`From ${sources.join('; ')}. A list price that differs is in brackets.`),
  );
}
