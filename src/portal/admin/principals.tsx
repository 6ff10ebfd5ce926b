import { Users } from 'lucide-react';
import { Link } from 'react-router';
import { formatUsd } from '../../common/money.js';
import { requireAmount } from '../amounts.js';
import { callApi, type ItemOf, useAllPages, useApi } from '../api/client.js';
import { formatRelative, toSentenceCase } from '../format.js';
import { buildHref } from '../links.js';
import { Choice, DialogAction, type FieldGetter, Input } from '../ui/forms.js';
import { Card, Page } from '../ui/layout.js';
import { Principal } from '../ui/principal.js';
import { EmptyState, QueryResult } from '../ui/states.js';
import { Detail, Table } from '../ui/table.js';
import { RenameOrMergeAction } from './reorganise.js';

type PrincipalRow = ItemOf<'listPrincipals'>;

const DEFAULT_THRESHOLDS = '50, 80, 100';

function parseThresholds(text: string): number[] {
  const items = text.split(/[\s,%]+/).filter(Boolean);
  if (items.every((item) => /^\d+$/.test(item))) return items.map(Number);
  throw new Error(`"${text}" is not a list of whole percentages, such as ${DEFAULT_THRESHOLDS}.`);
}

function EditPrincipalAction({
  row: { name: principal, costCentre, paysProvider, archivedAt },
  budget,
}: {
  row: PrincipalRow;
  budget: ItemOf<'listBudgets'> | undefined;
}) {
  async function savePrincipal(getField: FieldGetter) {
    const usd = getField('budget') ? requireAmount(getField('budget')) : undefined;
    const alerts = {
      thresholds: parseThresholds(getField('thresholds')),
      alertOnForecast: getField('forecast') !== '',
    };
    if (usd) await callApi('setBudget', { principal, usd, ...alerts });
    else if (budget) await callApi('removeBudget', { principal });
    if (getField('costCentre') !== (costCentre ?? ''))
      await callApi('updatePrincipal', { principal, costCentre: getField('costCentre') || null });
    const terms = { paysProvider: getField('paysProvider') !== '', archived: getField('archived') !== '' };
    if (terms.paysProvider !== paysProvider)
      await callApi('updatePrincipal', { principal, paysProvider: terms.paysProvider });
    if (terms.archived !== (archivedAt !== undefined))
      await callApi('updatePrincipal', { principal, archived: terms.archived });
  }
  return (
    <DialogAction
      label={
        <>
          Edit<span className="visually-hidden"> {principal}</span>
        </>
      }
      buttonClass="small"
      title={`Edit ${principal}`}
      submitLabel="Save"
      onSubmit={savePrincipal}
    >
      <Input
        label="Cost centre"
        name="costCentre"
        defaultValue={costCentre}
        hint="It appears on statements and in exports."
      />
      <Input
        label="Monthly budget, in dollars"
        name="budget"
        inputMode="decimal"
        defaultValue={budget?.budgetUsd}
        hint="Leave it empty for none. A budget warns, and stops nothing."
      />
      <Input
        label="Warn at these percentages"
        name="thresholds"
        defaultValue={budget?.thresholds.join(', ') ?? DEFAULT_THRESHOLDS}
      />
      <Choice
        type="checkbox"
        name="forecast"
        label="Also warn when the forecast exceeds it"
        defaultChecked={budget?.alertOnForecast}
      />
      <Choice
        type="checkbox"
        name="paysProvider"
        label="Pays its own provider"
        defaultChecked={paysProvider}
        hint="It is not billed for its calls in any month that is not closed."
      />
      <Choice
        type="checkbox"
        name="archived"
        label="Archived"
        defaultChecked={archivedAt !== undefined}
        hint="It gets a statement only if it has a charge or a case."
      />
    </DialogAction>
  );
}

function formatStandingAnswers({ acceptsQuarantine, acceptsClaimsUpToUsd: limit }: PrincipalRow): string {
  return toSentenceCase(
    [acceptsQuarantine && 'quarantines', limit && `claims up to ${formatUsd(limit)}`].filter(Boolean).join(', ') ||
      'none',
  );
}

export function PrincipalsPage() {
  const budgets = useApi('listBudgets', {}).data?.items;
  const budgetByPrincipal = new Map(
    budgets?.filter(({ where }) => where.length === 0).map((budget) => [budget.principal, budget]),
  );
  const addAction = (
    <DialogAction
      label="Add a principal"
      buttonClass="primary"
      title="Add a principal"
      submitLabel="Add"
      onSubmit={(getField) => callApi('createPrincipal', { principal: getField('name') })}
    >
      <Input
        label="Name"
        name="name"
        required
        hint={
          <>
            In files and from collectors, it is the <code>service.namespace</code> of its spans.
          </>
        }
      />
    </DialogAction>
  );
  return (
    <Page title="Principals" description="The teams or companies that are billed." actions={addAction}>
      <Card>
        <QueryResult query={useAllPages('listPrincipals', { all: true })}>
          {(rows) => (
            <Table
              label="Principals"
              rows={rows}
              getRowKey={({ name }) => name}
              empty={
                <EmptyState icon={Users} title="No principals yet">
                  One appears with its first span or key, or you can add it now.
                </EmptyState>
              }
              columns={[
                {
                  header: 'Principal',
                  cell: ({ name, mergedInto, archivedAt, paysProvider }) => (
                    <>
                      <Link to={buildHref('/', { principal: name })}>
                        <Principal name={name} />
                      </Link>
                      <Detail>
                        {mergedInto
                          ? `Merged into ${mergedInto}`
                          : archivedAt
                            ? 'Archived'
                            : paysProvider && 'Pays its own provider'}
                      </Detail>
                    </>
                  ),
                },
                { header: 'Cost centre', cell: ({ costCentre }) => costCentre ?? <span className="muted">–</span> },
                {
                  header: 'Standing answers',
                  cell: (row) => (
                    <Link to={buildHref('/standing-answers', { principal: row.name })}>
                      {formatStandingAnswers(row)}
                    </Link>
                  ),
                },
                { header: 'Last seen', cell: ({ lastSeenAt }) => (lastSeenAt ? formatRelative(lastSeenAt) : 'Never') },
                {
                  header: 'Monthly budget',
                  usd: ({ name }) => budgetByPrincipal.get(name)?.budgetUsd ?? '0',
                  zeroAsDash: true,
                },
                {
                  header: 'Actions',
                  hideHeader: true,
                  cell: (row) =>
                    budgets &&
                    !row.mergedInto && (
                      <div className="row">
                        <EditPrincipalAction row={row} budget={budgetByPrincipal.get(row.name)} />
                        <RenameOrMergeAction principal={row.name} />
                      </div>
                    ),
                },
              ]}
            />
          )}
        </QueryResult>
      </Card>
    </Page>
  );
}
