import { useState } from 'react';
import { useApi } from '../api/client.js';
import { formatCount } from '../format.js';
import { useCurrentUser } from '../shell/session.js';
import { Card } from '../ui/layout.js';
import { Detail, Table } from '../ui/table.js';
import { AddPrice } from './add-price.js';

/** Offers one rate for each tier that lacks one, and none where a rate would price nothing. */
function MissingRates({ provider, model }: { provider: string; model: string }) {
  const { data } = useApi('listMissingRates', { provider, model }, { enabled: model !== '' });
  // Saving a rate refetches the list without its item, which would unmount the dialog that confirms the save.
  const [items, setItems] = useState(data?.items);
  if (!items && data) setItems(data.items);
  if (model === '' || items?.length === 0) {
    return <Detail>No rate is missing: their spans lack usage or a model, or await the next reconcile run.</Detail>;
  }
  return items?.map(({ tier, units }) => (
    <AddPrice
      key={tier}
      label={tier === 'standard' ? 'Set a rate' : `Set a ${tier} rate`}
      buttonClass="small"
      initial={{ kind: 'rate', provider, model, tier, prices: Object.fromEntries(units.map((unit) => [unit, ''])) }}
    />
  ));
}

/** Renders nothing if every call has a price. */
export function UnpricedModels(scope: { period?: string; principal?: string | undefined }) {
  const { isOperator } = useCurrentUser();
  const models = useApi('getSpend', scope).data?.byModel.filter(({ unpricedCalls }) => unpricedCalls > 0);
  if (!models?.length) return null;
  return (
    <Card
      title="Unpriced calls"
      description="They are counted, never priced at zero, and billed as soon as they have usage and a rate."
    >
      <Table
        label="Unpriced calls"
        rows={models}
        getRowKey={({ provider, model }) => JSON.stringify([provider, model])}
        columns={[
          {
            header: 'Model',
            cell: ({ provider, model }) => (
              <>
                <strong>{model || 'Unnamed model'}</strong>
                <Detail>{provider}</Detail>
              </>
            ),
          },
          { header: 'Calls', numeric: true, cell: ({ unpricedCalls }) => formatCount(unpricedCalls) },
          isOperator && {
            header: 'Actions',
            hideHeader: true,
            cell: ({ provider, model }) => <MissingRates provider={provider} model={model} />,
          },
        ]}
      />
    </Card>
  );
}
