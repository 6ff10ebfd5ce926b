import { Link } from 'react-router';
import { formatUsd, parseUsd } from '../../common/money.js';
import { ANY_PRINCIPAL, formatBudgetScope } from '../../common/spend-labels.js';
import type { Period } from '../../common/time.js';
import { type ItemOf, useApi } from '../api/client.js';
import { buildExplorerHref } from '../explorer/selection.js';
import { formatCount } from '../format.js';
import { Bar } from '../ui/bars.js';
import { Badge, Card } from '../ui/layout.js';
import { Principal } from '../ui/principal.js';
import { ErrorState } from '../ui/states.js';
import { AccountsBar, type Amounts, type Spend } from './accounts.js';
import { useExpandableRows } from './ranking.js';

const INITIAL_BUDGET_COUNT = 6;

function Budget({ budget, amounts }: { budget: ItemOf<'listBudgets'>; amounts: Amounts | undefined }) {
  const { principal, where, period, budgetUsd, spentUsd, percent, forecastUsd, lowUsd, highUsd } = budget;
  const isFiltered = where.length > 0 || principal === ANY_PRINCIPAL;
  const remaining = parseUsd(budgetUsd) - parseUsd(spentUsd);
  return (
    <li>
      <div className="row space-between">
        {isFiltered ? (
          <Link
            to={buildExplorerHref({ period, where, principal: principal === ANY_PRINCIPAL ? undefined : principal })}
          >
            {formatBudgetScope(budget)}
          </Link>
        ) : (
          <Principal name={principal} />
        )}
        {remaining < 0n ? (
          <Badge tone="bad">{formatUsd(-remaining)} over</Badge>
        ) : (
          <span className="tabular-nums">{formatUsd(remaining)} left</span>
        )}
      </div>
      {isFiltered ? (
        <Bar segments={[{ fill: 'own', label: 'Spent', size: percent }]} scale={100} label={`${percent}% spent`} />
      ) : (
        amounts && <AccountsBar amounts={amounts} scale={parseUsd(budgetUsd)} />
      )}
      <p className="muted small">
        {formatUsd(spentUsd)} of {formatUsd(budgetUsd)} ({formatCount(percent)}%)
        {forecastUsd &&
          lowUsd &&
          highUsd &&
          lowUsd !== highUsd &&
          `. Forecast ${formatUsd(forecastUsd)} (${formatUsd(lowUsd)} to ${formatUsd(highUsd)})`}
      </p>
    </li>
  );
}

export function Budgets({ period, principal, spend }: { period: Period; principal: string | undefined; spend: Spend }) {
  const { data, error, refetch } = useApi('listBudgets', { period, principal });
  const [budgets, toggle] = useExpandableRows(
    data?.items.toSorted((a, b) => b.percent - a.percent) ?? [],
    INITIAL_BUDGET_COUNT,
  );
  if (error && !data)
    return (
      <Card title="Budget">
        <ErrorState error={error} retry={refetch} />
      </Card>
    );
  if (budgets.length === 0) return null;
  const spendByPrincipal = new Map(spend.byPrincipal.map((row) => [row.principal, row]));
  return (
    <Card
      title={principal ? 'Budget' : 'Budgets'}
      description="Held and quarantined money counts, because it may yet be billed."
    >
      <ul className="ranking budgets">
        {budgets.map((budget) => (
          <Budget key={formatBudgetScope(budget)} budget={budget} amounts={spendByPrincipal.get(budget.principal)} />
        ))}
      </ul>
      {toggle}
    </Card>
  );
}
