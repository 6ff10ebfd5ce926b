import { Waypoints } from 'lucide-react';
import { lazy, Suspense } from 'react';
import { sumUsd } from '../amounts.js';
import { type OperationOutput, useApi } from '../api/client.js';
import { formatPeriod } from '../format.js';
import { Legend } from '../ui/bars.js';
import { PrincipalPicker, useScope, WithPeriod } from '../ui/filters.js';
import { Card, Page } from '../ui/layout.js';
import { Principal } from '../ui/principal.js';
import { EmptyState, QueryResult } from '../ui/states.js';
import { Table } from '../ui/table.js';

const FlowsChart = lazy(() => import('../charts/flows-chart.js'));

type Flow = OperationOutput<'getFlows'>['flows'][number];

const MAX_CHART_PAIRS = 15;

const toFlowLinks = ({ supplier, emitter, inheritedUsd, sharedUsd, claimedUsd, recoveredUsd }: Flow) =>
  [
    { supplier, emitter, excess: true, amount: sumUsd([claimedUsd, recoveredUsd]) },
    { supplier, emitter, excess: false, amount: sumUsd([inheritedUsd, sharedUsd]) },
  ].filter(({ amount }) => amount > 0n);

function Flows({ period }: { period: string }) {
  return (
    <QueryResult query={useApi('getFlows', { period, principal: useScope() })}>
      {({ flows }) =>
        flows.length === 0 ? (
          <Card>
            <EmptyState icon={Waypoints} title={`No cost crossed between principals in ${formatPeriod(period)}`}>
              It shows here once recorded messages, a manifest or a declared count reveal one team’s text in another’s
              prompts.
            </EmptyState>
          </Card>
        ) : (
          <>
            <Card
              title={
                flows.length > MAX_CHART_PAIRS ? `The ${MAX_CHART_PAIRS} largest pairs` : 'From supplier to emitter'
              }
              description="The wider a band, the more it cost."
              actions={
                <Legend
                  items={[
                    { fill: 'own', label: 'Expected context' },
                    { fill: 'excess', label: 'Claimed or recovered' },
                  ]}
                />
              }
            >
              <div>
                <div className="row space-between muted small">
                  <span>Supplied the text</span>
                  <span>Made the call</span>
                </div>
                <div
                  className="flows"
                  role="img"
                  aria-label="Bands from suppliers to emitters. The table below has their figures."
                >
                  <Suspense>
                    <FlowsChart flowLinks={flows.slice(0, MAX_CHART_PAIRS).flatMap(toFlowLinks)} />
                  </Suspense>
                </div>
              </div>
            </Card>
            <Card
              title="Every pair"
              description="The emitter pays for inherited context. The supplier pays its standing share, and what is recovered from it in a case."
            >
              <Table
                label="Pairs"
                rows={flows}
                getRowKey={(_, index) => index}
                columns={[
                  { header: 'Supplier', cell: ({ supplier }) => <Principal name={supplier} /> },
                  { header: 'Emitter', cell: ({ emitter }) => <Principal name={emitter} /> },
                  { header: 'Inherited', usd: (flow) => flow.inheritedUsd, zeroAsDash: true },
                  { header: 'Standing share', usd: (flow) => flow.sharedUsd, zeroAsDash: true },
                  { header: 'Claimed, undecided', usd: (flow) => flow.claimedUsd, zeroAsDash: true },
                  { header: 'Recovered', usd: (flow) => flow.recoveredUsd, zeroAsDash: true },
                ]}
              />
            </Card>
          </>
        )
      }
    </QueryResult>
  );
}

export const FlowsPage = () => (
  <WithPeriod>
    {(period, picker) => (
      <Page
        title="Who causes what"
        description="What one principal’s text cost in another’s model calls."
        actions={
          <>
            <PrincipalPicker />
            {picker}
          </>
        }
      >
        <Flows period={period} />
      </Page>
    )}
  </WithPeriod>
);
