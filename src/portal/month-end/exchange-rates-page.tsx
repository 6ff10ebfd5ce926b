import { Euro } from 'lucide-react';
import { callApi, useApi } from '../api/client.js';
import { formatPeriod } from '../format.js';
import { DialogAction, Input } from '../ui/forms.js';
import { Card, Page } from '../ui/layout.js';
import { EmptyState, QueryResult } from '../ui/states.js';
import { Table } from '../ui/table.js';

const SetRateAction = () => (
  <DialogAction
    label="Set a rate"
    buttonClass="primary"
    title="Set an exchange rate"
    submitLabel="Save"
    onSubmit={(getField) =>
      callApi('setExchangeRate', {
        period: getField('period'),
        currency: getField('currency'),
        usdPerUnit: getField('usdPerUnit'),
      })
    }
  >
    <Input label="Month" name="period" type="month" placeholder="2026-11" required />
    <Input label="Currency" name="currency" placeholder="EUR" maxLength={3} required />
    <Input
      label="Dollars for one unit"
      name="usdPerUnit"
      inputMode="decimal"
      placeholder="1.08"
      required
      hint="The month’s bills in that currency are converted again. Issued statements keep their rate."
    />
  </DialogAction>
);

export const ExchangeRatesPage = () => (
  <Page
    title="Exchange rates"
    description="One rate a month converts bills to dollars, and statements to a reporting currency."
    actions={<SetRateAction />}
  >
    <Card>
      <QueryResult query={useApi('listExchangeRates', {})}>
        {({ items }) => (
          <Table
            label="Exchange rates"
            rows={items}
            getRowKey={({ period, currency }) => period + currency}
            empty={
              <EmptyState icon={Euro} title="No exchange rates yet">
                A bill in another currency needs one for its month.
              </EmptyState>
            }
            columns={[
              { header: 'Month', cell: ({ period }) => formatPeriod(period) },
              { header: 'Currency', cell: ({ currency }) => currency },
              { header: 'Dollars for one unit', numeric: true, cell: ({ usdPerUnit }) => usdPerUnit },
              { header: 'Frozen at issue', numeric: true, cell: ({ issuedUsdPerUnit }) => issuedUsdPerUnit ?? '–' },
              { header: 'Set by', cell: ({ setBy }) => setBy },
            ]}
          />
        )}
      </QueryResult>
    </Card>
  </Page>
);
