import { formatPlural } from '../../common/format.js';
import { formatExactUsd } from '../../common/money.js';
import type { Unit } from '../../pricing/types.js';
import { callApi, type ItemOf, useAllPages, useApi } from '../api/client.js';
import { formatDate } from '../format.js';
import { getUnitLabel } from '../labels.js';
import { AdviceText } from '../ui/advice-text.js';
import { DialogAction } from '../ui/forms.js';
import { Card, Page } from '../ui/layout.js';
import { Notice, QueryResult } from '../ui/states.js';
import { type Column, Detail, Table } from '../ui/table.js';
import { AddPrice } from './add-price.js';
import { previewPriceChange } from './price-preview.js';
import { describeRule, formatDateRange, formatRateScope, formatUnitPrice } from './rule-text.js';
import { UnpricedModels } from './unpriced-models.js';

type Rate = ItemOf<'listRates'>;

function PriceRules() {
  return (
    <Card title="Your prices" description="Rates, discounts and aliases. They come before the catalogue.">
      <QueryResult query={useApi('listPrices', {})}>
        {({ rules, warnings, catalogues }) => (
          <>
            {warnings.map((warning) => (
              <Notice key={warning} tone="warn">
                <AdviceText text={warning} />
              </Notice>
            ))}
            <Table
              label="Your prices"
              rows={rules}
              // An edit gives the rule a new id, which as a key would unmount the dialog that confirms the edit.
              getRowKey={(_, index) => index}
              empty={<p className="muted">None, so every call is at its list price.</p>}
              columns={[
                {
                  header: 'Rule',
                  cell: ({ rule }) => (
                    <>
                      <strong>{describeRule(rule)[0]}</strong>
                      <Detail>{describeRule(rule)[1]}</Detail>
                    </>
                  ),
                },
                {
                  header: 'In force',
                  cell: ({ rule, overriddenFrom }) => (
                    <>
                      {formatDateRange(rule)}
                      {overriddenFrom && (
                        <Detail>A later rule applies instead from {formatDate(overriddenFrom)}</Detail>
                      )}
                    </>
                  ),
                },
                {
                  header: 'Added',
                  cell: ({ createdAt, createdBy }) => (
                    <>
                      {formatDate(createdAt)}
                      <Detail>{createdBy}</Detail>
                    </>
                  ),
                },
                {
                  header: 'Actions',
                  hideHeader: true,
                  cell: ({ id, rule }) => (
                    <div className="row">
                      <AddPrice label="Edit" buttonClass="small" initial={rule} editedId={id} />
                      <DialogAction
                        onPreview={() => previewPriceChange({ remove: [id] })}
                        label="Remove"
                        buttonClass="small"
                        title={`Remove “${describeRule(rule)[0]}”`}
                        submitLabel="Remove"
                        onSubmit={() => callApi('removePrice', { priceId: id })}
                      >
                        <p className="muted">
                          The calls that it priced are priced again. In a closed month, the difference is a correction.
                        </p>
                      </DialogAction>
                    </div>
                  ),
                },
              ]}
            />
            <p className="muted small">
              List prices come from catalogue <code>{catalogues.at(-1)?.version}</code>.
            </p>
          </>
        )}
      </QueryResult>
    </Card>
  );
}

const MAIN_UNITS: Unit[] = ['input', 'cacheRead', 'output'];

const createPriceColumn = (unit: Unit): Column<Rate> => ({
  header: getUnitLabel(unit),
  numeric: true,
  cell({ prices }) {
    const { priceUsd, listPriceUsd = priceUsd } = prices.find((price) => price.unit === unit) ?? {};
    return (
      priceUsd && (
        <>
          {formatExactUsd(priceUsd)}
          {listPriceUsd && listPriceUsd !== priceUsd && <Detail>list {formatExactUsd(listPriceUsd)}</Detail>}
        </>
      )
    );
  },
});

function OtherPrices({ prices }: Pick<Rate, 'prices'>) {
  if (prices.length === 0) return null;
  return (
    <details>
      <summary className="small">{formatPlural(prices.length, 'other price')}</summary>
      {prices.map(({ unit, priceUsd }) => (
        <Detail key={unit}>{formatUnitPrice(unit, priceUsd)}</Detail>
      ))}
    </details>
  );
}

export function RatesPage() {
  return (
    <Page
      title="Rates"
      description="A call is priced at the rate in force when it started."
      actions={<AddPrice label="Add a price" buttonClass="primary" />}
    >
      <UnpricedModels />
      <PriceRules />
      <Card title="Rates in use" description="Every rate that has priced a call, in dollars for a million tokens.">
        <QueryResult query={useAllPages('listRates', {})}>
          {(rates) => (
            <Table
              label="Rates in use"
              rows={rates}
              getRowKey={({ id }) => id}
              empty={<p className="muted">No call has been priced yet.</p>}
              columns={[
                {
                  header: 'Model',
                  cell: (rate) => (
                    <>
                      <strong>{rate.model}</strong>
                      <Detail>{formatRateScope(rate)}</Detail>
                    </>
                  ),
                },
                {
                  header: 'Source',
                  cell: ({ source, prices }) => (
                    <>
                      {source}
                      <OtherPrices prices={prices.filter(({ unit }) => !MAIN_UNITS.includes(unit))} />
                    </>
                  ),
                },
                ...MAIN_UNITS.map(createPriceColumn),
              ]}
            />
          )}
        </QueryResult>
      </Card>
    </Page>
  );
}
