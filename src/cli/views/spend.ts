import type { OperationOutput } from '../../api/operations/index.js';
import { formatCount, formatPlural } from '../../common/format.js';
import { createUsdFormatter, formatUsd } from '../../common/money.js';
import { addPlusSign, DRIVER_LABELS, NO_VALUE_LABEL } from '../../common/spend-labels.js';
import { type Column, formatHeading, renderTable, wrapText } from '../layout.js';
import { joinBlocks, type Lines } from '../output.js';

type Breakdown = OperationOutput<'querySpend'>;
type Comparison = OperationOutput<'compareSpend'>;
type Costliest = Omit<OperationOutput<'listTraces'>['items'][number], 'traceId'>;

const formatOptionalUsd = (usd: string | null): string => (usd === null ? '' : formatUsd(usd));
const formatOptionalCount = (count: number | null): string => (count ? formatCount(count) : '');
const isUnpriced = ({ calls, unpricedCalls }: { calls: number; unpricedCalls: number }) => calls === unpricedCalls;

const createNumberColumn = <Row>(title: string, cell: (row: Row) => string, optional = false): Column<Row> => ({
  title,
  cell,
  alignRight: true,
  optional,
});

export function renderBreakdown(by: readonly string[], breakdown: Breakdown): Lines {
  if (breakdown.calls === 0) return 'No calls match.';
  type Row = Breakdown['rows'][number];
  const format = createUsdFormatter(breakdown.totalUsd);
  const total: Row = { ...breakdown, usd: breakdown.totalUsd, group: {} };
  const formatValue = (row: Row, key: string): string => {
    if (row !== total && !row.otherGroups) return row.group[key] ?? NO_VALUE_LABEL;
    if (key !== by[0]) return '';
    return row.otherGroups ? `(${formatPlural(row.otherGroups, 'other')})` : 'Total';
  };
  return renderTable(by.length > 0 ? [...breakdown.rows, total] : [total], [
    ...by.map((key) => ({ title: key, cell: (row: Row) => formatValue(row, key) })),
    createNumberColumn('Cost', (row: Row) => (isUnpriced(row) ? 'unpriced' : format(row.usd))),
    createNumberColumn('Calls', (row: Row) => formatCount(row.calls)),
    createNumberColumn('Unpriced', (row: Row) => formatOptionalCount(row.unpricedCalls)),
    createNumberColumn('Traces', (row: Row) => formatOptionalCount(row.traces), true),
    createNumberColumn('Per call', (row: Row) => formatOptionalUsd(row.usdPerCall)),
    createNumberColumn('Per trace', (row: Row) => formatOptionalUsd(row.usdPerTrace)),
    createNumberColumn('Per conversation', (row: Row) => formatOptionalUsd(row.usdPerConversation), true),
  ]);
}

function renderCause(cause: Comparison['causes'][number]): Lines {
  const { causedBy, service, principal, model, since, traceId, causeSpanId, spanId } = cause;
  return [
    wrapText(
      `${addPlusSign(formatUsd(cause.changeUsd))}: since ${since}, ${causedBy} has added input to the ${model} calls of ` +
        `${service} (${principal}): ${formatPlural(cause.excessTokens, 'token')} in ${formatPlural(cause.calls, 'call')}. ` +
        `See case ${cause.caseId}.`,
    ),
    wrapText(
      `${causeSpanId ? `Its span is ${causeSpanId}: ` : ''}\`spanledger explain ${traceId} --span ${spanId}\``,
      2,
    ),
  ];
}

export function renderComparison(comparison: Comparison): Lines {
  const { totalUsd, againstUsd, changeUsd, drivers, movers, causes, unpricedCalls } = comparison;
  const format = createUsdFormatter(totalUsd === '0' ? againstUsd : totalUsd);
  const formatChange = (usd: string) => addPlusSign(format(usd));
  return joinBlocks(
    [
      `${format(totalUsd)} against ${format(againstUsd)}: ${formatChange(changeUsd)}.`,
      unpricedCalls > 0 && `This leaves out ${formatPlural(unpricedCalls, 'unpriced call')}.`,
    ],
    renderTable(drivers, [
      { title: 'Driver', cell: ({ kind }) => DRIVER_LABELS[kind] },
      { title: 'Change', cell: ({ usd }) => formatChange(usd), alignRight: true },
    ]),
    causes.length > 0 && [formatHeading('Caused by another principal'), causes.map(renderCause)],
    movers.length > 0 && [
      formatHeading('Moved most'),
      renderTable(movers, [
        { title: 'Key', cell: ({ key }) => key },
        { title: 'Value', cell: ({ value }) => value ?? NO_VALUE_LABEL },
        { title: 'Before', cell: (mover) => format(mover.againstUsd), alignRight: true },
        { title: 'After', cell: (mover) => format(mover.usd), alignRight: true },
        { title: 'Change', cell: (mover) => formatChange(mover.changeUsd), alignRight: true },
      ]),
    ],
  );
}

export function renderCostliest<Item extends Costliest>(
  items: Item[],
  title: string,
  getId: (item: Item) => string,
): Lines {
  if (items.length === 0) return `No ${title.toLowerCase()} matches.`;
  const format = createUsdFormatter(items[0]?.usd ?? '0');
  return renderTable(items, [
    { title, cell: getId },
    createNumberColumn('Cost', (item: Item) => (isUnpriced(item) ? 'unpriced' : format(item.usd))),
    createNumberColumn('Calls', (item: Item) => formatCount(item.calls)),
    createNumberColumn('Unpriced', (item: Item) => formatOptionalCount(item.unpricedCalls)),
    { title: 'Day', cell: ({ costliestCall }) => costliestCall.day },
    { title: 'Costliest call', cell: ({ costliestCall: call }) => `${call.service}, ${call.model}`, optional: true },
  ]);
}

export const formatForecastRange = ({ lowUsd, highUsd }: { lowUsd: string | null; highUsd: string | null }): string =>
  lowUsd === null || highUsd === null || lowUsd === highUsd ? '' : `${formatUsd(lowUsd)} to ${formatUsd(highUsd)}`;

export function renderForecast({ period, asOf, total, principals }: OperationOutput<'forecastSpend'>): Lines {
  if (principals.length === 0) return `There are no calls to forecast ${period} from.`;
  return joinBlocks(
    `The end of ${period}, as of ${asOf}:`,
    renderTable(
      [...principals, { principal: 'Total', ...total }],
      [
        { title: 'Principal', cell: (row) => row.principal },
        { title: 'Spent', cell: (row) => formatUsd(row.spentUsd), alignRight: true },
        { title: 'Forecast', cell: (row) => formatOptionalUsd(row.forecastUsd) || 'too few days', alignRight: true },
        { title: '80% range', cell: formatForecastRange, alignRight: true },
      ],
    ),
  );
}

export const renderSpikes = (spikes: OperationOutput<'listSpendSpikes'>['items']): Lines =>
  spikes.length === 0
    ? 'There are no spikes.'
    : renderTable(spikes, [
        { title: 'Day', cell: (spike) => spike.day },
        { title: 'Principal', cell: (spike) => spike.principal },
        { title: 'Service', cell: (spike) => spike.service ?? '(all)' },
        { title: 'Cost', cell: (spike) => formatUsd(spike.usd), alignRight: true },
        { title: 'Usual', cell: (spike) => formatUsd(spike.expectedUsd), alignRight: true },
        { title: 'Ratio', cell: (spike) => `${spike.ratio.toFixed(1)}×`, alignRight: true },
      ]);
