import { Compass, Lock } from 'lucide-react';
import { Link, Navigate, Outlet, type RouteObject, useRouteError } from 'react-router';
import { AccessPage } from '../admin/access.js';
import { DepartmentsPage } from '../admin/departments-page.js';
import { HealthPage } from '../admin/health.js';
import { KeysPage } from '../admin/keys.js';
import { PrincipalsPage } from '../admin/principals.js';
import { RatesPage } from '../admin/rates.js';
import { SourcesPage } from '../admin/sources.js';
import { StandingAnswersPage } from '../admin/standing-answers.js';
import { BaselinePage } from '../baselines/baseline-page.js';
import { BaselinesPage } from '../baselines/baselines-page.js';
import { CasePage } from '../cases/case-page.js';
import { InboxPage, RulingsPage } from '../cases/inbox.js';
import { ExplorerPage } from '../explorer/explorer-page.js';
import { FindingPage } from '../findings/finding-page.js';
import { FindingsPage } from '../findings/findings-page.js';
import { ExchangeRatesPage } from '../month-end/exchange-rates-page.js';
import { MonthEndPage } from '../month-end/month-end-page.js';
import { PoolsPage } from '../month-end/pools-page.js';
import { NotificationsPage } from '../notifications/notifications-page.js';
import { FlowsPage } from '../spend/flows-page.js';
import { OverviewPage } from '../spend/overview-page.js';
import { StatementCallsPage } from '../statements/calls-page.js';
import { StatementPage } from '../statements/statement-page.js';
import { StatementsPage } from '../statements/statements-page.js';
import { TracePage } from '../trace/trace-page.js';
import { Page } from '../ui/layout.js';
import { EmptyState, ErrorState } from '../ui/states.js';
import { useCurrentUser } from './session.js';
import { Shell } from './shell.js';

const HOME_LINK = <Link to="/">Go to the overview</Link>;

const NotFound = () => (
  <Page title="Page not found">
    <EmptyState icon={Compass} title="There is no page at this address" action={HOME_LINK} />
  </Page>
);

/** The API enforces the role. This guard shows one message in place of a 403 error per query. */
function OperatorOnly() {
  if (useCurrentUser().isOperator) return <Outlet />;
  return (
    <Page title="For the operator">
      <EmptyState icon={Lock} title="This page needs an operator key" action={HOME_LINK} />
    </Page>
  );
}

/** The usual cause is a tab opened before an upgrade, which requests a chunk that no longer exists. */
function RouteError() {
  return (
    <Page title="Something went wrong">
      <ErrorState error={useRouteError() as Error} retry={() => location.reload()} />
    </Page>
  );
}

const viewRoutes: RouteObject[] = [
  { index: true, Component: OverviewPage },
  { path: 'sign-in', element: <Navigate to="/" replace /> },
  { path: 'cases', Component: InboxPage },
  { path: 'cases/:caseId', Component: CasePage },
  { path: 'traces/:traceId', Component: TracePage },
  { path: 'findings', Component: FindingsPage },
  { path: 'findings/:findingId', Component: FindingPage },
  { path: 'statements', Component: StatementsPage },
  { path: 'statements/:period', Component: StatementPage },
  { path: 'statements/:period/calls', Component: StatementCallsPage },
  { path: 'explorer', Component: ExplorerPage },
  { path: 'flows', Component: FlowsPage },
  { path: 'baselines', Component: BaselinesPage },
  { path: 'baselines/:baselineId', Component: BaselinePage },
  { path: 'health', Component: HealthPage },
  { path: 'standing-answers', Component: StandingAnswersPage },
  { path: 'notifications', Component: NotificationsPage },
  { path: 'keys', Component: KeysPage },
  {
    Component: OperatorOnly,
    children: [
      { path: 'sources', Component: SourcesPage },
      { path: 'rulings', Component: RulingsPage },
      { path: 'month-end', Component: MonthEndPage },
      { path: 'principals', Component: PrincipalsPage },
      { path: 'access', Component: AccessPage },
      { path: 'rates', Component: RatesPage },
      { path: 'pools', Component: PoolsPage },
      { path: 'exchange-rates', Component: ExchangeRatesPage },
      { path: 'departments', Component: DepartmentsPage },
    ],
  },
  { path: '*', Component: NotFound },
];

export const pageRoutes: RouteObject[] = [
  { Component: Shell, children: [{ ErrorBoundary: RouteError, children: viewRoutes }] },
];
