import { ShieldCheck } from 'lucide-react';
import { Link } from 'react-router';
import { formatPlural } from '../../common/format.js';
import type { Finding } from '../../gate/types.js';
import { usePagedList } from '../api/client.js';
import { formatDate } from '../format.js';
import { FINDING_KIND_LABELS, formatFindingTitle } from '../labels.js';
import { buildFindingHref } from '../links.js';
import { Picker, PrincipalPicker, Tabs, useOption, useScope } from '../ui/filters.js';
import { Badge, Card, Page } from '../ui/layout.js';
import { Principal } from '../ui/principal.js';
import { EmptyState, PagedQueryResult } from '../ui/states.js';
import { Detail, Table } from '../ui/table.js';

export function Severity({ finding: { severity } }: { finding: Finding }) {
  return severity === null ? (
    <Badge tone="warn">Needs a person</Badge>
  ) : (
    <Badge tone="bad">{formatPlural(severity, 'event')}</Badge>
  );
}

function formatAffectedCount({ events, unresolved = [], drift, recurrences }: Finding): string {
  if (drift)
    return formatPlural(
      drift.days.reduce((sum, day) => sum + day.drifted, 0),
      'trace',
    );
  const spanCountText = formatPlural(
    events.reduce((sum, event) => sum + 1 + event.echoes.length, unresolved.length),
    'span',
  );
  return recurrences ? `${spanCountText}, and ${formatPlural(recurrences.traces, 'more trace')}` : spanCountText;
}

const STATE_OPTIONS = { open: 'Open', dismissed: 'Dismissed' };
const SORT_OPTIONS = { severity: 'Most severe', newest: 'Newest' };
const KIND_OPTIONS = { '': 'All kinds', ...FINDING_KIND_LABELS };

export function FindingsPage() {
  const state = useOption('state', STATE_OPTIONS);
  const kind = useOption('kind', KIND_OPTIONS) || undefined;
  const query = usePagedList('listFindings', {
    state,
    kind,
    sort: useOption('sort', SORT_OPTIONS),
    principal: useScope(),
  });
  return (
    <Page
      title="Findings"
      description="Leaks and drift, counted by independent event and traced to where each began. They never move money."
      actions={
        <>
          <PrincipalPicker />
          <Picker name="kind" label="Kind" options={Object.entries(KIND_OPTIONS)} />
          <Picker name="sort" label="Order" options={Object.entries(SORT_OPTIONS)} defaultValue="severity" />
        </>
      }
    >
      <Tabs name="state" label="Findings to show" options={STATE_OPTIONS} />
      <Card>
        <PagedQueryResult query={query}>
          {(findings) => (
            <Table
              label="Findings"
              rows={findings}
              initialRowCount={Infinity}
              getRowKey={({ id }) => id}
              empty={
                <EmptyState icon={ShieldCheck} title={`No ${state} findings`}>
                  Spanledger looks for leaked credentials, echoed system prompts and drifting tools in the content and
                  scores that spans record.
                </EmptyState>
              }
              columns={[
                {
                  header: 'Finding',
                  cell: (finding) => (
                    <>
                      <Link to={buildFindingHref(finding.id)}>
                        <strong>{formatFindingTitle(finding)}</strong>
                      </Link>
                      <Detail>{finding.events[0]?.label ?? finding.unresolved?.[0]?.label}</Detail>
                    </>
                  ),
                },
                { header: 'Severity', cell: (finding) => <Severity finding={finding} /> },
                {
                  header: 'Began at',
                  cell: ({ events: [first] }) => (first ? <Principal name={first.principal} /> : 'Unknown'),
                },
                { header: 'Reached', cell: formatAffectedCount },
                { header: 'First seen', numeric: true, cell: ({ day }) => formatDate(day) },
              ]}
            />
          )}
        </PagedQueryResult>
      </Card>
    </Page>
  );
}
