import { Link } from 'react-router';
import { formatUsd } from '../../common/money.js';
import type { Period } from '../../common/time.js';
import { sumUsd } from '../amounts.js';
import { useApi } from '../api/client.js';
import { buildHref, buildStatementHref } from '../links.js';

/** Statements also have pool shares, gap shares and corrections, so their total differs from the billed calls. */
export function StatementTotal({ period, principal }: { period: Period; principal: string | undefined }) {
  const statements = useApi('listStatements', { period, principal }).data?.items;
  if (!statements) return 'For calls';
  const total = formatUsd(sumUsd(statements.map(({ totalUsd }) => totalUsd)));
  return (
    <>
      For calls.{' '}
      <Link to={principal ? buildStatementHref(period, principal) : buildHref('/statements', { period })}>
        On the {principal ? 'statement' : 'statements'}: {total}
      </Link>
    </>
  );
}
