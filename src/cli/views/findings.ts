import type { OperationOutput } from '../../api/operations/index.js';
import { formatCount, formatPlural } from '../../common/format.js';
import { formatUsd } from '../../common/money.js';
import type { Finding, FindingEvent } from '../../gate/types.js';
import { formatHeading, renderFields, renderTable, renderTruncatedList, wrapText } from '../layout.js';
import { joinBlocks, type Lines } from '../output.js';
import { bold, dim, formatCommand, formatIdentifier, formatTimestamp } from '../text.js';

type FindingDetail = OperationOutput<'getFinding'>;

const MAX_EVENTS_SHOWN = 10;
const MAX_SPANS_SHOWN = 10;
const MAX_DRIFT_DAYS_SHOWN = 14;

const UNRESOLVED_MESSAGE = 'Its anomalous spans are correlated, and nothing shows whether they share a cause.';

const formatFindingKind = ({ kind, tool }: Finding): string =>
  tool ? `drift in ${tool}` : kind === 'score' ? 'anomalous score' : formatIdentifier(kind);

const formatSeverity = ({ severity }: Finding): string =>
  severity === null ? 'needs manual review' : formatPlural(severity, 'event');

/** `principal` and `causalSpanId` are empty if they belong to another principal than the viewer. */
function describeEvent({ label, causalSpanId, principal, echoes }: FindingEvent, { kind }: Finding): string {
  const origin = `${causalSpanId ? `span ${causalSpanId}` : 'a span'} of ${principal || 'another principal'}`;
  const hasEchoes = echoes.length > 0 && kind !== 'tool_drift';
  const labelText =
    label &&
    (kind === 'credential_leak'
      ? `A credential (${label}). `
      : kind === 'score'
        ? `Scored by ${label}. `
        : `${label}. `);
  return `${labelText}It began at ${origin}${hasEchoes ? `, and has ${formatPlural(echoes.length, 'echo', 'echoes')}` : ''}.`;
}

/** Renders a finding in three lines. Findings from `check` are not stored, so their trace id replaces the command. */
export function renderFindingSummary(finding: Finding, stored: boolean): Lines {
  const { id, day, traceId, events, recurrences } = finding;
  const summary = events[0] ? describeEvent(events[0], finding) : UNRESOLVED_MESSAGE;
  return [
    `${bold(formatFindingKind(finding))}, ${day}: ${formatSeverity(finding)}`,
    wrapText(summary + (recurrences ? ` It recurs in ${formatPlural(recurrences.traces, 'other trace')}.` : ''), 2),
    `  ${stored ? formatCommand(`findings show ${id}`) : `trace ${traceId}`}`,
  ];
}

export const renderFindings = (findings: OperationOutput<'listFindings'>['items']): Lines =>
  renderTable(findings, [
    { title: 'Finding', cell: (finding) => finding.id },
    { title: 'Day', cell: (finding) => finding.day },
    { title: 'Kind', cell: formatFindingKind },
    {
      title: 'Events',
      cell: ({ severity }) => (severity === null ? 'refused' : formatCount(severity)),
      alignRight: true,
    },
    {
      title: 'Cause',
      cell: ({ events }) => [...new Set(events.map((event) => event.principal))].slice(0, 3).join(', '),
    },
    { title: 'Label', cell: ({ events }) => events[0]?.label ?? '', optional: true },
    { title: 'State', cell: (finding) => (finding.dismissed ? 'closed' : '') },
  ]);

const renderEvent = (event: FindingEvent, finding: Finding): Lines => [
  wrapText(describeEvent(event, finding)),
  renderTruncatedList(event.echoes, MAX_SPANS_SHOWN, (echoes) =>
    renderTable(echoes, [
      { title: finding.kind === 'tool_drift' ? 'Also' : 'Echo', cell: (echo) => echo.spanId },
      { title: 'Principal', cell: (echo) => echo.principal },
      { title: 'Link', cell: (echo) => echo.link },
      { title: '', cell: (echo) => (echo.spanId === event.exposedSpanId ? 'first to forward it' : '') },
    ]),
  ),
];

const renderUnresolvedSpans = ({ unresolved = [] }: Finding): Lines => [
  wrapText(UNRESOLVED_MESSAGE),
  renderTruncatedList(unresolved, MAX_SPANS_SHOWN, (spans) =>
    renderTable(spans, [
      { title: 'Span', cell: (span) => span.spanId },
      { title: 'Principal', cell: (span) => span.principal },
      { title: 'Scorer', cell: (span) => span.label },
    ]),
  ),
];

function describeCorrelation({ correlation }: Finding): string | undefined {
  if (!correlation) return undefined;
  const { measured, bound, exceeded, traces } = correlation;
  if (measured === null) return `not yet measured, so it counts as above its bound of ${bound}`;
  return `${measured.toFixed(2)} over ${formatPlural(traces, 'trace')}, ${exceeded ? 'above' : 'within'} its bound of ${bound}`;
}

export function renderFinding(finding: FindingDetail): Lines {
  const { id, kind, traceId, events, affected, recurrences, drift, dismissed } = finding;
  const unpriced = affected.unpricedCalls > 0 ? `, and ${formatCount(affected.unpricedCalls)} unpriced` : '';
  const closingCommands = [
    kind === 'tool_drift' && `findings accept-drift ${id}`,
    `findings dismiss ${id} --reason TEXT`,
  ];
  return joinBlocks(
    [
      `${formatHeading(formatFindingKind(finding))}: ${formatSeverity(finding)}`,
      renderFields([
        ['Began', formatTimestamp((drift?.onsetUs ?? finding.startUs) / 1000)],
        [drift ? 'First trace' : 'Trace', traceId],
        ['Attribution', formatIdentifier(finding.attribution)],
        ['Correlation', describeCorrelation(finding)],
        [
          'Calls affected',
          affected.calls > 0 && `${formatCount(affected.calls)}, costing ${formatUsd(affected.usd)}${unpriced}`,
        ],
        [
          'Recurs',
          recurrences && `in ${formatPlural(recurrences.traces, 'other trace')}, last on ${recurrences.lastDay}`,
        ],
        ['Closed', dismissed && `${formatTimestamp(dismissed.at)}, by ${dismissed.by}: ${dismissed.reason}`],
      ]),
    ],
    events.length === 0 && renderUnresolvedSpans(finding),
    renderTruncatedList(events, MAX_EVENTS_SHOWN, (visibleItems) =>
      joinBlocks(...visibleItems.map((event) => renderEvent(event, finding))),
    ),
    drift && [
      drift.days.length > MAX_DRIFT_DAYS_SHOWN && dim(`The last ${MAX_DRIFT_DAYS_SHOWN} of ${drift.days.length} days:`),
      renderTable(drift.days.slice(-MAX_DRIFT_DAYS_SHOWN), [
        { title: 'Day', cell: (row) => row.day },
        { title: 'Traces', cell: (row) => formatCount(row.traces), alignRight: true },
        { title: 'Drifted', cell: (row) => formatCount(row.drifted), alignRight: true },
      ]),
    ],
    [`explain ${traceId}`, ...(finding.mayDismiss ? closingCommands : [])].map(
      (line) => line && `  ${formatCommand(line)}`,
    ),
  );
}
