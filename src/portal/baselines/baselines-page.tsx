import { Ruler } from 'lucide-react';
import { Link } from 'react-router';
import { type ItemOf, usePagedList } from '../api/client.js';
import { formatCount } from '../format.js';
import { buildBaselineHref } from '../links.js';
import { PrincipalPicker, useScope } from '../ui/filters.js';
import { Badge, Card, Page, type Tone } from '../ui/layout.js';
import { Principal } from '../ui/principal.js';
import { EmptyState, PagedQueryResult } from '../ui/states.js';
import { Detail, Table } from '../ui/table.js';

type Baseline = ItemOf<'listBaselines'>;

const STATES: Record<Baseline['state'], { label: string; tone: Tone }> = {
  learning: { label: 'Learning', tone: 'plain' },
  borrowed: { label: 'Borrowed', tone: 'info' },
  ready: { label: 'Ready', tone: 'good' },
  shifted: { label: 'Shifted', tone: 'warn' },
};

export const BaselineState = ({ baseline: { state } }: { baseline: Baseline }) => (
  <Badge tone={STATES[state].tone}>{STATES[state].label}</Badge>
);

export const formatSiteName = ({ name, service }: Baseline): string => name ?? service;

export function describeSite({ measure, after, model, caller, template }: Baseline): string {
  const measured = {
    input: 'First call',
    growth: `Growth${after ? ` after ${after}` : ''}`,
    spans: 'Spans',
    output: 'Output',
  };
  const details = [model, caller && `called by ${caller}`, template && `template ${template}`];
  return [measured[measure], ...details].filter(Boolean).join(', ');
}

export function BaselinesPage() {
  const query = usePagedList('listBaselines', { principal: useScope() });
  return (
    <Page
      title="Baselines"
      description="What each call site normally takes, in tokens, learned from counts alone. A call above its limit is traced to its cause."
      actions={<PrincipalPicker />}
    >
      <Card>
        <PagedQueryResult query={query}>
          {(baselines) => (
            <Table
              label="Baselines"
              rows={baselines}
              initialRowCount={Infinity}
              getRowKey={({ id }) => id}
              empty={
                <EmptyState icon={Ruler} title="No call site has been observed">
                  Sites appear here once their calls are reconciled. Calls that declare their input need none.
                </EmptyState>
              }
              columns={[
                {
                  header: 'Call site',
                  cell: (baseline) => (
                    <>
                      <Link to={buildBaselineHref(baseline.id)}>
                        <strong>{formatSiteName(baseline)}</strong>
                      </Link>
                      <Detail>{describeSite(baseline)}</Detail>
                    </>
                  ),
                },
                { header: 'Principal', cell: ({ principal }) => <Principal name={principal} /> },
                { header: 'State', cell: (baseline) => <BaselineState baseline={baseline} /> },
                { header: 'Expected', numeric: true, cell: ({ current }) => current && formatCount(current.expected) },
                { header: 'Limit', numeric: true, cell: ({ current }) => current && formatCount(current.limit) },
                { header: 'Latest median', numeric: true, cell: ({ latest }) => latest && formatCount(latest.median) },
              ]}
            />
          )}
        </PagedQueryResult>
      </Card>
    </Page>
  );
}
