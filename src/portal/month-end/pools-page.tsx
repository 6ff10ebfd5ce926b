import { Layers } from 'lucide-react';
import { formatUsd } from '../../common/money.js';
import { describePoolCost, describePoolMatch } from '../../common/pool-description.js';
import type { Period } from '../../common/time.js';
import { requireAmount } from '../amounts.js';
import { callApi, type ItemOf, useApi } from '../api/client.js';
import { formatCount, formatPeriod } from '../format.js';
import { WithPeriod } from '../ui/filters.js';
import { DialogAction, type FieldGetter, Input, Select } from '../ui/forms.js';
import { Card, DescriptionItem, Page } from '../ui/layout.js';
import { Amount } from '../ui/money.js';
import { Principal } from '../ui/principal.js';
import { EmptyState, QueryResult } from '../ui/states.js';
import { Table } from '../ui/table.js';

type PoolItem = ItemOf<'listPools'>;
type Pool = PoolItem['pool'];

function savePool(getField: FieldGetter) {
  const getText = (name: string) => getField(name) || undefined;
  const getUsd = (name: string) => (getField(name) ? requireAmount(getField(name)) : undefined);
  return callApi('putPool', {
    name: getField('name'),
    host: getText('host'),
    provider: getText('provider'),
    model: getText('model'),
    service: getText('service'),
    from: getField('from'),
    until: getText('until'),
    monthlyUsd: getUsd('monthlyUsd'),
    prepaidUsd: getUsd('prepaidUsd'),
    billMatch: getText('billMatch'),
    capacityTokens: getField('capacityTokens') ? Number(getField('capacityTokens')) : undefined,
    divideBy: getField('divideBy') as Pool['divideBy'],
    unusedPaidBy: getField('unusedPaidBy') as Pool['unusedPaidBy'],
  });
}

const EditPoolAction = ({ pool, period }: { pool?: Pool; period: Period }) => (
  <DialogAction
    label={pool ? 'Edit' : 'Add a pool'}
    buttonClass={pool ? 'small' : 'primary'}
    title={pool ? `Edit ${pool.name}` : 'Add a pool'}
    submitLabel="Save"
    successContent="Saved. Its calls join it at the next reconcile run."
    onSubmit={savePool}
  >
    <Input label="Name" name="name" required defaultValue={pool?.name} readOnly={pool !== undefined} />
    <p className="muted small">A call must match every field of these four that you fill in.</p>
    <div className="fields">
      <Input label="Host" name="host" defaultValue={pool?.host} />
      <Input label="Provider" name="provider" defaultValue={pool?.provider} />
      <Input label="Model or deployment" name="model" defaultValue={pool?.model} />
      <Input label="Service" name="service" defaultValue={pool?.service} />
    </div>
    <p className="muted small">The cost applies to every month of its dates. A closed month gets a correction.</p>
    <div className="fields">
      <Input label="From" name="from" type="date" required defaultValue={pool?.from ?? `${period}-01`} />
      <Input label="Until (excluded)" name="until" type="date" defaultValue={pool?.until} />
      <Input label="Dollars a month" name="monthlyUsd" inputMode="decimal" defaultValue={pool?.monthlyUsd} />
      <Input label="Or dollars prepaid" name="prepaidUsd" inputMode="decimal" defaultValue={pool?.prepaidUsd} />
      <Input label="Text in its bill lines" name="billMatch" defaultValue={pool?.billMatch} />
      <Input
        label="Capacity, tokens a month"
        name="capacityTokens"
        type="number"
        min={1}
        defaultValue={pool?.capacityTokens}
      />
      <Select label="Divided by" name="divideBy" defaultValue={pool?.divideBy}>
        <option value="list-value">List value</option>
        <option value="tokens">Tokens</option>
      </Select>
      <Select label="Unused capacity is paid by" name="unusedPaidBy" defaultValue={pool?.unusedPaidBy}>
        <option value="users">Its users</option>
        <option value="operator">The operator</option>
      </Select>
    </div>
  </DialogAction>
);

function PoolCard({ item: { pool, month }, period }: { item: PoolItem; period: Period }) {
  const actions = (
    <>
      <EditPoolAction pool={pool} period={period} />
      <DialogAction
        label="Remove"
        buttonClass="small"
        title={`Remove ${pool.name}`}
        submitLabel="Remove from every month"
        onSubmit={() => callApi('removePool', { name: pool.name })}
      >
        <p className="muted">
          This reverses {describePoolCost(pool)}, and charges its calls per token again. To keep its past months, edit
          its end date instead.
        </p>
      </DialogAction>
    </>
  );
  return (
    <Card
      title={pool.name}
      description={`Calls with ${describePoolMatch(pool)}. It costs ${describePoolCost(pool)}.`}
      actions={actions}
    >
      {month ? (
        <>
          <dl className="description-list">
            <DescriptionItem label={formatPeriod(period)}>
              <Amount usd={month.usd} />
            </DescriptionItem>
            <DescriptionItem label="Tokens">{formatCount(month.tokens)}</DescriptionItem>
            {month.listValueUsd && (
              <DescriptionItem label="At list prices">{formatUsd(month.listValueUsd)}</DescriptionItem>
            )}
            {month.utilisationPercent !== null && (
              <DescriptionItem label="Utilisation">{month.utilisationPercent}%</DescriptionItem>
            )}
            {month.billedBy && <DescriptionItem label="On the bill of">{month.billedBy}</DescriptionItem>}
          </dl>
          <Table
            label={`Shares of ${pool.name}`}
            rows={month.shares}
            getRowKey={({ principal }) => principal}
            columns={[
              { header: 'Principal', cell: ({ principal }) => <Principal name={principal} /> },
              { header: 'Share', usd: ({ usd }) => usd },
            ]}
          />
        </>
      ) : (
        <p className="muted">{formatPeriod(period)} is outside its dates, or has no bill line that matches it.</p>
      )}
    </Card>
  );
}

const PoolList = ({ period }: { period: Period }) => (
  <QueryResult query={useApi('listPools', { period })}>
    {({ items }) =>
      items.length > 0 ? (
        items.map((item) => <PoolCard key={item.pool.name} item={item} period={period} />)
      ) : (
        <Card>
          <EmptyState icon={Layers} title="No pools yet">
            Add one for provisioned throughput, a reservation, your own GPUs or seats.
          </EmptyState>
        </Card>
      )
    }
  </QueryResult>
);

export const PoolsPage = () => (
  <WithPeriod>
    {(period, picker) => (
      <Page
        title="Pools"
        description="Fixed costs, divided among those who use them in place of per-token charges."
        actions={
          <>
            {picker}
            <EditPoolAction period={period} />
          </>
        }
      >
        <PoolList period={period} />
      </Page>
    )}
  </WithPeriod>
);
