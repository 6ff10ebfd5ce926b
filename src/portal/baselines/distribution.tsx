import { lazy, Suspense } from 'react';
import { Link } from 'react-router';
import { describeMeasuredCall, describeNormal } from '../../common/baseline-text.js';
import type { ItemOf } from '../api/client.js';
import type { DistributionChartProps } from '../charts/distribution-chart.js';
import { buildBaselineHref } from '../links.js';
import { useCurrentUser } from '../shell/session.js';
import { Card } from '../ui/layout.js';

const DistributionChart = lazy(() => import('../charts/distribution-chart.js'));

export const Distribution = (props: DistributionChartProps) => (
  <div className="chart">
    <Suspense>
      <DistributionChart {...props} />
    </Suspense>
  </div>
);

/** The baseline that a call was tested against, if any, with the call marked on it. */
export function CallBaselineCard({ call }: { call: ItemOf<'listCaseCalls'> | undefined }) {
  const { isOperator, party } = useCurrentUser();
  if (!call?.baseline) return null;
  const { baseline } = call;
  const canOpen = isOperator || party === call.principal;
  return (
    <Card
      title="What was normal"
      description={`${describeNormal(baseline.measure, baseline)} ${describeMeasuredCall(baseline)}`}
      actions={canOpen && <Link to={buildBaselineHref(baseline.id)}>Open the baseline</Link>}
    >
      <Distribution
        distribution={baseline}
        value={baseline.value}
        valueLabel={baseline.originSpanId ? 'Earlier call' : 'This call'}
      />
    </Card>
  );
}
