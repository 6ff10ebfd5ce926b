import { formatPlural } from '../../common/format.js';
import { formatUsd } from '../../common/money.js';
import type { Period } from '../../common/time.js';
import { useApi } from '../api/client.js';
import { Notice } from '../ui/states.js';

/** Renders nothing unless a response cache answered a request in the period. */
export function CacheSavings({ period, principal }: { period: Period; principal: string | undefined }) {
  const cache = useApi('getReport', { period, principal }).data?.responseCache;
  if (!cache?.hits) return null;
  return (
    <Notice tone="info">
      Response caches answered {formatPlural(cache.hits, 'request')} and saved{' '}
      <strong>{formatUsd(cache.savedUsd)}</strong>. These requests are not billed.
    </Notice>
  );
}
