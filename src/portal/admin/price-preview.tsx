import type { ReactNode } from 'react';
import { formatPlural } from '../../common/format.js';
import { formatExactUsd } from '../../common/money.js';
import type { PriceRule } from '../../pricing/price-rules.js';
import { callApi, type OperationInput } from '../api/client.js';
import { AdviceText } from '../ui/advice-text.js';
import { Principal } from '../ui/principal.js';
import { Notice } from '../ui/states.js';
import { Table } from '../ui/table.js';
import { describeRule, formatDateRange } from './rule-text.js';

const formatRule = (rule: PriceRule): string =>
  `“${[...describeRule(rule), formatDateRange(rule)].filter(Boolean).join(' · ')}”`;

export async function previewPriceChange(change: OperationInput<'previewPrices'>): Promise<ReactNode> {
  const preview = await callApi('previewPrices', change);
  const effects = [
    preview.repricedCalls > 0 && `reprices ${formatPlural(preview.repricedCalls, 'call')}`,
    preview.newlyPricedCalls > 0 && `prices ${formatPlural(preview.newlyPricedCalls, 'unpriced call')}`,
    preview.newlyUnpricedCalls > 0 && `leaves ${formatPlural(preview.newlyUnpricedCalls, 'call')} unpriced`,
  ].filter(Boolean);
  const warnings = [
    ...preview.replaces.map((rule) => `It updates ${formatRule(rule)}.`),
    ...preview.overriddenBy.map(
      (rule) => `${formatRule(rule)} starts later, so it still applies. To correct that rule, edit it.`,
    ),
    ...(preview.partial ? ['These figures cover only the 20,000 most recent traces. Older calls change too.'] : []),
  ];
  return (
    <>
      <strong>
        {effects.length > 0 ? `This ${effects.join(', and ')}.` : 'This changes the price of no stored call.'}
      </strong>
      <Table
        label="Changes to charges"
        rows={preview.changes}
        initialRowCount={8}
        getRowKey={({ principal }) => principal}
        columns={[
          { header: 'Whose charges', cell: ({ principal }) => <Principal name={principal} /> },
          {
            header: 'Change',
            numeric: true,
            cell: ({ usd }) => (usd.startsWith('-') ? '' : '+') + formatExactUsd(usd),
          },
        ]}
      />
      {[...warnings, ...preview.warnings].map((warning) => (
        <Notice key={warning} tone="warn">
          <AdviceText text={warning} />
        </Notice>
      ))}
    </>
  );
}
