import { formatCount, formatPlural } from '../../common/format.js';
import { createUsdFormatter, formatUsd, parseUsd, sumMoney, toUsd } from '../../common/money.js';
import type { Anomaly, PrincipalSummary, Report } from '../../reporting/types.js';
import { type Column, formatHeading, renderTable, renderTruncatedList, wrapText } from '../layout.js';
import { joinBlocks, type Lines } from '../output.js';
import { bold, dim, formatCommand, yellow } from '../text.js';
import { compareByHeldDescending, renderUnsettledCase, type ViewContext } from './case-summary.js';
import { renderFindingSummary } from './findings.js';
import { renderHealth } from './health.js';

const MAX_PRINCIPALS_SHOWN = 60;
const MAX_CASES_SHOWN = 5;
const MAX_ANOMALIES_SHOWN = 5;
const MAX_FINDINGS_SHOWN = 5;

export interface ReportContext extends ViewContext {
  /** Set if the report covers one period. */
  period?: string | undefined;
  /** The number of repeated span deliveries. */
  duplicateCount?: number;
}

function renderHeadline(
  { spans, calls, unpricedCalls, tokens, usd, responseCache }: Report,
  periodText: string,
): Lines {
  const input = `${formatCount(tokens.input)} input, ${formatCount(tokens.cacheRead)} cache read`;
  return [
    `${bold(createUsdFormatter(usd.total)(usd.total))} for ${formatPlural(calls - unpricedCalls, 'call')}${periodText}, from ${formatPlural(spans, 'span')}`,
    unpricedCalls > 0 && yellow(`That excludes ${formatPlural(unpricedCalls, 'call')} that could not be priced.`),
    responseCache.hits > 0 &&
      `Response caches answered ${formatPlural(responseCache.hits, 'request')} and saved ${formatUsd(responseCache.savedUsd)}.`,
    wrapText(
      `Tokens: ${input}, ${formatCount(tokens.cacheWrite)} cache write, ${formatCount(tokens.output)} output`,
    ).map(dim),
  ];
}

type AmountField = Extract<keyof PrincipalSummary, `${string}Usd`>;

function calculateTotalRow(rows: PrincipalSummary[], principal: string): PrincipalSummary {
  const sumUsd = (field: AmountField) => toUsd(sumMoney(rows.map((row) => parseUsd(row[field]))));
  const sumCalls = (field: 'calls' | 'unpricedCalls') => rows.reduce((total, row) => total + row[field], 0);
  return {
    principal,
    calls: sumCalls('calls'),
    unpricedCalls: sumCalls('unpricedCalls'),
    emittedUsd: sumUsd('emittedUsd'),
    billedUsd: sumUsd('billedUsd'),
    heldUsd: sumUsd('heldUsd'),
    quarantinedUsd: sumUsd('quarantinedUsd'),
    gapUsd: sumUsd('gapUsd'),
  };
}

export function renderPrincipalTotals({ principals, usd }: Report): Lines {
  const format = createUsdFormatter(usd.total);
  const createAmountColumn = (title: string, field: AmountField): Column<PrincipalSummary> => ({
    title,
    cell: (row) => (row[field] === '0' ? dim('-') : format(row[field])),
    alignRight: true,
  });
  const getSortAmount = (row: PrincipalSummary) =>
    parseUsd(row.billedUsd) + parseUsd(row.heldUsd) + parseUsd(row.quarantinedUsd);
  const rows = principals.toSorted((a, b) => Number(getSortAmount(b) - getSortAmount(a)));
  const omittedRows = rows.splice(MAX_PRINCIPALS_SHOWN);
  if (omittedRows.length > 0) rows.push(calculateTotalRow(omittedRows, dim(formatPlural(omittedRows.length, 'other'))));
  if (rows.length > 1) rows.push(calculateTotalRow(principals, bold('Total')));
  return renderTable(rows, [
    { title: 'Principal', cell: (row) => row.principal },
    { title: 'Calls', cell: (row) => formatCount(row.calls), alignRight: true },
    {
      title: 'Unpriced',
      cell: (row) => (row.unpricedCalls > 0 ? formatCount(row.unpricedCalls) : ''),
      alignRight: true,
    },
    createAmountColumn('Emitted', 'emittedUsd'),
    createAmountColumn('Billed', 'billedUsd'),
    createAmountColumn('Held', 'heldUsd'),
    createAmountColumn('Quarantined', 'quarantinedUsd'),
    { title: 'Bill gap', cell: (row) => (row.gapUsd === '0' ? '' : format(row.gapUsd)), alignRight: true },
  ]);
}

function renderUnsettledCases({ cases }: Report, context: ViewContext): Lines {
  const { stored } = context;
  const unsettledCases = cases.filter(({ state }) => state !== 'settled').sort(compareByHeldDescending);
  const renderVisibleCases = (visibleItems: typeof unsettledCases) =>
    joinBlocks(...visibleItems.map((caseSummary) => renderUnsettledCase(caseSummary, context)));
  return (
    unsettledCases.length > 0 && [
      formatHeading(`Waiting for a decision: ${formatPlural(unsettledCases.length, 'case')}`),
      renderTruncatedList(
        unsettledCases,
        MAX_CASES_SHOWN,
        renderVisibleCases,
        stored ? 'spanledger cases list' : undefined,
      ),
      !stored && [
        '',
        `To open ${unsettledCases.length === 1 ? 'it' : 'them'} in a ledger, run ${formatCommand('reconcile')} on the same files.`,
      ],
    ]
  );
}

function formatAnomalyScore({ class: name, ratio, z }: Anomaly): string {
  if (name === 'trace_outlier') return ` (trace z = ${z?.toFixed(1)})`;
  return ratio === undefined ? '' : ` (${ratio.toFixed(1)}× expected input)`;
}

/** Renders one principal's calls with the same likely cause as one entry, which refers to the most expensive call. */
function renderAnomalyGroup(calls: [Anomaly, ...Anomaly[]], stored: boolean): Lines {
  const [top] = calls;
  const cost = formatUsd(sumMoney(calls.map((call) => parseUsd(call.usd))));
  const reference = stored ? formatCommand(`explain ${top.traceId}`) : `trace ${top.traceId}`;
  return [
    wrapText(
      `${bold(top.principal)}: ${cost} in ${formatPlural(calls.length, 'call')}, ${top.class}${formatAnomalyScore(top)}`,
    ),
    wrapText(`Likely cause: ${top.likelyCause}`, 2),
    `  ${calls.length > 1 ? 'Costliest: ' : ''}${reference}`,
  ];
}

function renderAnomalies(report: Report, stored: boolean): Lines {
  const total = Object.entries(report.classes).reduce(
    (runningTotal, [name, callCount]) => (name === 'normal' ? runningTotal : runningTotal + callCount),
    0,
  );
  const sumCost = (calls: Anomaly[]) => sumMoney(calls.map((call) => parseUsd(call.usd)));
  const groups = [
    ...Map.groupBy(report.anomalies, (call) => `${call.class}\0${call.likelyCause}\0${call.principal}`).values(),
  ];
  groups.sort((a, b) => Number(sumCost(b) - sumCost(a)));
  const truncationNote =
    report.anomalies.length < total ? `, of which these are the ${formatCount(report.anomalies.length)} costliest` : '';
  return (
    groups.length > 0 && [
      formatHeading(`Anomalies: ${formatPlural(total, 'call')}${truncationNote}`),
      renderTruncatedList(groups, MAX_ANOMALIES_SHOWN, (visibleItems) =>
        visibleItems.map((group) => renderAnomalyGroup(group, stored)),
      ),
    ]
  );
}

const renderTopFindings = (report: Report, stored: boolean): Lines =>
  report.findings.length > 0 && [
    formatHeading(`Findings: ${formatCount(report.findings.length)}`),
    renderTruncatedList(
      report.findings,
      MAX_FINDINGS_SHOWN,
      (visibleItems) => visibleItems.map((finding) => renderFindingSummary(finding, stored)),
      stored ? 'spanledger findings list' : undefined,
    ),
  ];

export function renderReport(report: Report, context: ReportContext): Lines {
  const { stored, duplicateCount, period } = context;
  const periodText = period ? ` in ${period}` : '';
  if (report.spans === 0 && report.principals.length === 0 && report.setAside.length === 0) {
    return `There is nothing to report${periodText}.${period || context.viewer ? '' : ` To add spans, run ${formatCommand('reconcile FILE')}.`}`;
  }
  return joinBlocks(
    renderHeadline(report, periodText),
    report.calls + report.responseCache.hits === 0 &&
      report.principals.length === 0 &&
      'None of these spans describes a call to a model.',
    renderPrincipalTotals(report),
    renderUnsettledCases(report, context),
    renderAnomalies(report, stored),
    renderTopFindings(report, stored),
    renderHealth(report, duplicateCount),
  );
}
