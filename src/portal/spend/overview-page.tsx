import { ChartColumn } from 'lucide-react';
import { lazy, Suspense } from 'react';
import { Link, useNavigate } from 'react-router';
import { formatPlural } from '../../common/format.js';
import { formatUsd } from '../../common/money.js';
import type { Day, Period } from '../../common/time.js';
import { sumUsd } from '../amounts.js';
import { useApi, usePagedList } from '../api/client.js';
import { usePendingCases } from '../cases/status.js';
import { buildExplorerHref, toCondition, toDayParams } from '../explorer/selection.js';
import { formatCount, formatDay, formatPeriod, formatRelative, toSentenceCase, truncateId } from '../format.js';
import { CALL_CLASS_LABELS } from '../labels.js';
import { buildCaseHref, buildHref, buildTraceHref } from '../links.js';
import { useCurrentUser } from '../shell/session.js';
import { Legend, Swatch } from '../ui/bars.js';
import { PrincipalPicker, useScope, WithPeriod } from '../ui/filters.js';
import { Card, Page, Stat } from '../ui/layout.js';
import { Amount } from '../ui/money.js';
import { Principal } from '../ui/principal.js';
import { EmptyState, Notice, PagedQueryResult, QueryResult } from '../ui/states.js';
import { Detail, Table } from '../ui/table.js';
import { ACCOUNTS, type Spend } from './accounts.js';
import { Budgets } from './budgets.js';
import { CacheSavings } from './cache-savings.js';
import { ForecastCard } from './forecast.js';
import { Ranking } from './ranking.js';
import { SetupHint } from './setup-hint.js';
import { SpikeNotice } from './spikes.js';
import { StatementTotal } from './statement-total.js';

const DailySpendChart = lazy(() => import('../charts/daily-spend-chart.js'));

interface Scope {
  period: Period;
  principal: string | undefined;
}

function PendingCasesNotice() {
  const { isOperator } = useCurrentUser();
  const cases = usePendingCases();
  const [firstCase] = cases;
  if (!firstCase) return null;
  const isSingleCase = cases.length === 1;
  return (
    <Notice tone="warn">
      <div className="row space-between">
        <span>
          <strong>
            {formatPlural(cases.length, 'case')} {isSingleCase ? 'waits' : 'wait'} for your{' '}
            {isOperator ? 'ruling' : 'answer'}
          </strong>
          , with {formatUsd(sumUsd(cases.map((row) => row.claimUsd)))} at stake.
          {!isOperator && ` ${isSingleCase ? 'It' : 'The first'} is due ${formatRelative(firstCase.deadline)}.`}
        </span>
        <Link to={isSingleCase ? buildCaseHref(firstCase.id) : isOperator ? '/rulings' : '/cases?view=mine'}>
          {isSingleCase ? 'Open the case' : 'See the cases'}
        </Link>
      </div>
    </Notice>
  );
}

function Totals({ total, scope }: { total: Spend['total']; scope: Scope }) {
  return (
    <dl className="stats">
      {ACCOUNTS.map(({ fill, label, field, description }) => (
        <Stat
          key={fill}
          label={<Swatch fill={fill}>{label}</Swatch>}
          note={fill === 'billed' ? <StatementTotal {...scope} /> : description}
        >
          <Amount usd={total[field]} />
        </Stat>
      ))}
      <Stat
        label={<Swatch fill="unpriced">Unpriced</Swatch>}
        note={
          total.unpricedCalls > 0 ? (
            <Link to={buildHref('/health', { ...scope })}>Cost not known yet</Link>
          ) : (
            'Every call has a price'
          )
        }
      >
        {formatPlural(total.unpricedCalls, 'call')}
      </Stat>
    </dl>
  );
}

function DailySpendCard({ period, principal, days }: Scope & { days: Spend['byDay'] }) {
  const navigate = useNavigate();
  const buildDayHref = (day: Day) => buildExplorerHref({ ...toDayParams(day), principal });
  return (
    <Card title="By day" actions={<Legend items={[...ACCOUNTS, { fill: 'unpriced', label: 'Has unpriced calls' }]} />}>
      <div className="chart">
        <Suspense>
          <DailySpendChart period={period} days={days} onSelect={(day) => navigate(buildDayHref(day))} />
        </Suspense>
      </div>
      <details>
        <summary className="small">Show as a table</summary>
        <Table
          label="Spend by day"
          rows={days}
          getRowKey={({ day }) => day}
          columns={[
            { header: 'Day', cell: ({ day }) => <Link to={buildDayHref(day)}>{formatDay(day)}</Link> },
            ...ACCOUNTS.map(({ label, field }) => ({
              header: label,
              usd: (row: Spend['total']) => row[field],
              zeroAsDash: true,
            })),
            { header: 'Calls', numeric: true, cell: ({ calls }) => formatCount(calls) },
            { header: 'Unpriced', numeric: true, cell: ({ unpricedCalls }) => formatCount(unpricedCalls) },
          ]}
        />
      </details>
    </Card>
  );
}

function Anomalies({ scope }: { scope: Scope }) {
  return (
    <Card title="Unusual calls" description="The costliest first.">
      <PagedQueryResult query={usePagedList('listAnomalies', { ...scope, limit: 6 })}>
        {(calls) => (
          <Table
            label="Unusual calls"
            rows={calls}
            initialRowCount={Infinity}
            getRowKey={(_, index) => index}
            empty={<p className="muted">No single call took far more input than expected.</p>}
            columns={[
              {
                header: 'Call',
                cell: ({ traceId, spanId, day }) => (
                  <Link to={buildTraceHref(traceId, spanId)}>
                    {formatDay(day)}, trace {truncateId(traceId)}
                  </Link>
                ),
              },
              !scope.principal && { header: 'Made by', cell: ({ principal }) => <Principal name={principal} /> },
              {
                header: 'Verdict',
                cell: (call) => (
                  <>
                    {CALL_CLASS_LABELS[call.class]}
                    <Detail>{toSentenceCase(call.likelyCause)}</Detail>
                  </>
                ),
              },
              {
                header: 'Input against expected',
                numeric: true,
                cell: ({ ratio }) => ratio !== undefined && `${ratio.toFixed(1)}×`,
              },
              { header: 'Cost', usd: ({ usd }) => usd },
            ]}
          />
        )}
      </PagedQueryResult>
    </Card>
  );
}

function SpendSummary(scope: Scope) {
  const { period, principal } = scope;
  return (
    <QueryResult query={useApi('getSpend', scope)}>
      {(spend) =>
        spend.byDay.length === 0 ? (
          <Card>
            <EmptyState icon={ChartColumn} title={`No calls in ${formatPeriod(period)}`}>
              <SetupHint />
            </EmptyState>
          </Card>
        ) : (
          <>
            <SpikeNotice {...scope} />
            <Totals total={spend.total} scope={scope} />
            <CacheSavings {...scope} />
            <Budgets {...scope} spend={spend} />
            <ForecastCard {...scope} />
            <DailySpendCard {...scope} days={spend.byDay} />
            <div className="columns">
              {!principal && (
                <Ranking
                  title="By principal"
                  rows={spend.byPrincipal}
                  getRowKey={(row) => [row.principal]}
                  renderName={(row) => (
                    <Link className="subtle-link" to={buildHref('/', { period, principal: row.principal })}>
                      <Principal name={row.principal} />
                    </Link>
                  )}
                />
              )}
              <Ranking
                title="By model"
                rows={spend.byModel}
                getRowKey={(row) => [row.provider, row.model]}
                renderName={({ model, provider }) => (
                  <>
                    <Link
                      to={buildExplorerHref({
                        ...scope,
                        by: 'service',
                        where: [toCondition('model', model), toCondition('provider', provider)],
                      })}
                    >
                      {model || 'Unnamed model'}
                    </Link>{' '}
                    <span className="muted small">{provider}</span>
                  </>
                )}
              />
              <Ranking
                title="By service"
                rows={spend.byService}
                getRowKey={(row) => [row.principal, row.service]}
                renderName={(row) => (
                  <>
                    {(principal ?? row.principal) === row.principal ? (
                      <Link
                        to={buildExplorerHref({
                          period,
                          principal: row.principal,
                          by: 'model',
                          where: toCondition('service', row.service),
                        })}
                      >
                        {row.service || 'Calls'}
                      </Link>
                    ) : (
                      row.service || 'Calls'
                    )}{' '}
                    {row.principal !== principal && <span className="muted small">of {row.principal}</span>}
                  </>
                )}
              />
            </div>
            <Anomalies scope={scope} />
          </>
        )
      }
    </QueryResult>
  );
}

export function OverviewPage() {
  const principal = useScope();
  return (
    <WithPeriod>
      {(period, picker) => (
        <Page
          title="Overview"
          description={`What ${principal ?? 'all principals'} spent on model calls in ${formatPeriod(period)}.`}
          actions={
            <>
              <PrincipalPicker />
              {picker}
            </>
          }
        >
          <PendingCasesNotice />
          <SpendSummary period={period} principal={principal} />
        </Page>
      )}
    </WithPeriod>
  );
}
