import type { OperationOutput } from '../../api/operations/index.js';
import { describeOpenCase, formatLineTitle } from '../../billing/statements/items.js';
import { formatCount, formatPlural } from '../../common/format.js';
import { createUsdFormatter, formatExactUsd } from '../../common/money.js';
import { formatHeading, renderFields, renderTable, wrapText } from '../layout.js';
import { joinBlocks, type Lines } from '../output.js';
import { bold, dim, formatCommand, formatIdentifier, formatTimestamp, quoteShellArgument } from '../text.js';

type Statement = OperationOutput<'getStatement'>;
type Explanation = OperationOutput<'listStatementCalls'>;

export const BREAKDOWNS = ['service', 'model', 'day', 'line'] as const;

function renderExcludedItems({ outside, principal }: Statement): Lines {
  const rows = [
    ...outside.cases.map((openCase) => [
      describeOpenCase(openCase, principal),
      `case ${openCase.id}, ${openCase.period}`,
      formatExactUsd(openCase.usd),
    ]),
    ...outside.unpriced.map((usage) => [
      'Unpriced',
      `${usage.service}, ${usage.model}`,
      formatPlural(usage.calls, 'call'),
    ]),
  ];
  return renderTable(rows, [
    { title: 'Not in the total', cell: (row) => row[0] ?? '' },
    { title: '', cell: (row) => row[1] ?? '' },
    { title: '', cell: (row) => row[2] ?? '', alignRight: true },
  ]);
}

export function renderStatement(statement: Statement, by: readonly (typeof BREAKDOWNS)[number][]): Lines {
  const { principal, period, number, issuedAt, chain, costCentre, totalUsd, roundingUsd, dueUsd, lines, converted } =
    statement;
  const formatAmount = createUsdFormatter(totalUsd);
  const renderSubtotals = (title: string, rows: Statement['byItem']) =>
    renderTable(rows, [
      { title, cell: (row) => row.name },
      { title: 'Amount', cell: (row) => formatAmount(row.usd), alignRight: true },
    ]);
  const breakdowns = {
    service: () => renderSubtotals('Service', statement.byService),
    model: () => renderSubtotals('Model', statement.byModel),
    day: () => renderSubtotals('Day', statement.byDay),
    line: () =>
      renderTable(lines, [
        { title: 'Line', cell: (line) => line.id },
        { title: 'Day', cell: (line) => line.day },
        { title: 'Service', cell: (line) => line.service ?? '' },
        { title: 'Model', cell: (line) => line.model ?? '' },
        { title: 'For', cell: (row) => formatLineTitle(row) },
        { title: 'Amount', cell: (line) => formatExactUsd(line.usd), alignRight: true },
        { title: converted?.currency ?? '', cell: (line) => converted?.lines[line.id] ?? '', alignRight: true },
      ]),
  };
  return joinBlocks(
    [
      formatHeading(`Statement for ${principal}, ${period}`),
      renderFields([
        ['Status', issuedAt ? `issued ${formatTimestamp(issuedAt)}` : 'draft: it can change until the period closes'],
        ['Number', number],
        ['Cost centre', costCentre],
        ['Chain hash', chain?.hash],
        ['Total', dueUsd ? formatExactUsd(totalUsd) : bold(formatExactUsd(totalUsd))],
        ['Rounding', roundingUsd && formatExactUsd(roundingUsd)],
        ['Amount due', dueUsd && bold(formatExactUsd(dueUsd))],
        [
          'Converted',
          converted && `${converted.due ?? converted.total} ${converted.currency}, at ${converted.usdPerUnit} USD each`,
        ],
      ]),
    ],
    renderSubtotals('For', statement.byItem),
    ...by.map((name) => breakdowns[name]()),
    renderExcludedItems(statement),
    lines.length > 0 &&
      `The calls behind it: ${formatCommand(`statements calls ${quoteShellArgument(principal)} --period ${period}`)}`,
  );
}

export const renderStatements = (items: OperationOutput<'listStatements'>['items']): Lines =>
  items.length === 0
    ? 'There are no statements.'
    : renderTable(items, [
        { title: 'Principal', cell: (row) => row.principal },
        { title: 'Cost centre', cell: (row) => row.costCentre ?? '' },
        { title: 'Statement', cell: (row) => row.number ?? row.status },
        { title: 'Total', cell: (row) => formatExactUsd(row.totalUsd), alignRight: true },
        { title: 'Due', cell: (row) => (row.dueUsd ? formatExactUsd(row.dueUsd) : ''), alignRight: true },
        {
          title: 'Accepted',
          cell: (row) => (row.acceptedAt ? `${row.acceptedAt.slice(0, 10)} by ${row.acceptedBy}` : ''),
        },
      ]);

const renderRate = ({ id, provider, model, tier, source, prices }: Explanation['rates'][number]): Lines => [
  `${dim(`Rate ${id}`)}  ${provider}/${model}, ${tier} (${source})`,
  wrapText(
    prices
      .map(({ unit, priceUsd, per }) => `${unit} ${formatExactUsd(priceUsd)}/${per === 1000 ? 'k' : 'M'}`)
      .join(', '),
    2,
  ),
];

export const renderStatementCalls = ({
  totalUsd,
  items,
  rates,
  decisions,
  gapShares,
  otherCharges,
  next,
}: Explanation): Lines =>
  joinBlocks(
    formatHeading(`These lines total ${formatExactUsd(totalUsd)}`),
    renderTable(items, [
      { title: 'Started', cell: (call) => call.startedAt.slice(0, 16).replace('T', ' ') },
      { title: 'Trace', cell: (call) => call.traceId },
      { title: 'Span', cell: (call) => call.spanId },
      { title: 'Model', cell: (call) => call.model ?? '' },
      { title: 'For', cell: (row) => formatLineTitle(row) },
      { title: 'Amount', cell: (call) => formatExactUsd(call.usd), alignRight: true },
    ]),
    next && dim(`These are the first ${formatCount(items.length)}. Raise --limit, or run: spanledger export calls`),
    renderTable(gapShares, [
      { title: 'Gap to the bill of', cell: (share) => `${share.provider}, ${share.period}` },
      { title: 'Rule', cell: (share) => share.rule },
      { title: 'Settled by', cell: (share) => share.actor },
      { title: 'Amount', cell: (share) => formatExactUsd(share.usd), alignRight: true },
    ]),
    renderTable(otherCharges, [
      { title: 'Not for calls', cell: formatLineTitle },
      { title: 'Amount', cell: (line) => formatExactUsd(line.usd), alignRight: true },
    ]),
    rates.map(renderRate),
    renderTable(decisions, [
      { title: 'Case', cell: (step) => step.caseId },
      { title: 'When', cell: (step) => formatTimestamp(step.at) },
      { title: 'Step', cell: (step) => formatIdentifier(step.step) },
      { title: 'By', cell: (step) => (step.onBehalfOf ? `${step.actor} for ${step.onBehalfOf}` : step.actor) },
      { title: 'Reason', cell: (step) => step.reason ?? '' },
    ]),
  );
