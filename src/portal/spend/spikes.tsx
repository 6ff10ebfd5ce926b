import { Link } from 'react-router';
import { formatUsd } from '../../common/money.js';
import type { Period } from '../../common/time.js';
import { useApi } from '../api/client.js';
import { buildExplorerHref, toCondition, toDayParams } from '../explorer/selection.js';
import { formatCount, formatDay } from '../format.js';
import { Notice } from '../ui/states.js';
import { useExpandableRows } from './ranking.js';

const INITIAL_SPIKE_COUNT = 3;

export function SpikeNotice(scope: { period: Period; principal: string | undefined }) {
  const spikes = useApi('listSpendSpikes', scope).data?.items ?? [];
  const [visibleSpikes, toggle] = useExpandableRows(spikes, INITIAL_SPIKE_COUNT);
  if (spikes.length === 0) return null;
  return (
    <Notice tone="warn">
      <ul className="spike-list" aria-label="Spend spikes">
        {visibleSpikes.map(({ day, principal, service, usd, expectedUsd, ratio }) => {
          const where = service === null ? [] : [toCondition('service', service)];
          return (
            <li key={JSON.stringify([day, principal, service])}>
              <strong>
                <bdi>{service ?? principal}</bdi> spent {formatUsd(usd)} on {formatDay(day)}
              </strong>
              , {formatCount(ratio)} times its usual {formatUsd(expectedUsd)}.{' '}
              <Link to={buildExplorerHref({ ...toDayParams(day), principal, where, view: 'changes' })}>See why</Link>
            </li>
          );
        })}
      </ul>
      {toggle}
    </Notice>
  );
}
