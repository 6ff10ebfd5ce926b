import { Inbox } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { formatPlural } from '../../common/format.js';
import { toUsd } from '../../common/money.js';
import { sumUsd } from '../amounts.js';
import { type OperationInput, usePagedList } from '../api/client.js';
import { formatDate, formatPeriod, formatRelative } from '../format.js';
import { CASE_KIND_LABELS, formatCaseTitle } from '../labels.js';
import { buildCaseHref } from '../links.js';
import { useCurrentUser } from '../shell/session.js';
import { MonthFilter, Picker, PrincipalPicker, Tabs, useOption, useParam, useScope } from '../ui/filters.js';
import { Card, Page } from '../ui/layout.js';
import { Principal } from '../ui/principal.js';
import { EmptyState, PagedQueryResult } from '../ui/states.js';
import { Detail, Table } from '../ui/table.js';
import { type CaseRow, CaseStatus } from './status.js';

function Parties({ caseRow: { kind, emitter, respondent } }: { caseRow: CaseRow }) {
  if (kind === 'quarantine') return <Principal name={emitter} />;
  return (
    <>
      <Principal name={emitter} /> <span className="muted">{kind === 'contest' ? 'asks' : 'claims from'}</span>{' '}
      <Principal name={respondent} />
    </>
  );
}

function DeadlineCell({ caseRow: { settledAt, deadline, state } }: { caseRow: CaseRow }) {
  if (settledAt)
    return (
      <>
        {formatDate(settledAt)}
        <Detail>settled</Detail>
      </>
    );
  return (
    <>
      {formatDate(deadline)}
      <Detail>{state === 'open' ? formatRelative(deadline) : 'escalated'}</Detail>
    </>
  );
}

/** What others took over from the emitter. A quarantine has no other party, so all of it counts. */
const calculateSettledUsd = ({ kind, emitter, payers = [] }: CaseRow) =>
  toUsd(sumUsd(payers.filter(({ principal }) => kind === 'quarantine' || principal !== emitter).map(({ usd }) => usd)));

function CaseList({ input, empty }: { input: OperationInput<'listCases'>; empty: ReactNode }) {
  return (
    <Card>
      <PagedQueryResult query={usePagedList('listCases', input)}>
        {(cases) => (
          <Table
            label="Cases"
            rows={cases}
            initialRowCount={Infinity}
            getRowKey={({ id }) => id}
            empty={empty}
            columns={[
              {
                header: 'Case',
                cell: (row) => (
                  <>
                    <Link to={buildCaseHref(row.id)}>
                      <strong>{formatCaseTitle(row)}</strong>
                    </Link>
                    <Detail>
                      {formatPlural(row.calls, 'call')} in {formatPeriod(row.period)}
                    </Detail>
                  </>
                ),
              },
              { header: 'Between', cell: (row) => <Parties caseRow={row} /> },
              { header: 'Status', cell: (row) => <CaseStatus caseRow={row} /> },
              { header: 'Deadline', cell: (row) => <DeadlineCell caseRow={row} /> },
              {
                header: input.state === 'settled' ? 'Settled for' : 'At stake',
                usd: (row) => (row.state === 'settled' ? calculateSettledUsd(row) : row.claimUsd),
                strong: true,
              },
            ]}
          />
        )}
      </PagedQueryResult>
    </Card>
  );
}

const SORT_OPTIONS = { deadline: 'Soonest deadline', amount: 'Largest amount', newest: 'Newest' };
const KIND_OPTIONS = { '': 'All kinds', ...CASE_KIND_LABELS };
const VIEW_OPTIONS = { unsettled: 'Unsettled', mine: 'Your turn', settled: 'Settled' };
const SortPicker = () => (
  <Picker name="sort" label="Order" options={Object.entries(SORT_OPTIONS)} defaultValue="deadline" />
);

const EMPTY_MESSAGES = {
  filtered: ['No case matches', 'Try all months and all kinds.'],
  unsettled: [
    'No case is open',
    'A case opens when one team’s agents inflate another’s prompts, when the cause of a cost is unknown, or when a charge is contested.',
  ],
  mine: ['Nothing waits for your answer', 'Cases that wait for someone else are under Unsettled.'],
  settled: ['No case has been settled yet', 'A case comes here once it is accepted, withdrawn, ruled on or released.'],
} as const;

export function InboxPage() {
  const { role } = useCurrentUser();
  const view = useOption('view', VIEW_OPTIONS);
  const input = {
    principal: useScope(),
    period: useParam('period')[0],
    kind: useOption('kind', KIND_OPTIONS) || undefined,
    sort: useOption('sort', SORT_OPTIONS),
    state: view === 'settled' ? 'settled' : 'unsettled',
    myTurn: view === 'mine',
  } as const;
  const [title, text] = input.period || input.kind ? EMPTY_MESSAGES.filtered : EMPTY_MESSAGES[view];
  const { mine: _, ...operatorViews } = VIEW_OPTIONS;
  return (
    <Page
      title="Cases"
      description="A case holds money until someone decides who pays. Silence never counts as acceptance."
      actions={
        <>
          <PrincipalPicker />
          <MonthFilter />
          <Picker name="kind" label="Kind" options={Object.entries(KIND_OPTIONS)} />
          <SortPicker />
        </>
      }
    >
      <Tabs name="view" label="Cases to show" options={role === 'principal' ? VIEW_OPTIONS : operatorViews} />
      <CaseList
        input={input}
        empty={
          <EmptyState icon={Inbox} title={title}>
            {text}
          </EmptyState>
        }
      />
    </Page>
  );
}

export function RulingsPage() {
  const action = <Link to="/cases">See all cases</Link>;
  return (
    <Page
      title="Rulings"
      description="Cases that wait for you: disputed, expired, under review, or contested with nobody else named."
      actions={<SortPicker />}
    >
      <CaseList
        input={{ myTurn: true, sort: useOption('sort', SORT_OPTIONS) }}
        empty={
          <EmptyState icon={Inbox} title="Nothing waits for a ruling" action={action}>
            The principals have settled their cases, or still have time to.
          </EmptyState>
        }
      />
    </Page>
  );
}
