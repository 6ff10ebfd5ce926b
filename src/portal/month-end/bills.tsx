import { formatUsd } from '../../common/money.js';
import type { Period } from '../../common/time.js';
import { callApi, type ItemOf, useApi } from '../api/client.js';
import { formatDay } from '../format.js';
import { DialogAction } from '../ui/forms.js';
import { Card } from '../ui/layout.js';
import { Notice } from '../ui/states.js';
import { Detail, Table } from '../ui/table.js';

const RemoveBillAction = ({ bill: { id, provider, kind, usd } }: { bill: ItemOf<'listBills'> }) => (
  <DialogAction
    label={
      <>
        Remove<span className="visually-hidden"> bill {id}</span>
      </>
    }
    buttonClass="small"
    title={`Remove bill ${id}`}
    submitLabel="Remove"
    onSubmit={() => callApi('removeBill', { billId: id })}
  >
    <p className="muted">
      This removes the {kind} report from {provider}
      {usd && `, for ${formatUsd(usd)}`}. The next settlement or close reverses what was booked against it.
    </p>
  </DialogAction>
);

export function ImportedBills({ period }: { period: Period }) {
  const bills = useApi('listBills', { period }).data?.items ?? [];
  if (bills.length === 0) return null;
  return (
    <Card title="Imported bills">
      {[...new Set(bills.flatMap((bill) => bill.warnings))].map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
      <Table
        label="Imported bills"
        rows={bills}
        getRowKey={({ id }) => id}
        columns={[
          {
            header: 'Provider',
            cell: ({ provider, account }) => (
              <>
                {provider}
                <Detail>{account}</Detail>
              </>
            ),
          },
          {
            header: 'Report',
            cell: ({ kind, files }) => (
              <>
                {kind}
                <Detail>{files.join(', ')}</Detail>
              </>
            ),
          },
          { header: 'Days', cell: ({ firstDay, lastDay }) => `${formatDay(firstDay)} to ${formatDay(lastDay)}` },
          { header: 'Amount', usd: ({ usd }) => usd },
          { header: 'Actions', hideHeader: true, cell: (bill) => <RemoveBillAction bill={bill} /> },
        ]}
      />
    </Card>
  );
}
