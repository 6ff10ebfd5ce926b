import { useQuery } from '@tanstack/react-query';
import { ReceiptText } from 'lucide-react';
import { Link } from 'react-router';
import { formatPlural } from '../../common/format.js';
import type { Period } from '../../common/time.js';
import { sumUsd } from '../amounts.js';
import { buildDownloadUrl, callApi, type ItemOf, useApi } from '../api/client.js';
import { formatDate, formatPeriod } from '../format.js';
import { buildStatementHref } from '../links.js';
import { useCurrentUser } from '../shell/session.js';
import { DownloadLink } from '../ui/download-link.js';
import { WithPeriod } from '../ui/filters.js';
import { Badge, Card, Page } from '../ui/layout.js';
import { Amount } from '../ui/money.js';
import { Principal } from '../ui/principal.js';
import { EmptyState, QueryResult } from '../ui/states.js';
import { type Column, Table } from '../ui/table.js';

type StatementSummary = ItemOf<'listStatements'>;

export function StatementStatus({
  status,
  acceptedAt,
}: Pick<StatementSummary, 'status'> & { acceptedAt?: string | null }) {
  if (status === 'draft') return <Badge>Draft</Badge>;
  return acceptedAt ? <Badge tone="good">Accepted {formatDate(acceptedAt)}</Badge> : <Badge tone="info">Issued</Badge>;
}

export function ExportLinks({ period, principal }: { period: Period; principal?: string }) {
  return (
    <>
      <DownloadLink url={buildDownloadUrl('exportCalls', { period, principal })}>Every call</DownloadLink>
      <DownloadLink url={buildDownloadUrl('exportFocus', { period, principal })}>FOCUS</DownloadLink>
      <DownloadLink url={buildDownloadUrl('exportJournal', { period, principal })}>Journal</DownloadLink>
    </>
  );
}

const EMPTY_CELL = <span className="muted">–</span>;

const COLUMNS: Column<StatementSummary>[] = [
  { header: 'Status', cell: (row) => <StatementStatus {...row} /> },
  { header: 'Number', cell: ({ number }) => number ?? EMPTY_CELL },
  { header: 'Cost centre', cell: ({ costCentre }) => costCentre ?? EMPTY_CELL },
  {
    header: 'Amount',
    usd: (row) => row.dueUsd ?? row.totalUsd,
    strong: true,
  },
];

const EMPTY_STATE = (
  <EmptyState icon={ReceiptText} title="No statements yet">
    A draft appears with the first billed call, and is issued when its month closes.
  </EmptyState>
);

function AllStatements({ period }: { period: Period }) {
  return (
    <QueryResult query={useApi('listStatements', { period })}>
      {({ items }) => (
        <Card
          title={formatPeriod(period)}
          actions={<ExportLinks period={period} />}
          description={
            items.length > 0 && (
              <>
                {formatPlural(items.length, 'statement')}, for{' '}
                <Amount usd={sumUsd(items.map((row) => row.dueUsd ?? row.totalUsd))} /> in all.
              </>
            )
          }
        >
          <Table
            label="Statements"
            rows={items}
            getRowKey={({ principal }) => principal}
            empty={EMPTY_STATE}
            columns={[
              {
                header: 'Principal',
                cell: ({ principal }) => (
                  <Link to={buildStatementHref(period, principal)}>
                    <Principal name={principal} />
                  </Link>
                ),
              },
              ...COLUMNS,
            ]}
          />
        </Card>
      )}
    </QueryResult>
  );
}

/** A principal has one statement per month, so its list has one row per month. */
function OwnStatements() {
  const query = useQuery({
    queryKey: ['own-statements'],
    async queryFn() {
      const { items } = await callApi('listPeriods', {});
      const months = await Promise.all(items.map(({ period }) => callApi('listStatements', { period })));
      return months.flatMap((month) => month.items);
    },
  });
  return (
    <Card>
      <QueryResult query={query}>
        {(rows) => (
          <Table
            label="Statements"
            rows={rows}
            getRowKey={({ period }) => period}
            empty={EMPTY_STATE}
            columns={[
              {
                header: 'Month',
                cell: ({ period, principal }) => (
                  <Link to={buildStatementHref(period, principal)}>
                    <strong>{formatPeriod(period)}</strong>
                  </Link>
                ),
              },
              ...COLUMNS,
            ]}
          />
        )}
      </QueryResult>
    </Card>
  );
}

const PAGE_DESCRIPTION = 'A statement is a draft until its month closes. After that it never changes.';

export function StatementsPage() {
  if (!useCurrentUser().seesAll)
    return (
      <Page title="Statements" description={PAGE_DESCRIPTION}>
        <OwnStatements />
      </Page>
    );
  return (
    <WithPeriod>
      {(period, picker) => (
        <Page title="Statements" description={PAGE_DESCRIPTION} actions={picker}>
          <AllStatements period={period} />
        </Page>
      )}
    </WithPeriod>
  );
}
