import { formatCount, formatPlural } from '../../common/format.js';
import { getHealthCountLabel } from '../../common/health-labels.js';
import { formatUsd } from '../../common/money.js';
import type { HealthIssue, Report } from '../../reporting/types.js';
import { applyIndent, formatHeading, renderTable, renderTruncatedList, wrapText } from '../layout.js';
import { joinBlocks, type Lines } from '../output.js';
import { dim, green } from '../text.js';

const MAX_SERVICES_SHOWN = 8;
const MAX_PROBLEMS_SHOWN = 12;
const MAX_REASONS_SHOWN = 8;

const ALTERNATIVE_COLUMN = {
  title: 'Other reading',
  cell: ({ alternativeUsd }: HealthIssue) => (alternativeUsd ? formatUsd(alternativeUsd) : ''),
  alignRight: true,
};

/** Renders one problem, the affected services and the fix. */
function renderProblem(issues: [HealthIssue, ...HealthIssue[]]): Lines {
  const [{ problem, fix, code }] = issues;
  const renderServices = (visibleItems: HealthIssue[]) =>
    renderTable(
      visibleItems,
      [
        { title: 'Service', cell: ({ service }) => service || '(unnamed)' },
        { title: 'Principal', cell: ({ principal }) => principal },
        {
          title: getHealthCountLabel(code),
          cell: (row) => formatCount(row.count),
          alignRight: true,
        },
        { title: 'Cost', cell: ({ usd }) => (usd && usd !== '0' ? formatUsd(usd) : ''), alignRight: true },
        ...(issues.some((issue) => issue.alternativeUsd) ? [ALTERNATIVE_COLUMN] : []),
      ],
      2,
    );
  const sortedIssues = issues.toSorted((a, b) => b.count - a.count);
  return [
    wrapText(problem),
    renderTruncatedList(sortedIssues, MAX_SERVICES_SHOWN, (visibleItems) => applyIndent(renderServices(visibleItems))),
    wrapText(`${dim('Fix:')} ${fix}`, 2),
  ];
}

function renderDeadLetters(deadLetters: Report['setAside']): Lines {
  const spanCount = deadLetters.reduce((total, row) => total + row.spans, 0);
  const renderReasons = (visibleItems: Report['setAside']) =>
    renderTable(
      visibleItems,
      [
        { title: 'Spans', cell: (row) => formatCount(row.spans), alignRight: true },
        { title: 'Reason', cell: (row) => row.reason },
      ],
      2,
    );
  // A row with no spans is a stored trace whose reprocessing failed.
  const summary =
    spanCount > 0
      ? `${formatPlural(spanCount, 'span')} could not be processed, and ${spanCount === 1 ? 'was' : 'were'} set aside.`
      : 'Reprocessing failed for some traces, and was set aside.';
  return (
    deadLetters.length > 0 && [
      summary,
      renderTruncatedList(deadLetters, MAX_REASONS_SHOWN, (visibleItems) => applyIndent(renderReasons(visibleItems))),
    ]
  );
}

/** Renders the data quality problems by service. `duplicateCount` is the number of repeated span deliveries. */
export function renderHealth({ health, setAside: deadLetters }: Report, duplicateCount = 0): Lines {
  const problems = [...Map.groupBy(health, (issue) => issue.problem).values()];
  const isHealthy = problems.length === 0 && deadLetters.length === 0;
  return [
    formatHeading('Data health'),
    joinBlocks(
      isHealthy && green('No problem was found.'),
      renderTruncatedList(problems, MAX_PROBLEMS_SHOWN, (visibleItems) =>
        joinBlocks(...visibleItems.map(renderProblem)),
      ),
      renderDeadLetters(deadLetters),
      duplicateCount > 0 &&
        wrapText(`Ignored ${formatPlural(duplicateCount, 'repeated delivery', 'repeated deliveries')} of a span.`),
    ),
  ];
}
