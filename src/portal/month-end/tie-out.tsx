import { useQuery } from '@tanstack/react-query';
import { FileUp } from 'lucide-react';
import { useState } from 'react';
import type { GapRule } from '../../billing/tie-out/gap-rules.js';
import { formatPlural } from '../../common/format.js';
import type { Period } from '../../common/time.js';
import { decodeUtf8 } from '../../common/utf8.js';
import { callApi, type OperationInput, type OperationOutput, useApi } from '../api/client.js';
import { formatDay, formatPeriod } from '../format.js';
import { AdviceText } from '../ui/advice-text.js';
import { Choice, DialogAction, type FieldGetter, Input, Select } from '../ui/forms.js';
import { Card, TextWithCode } from '../ui/layout.js';
import { Amount } from '../ui/money.js';
import { Principal } from '../ui/principal.js';
import { EmptyState, Notice, QueryResult } from '../ui/states.js';
import { Detail, Table } from '../ui/table.js';

type ImportInput = OperationInput<'importBills'>;

async function importBills(getField: FieldGetter, data: FormData) {
  const files = await Promise.all(
    (data.getAll('files') as File[]).map(async (file) => ({
      name: file.name,
      text: decodeUtf8(file.name, await file.arrayBuffer()),
    })),
  );
  const dateOrder = (getField('dateOrder') || undefined) as ImportInput['dateOrder'];
  const decimal = (getField('decimal') || undefined) as ImportInput['decimal'];
  return callApi('importBills', {
    files,
    dateOrder,
    decimal,
    provider: getField('provider') || undefined,
    account: getField('account') || undefined,
  });
}

const ImportBills = () => (
  <DialogAction
    label="Import a bill"
    title="Import providers’ bills"
    submitLabel="Import"
    onSubmit={importBills}
    successContent={({ bills, replaced, notes }) => (
      <>
        {bills.map(({ id, provider, kind, firstDay, lastDay, usd }) => (
          <p key={id}>
            Imported a {kind} report from {provider}, {formatDay(firstDay)} to {formatDay(lastDay)}
            {usd && (
              <>
                , for <Amount usd={usd} />
              </>
            )}
            .
          </p>
        ))}
        {replaced.length > 0 && (
          <p>It replaces what {formatPlural(replaced.length, 'earlier report')} said about those days.</p>
        )}
        {notes.map((note) => (
          <Notice key={note} tone="info">
            <TextWithCode text={note} />
          </Notice>
        ))}
      </>
    )}
  >
    <Input
      label="Cost or usage reports"
      name="files"
      type="file"
      multiple
      required
      hint="CSV or JSON, from OpenAI, Anthropic or any FOCUS export."
    />
    <details>
      <summary>If a file is ambiguous</summary>
      <div className="fields">
        <Select label="Dates" name="dateOrder">
          <option value="">As the file shows</option>
          <option value="dmy">Day first</option>
          <option value="mdy">Month first</option>
        </Select>
        <Select label="Decimal mark" name="decimal">
          <option value="">As the file shows</option>
          <option value="point">Point</option>
          <option value="comma">Comma</option>
        </Select>
        <Input label="Provider" name="provider" />
        <Input label="Account" name="account" />
      </div>
    </details>
  </DialogAction>
);

const GAP_RULE_LABELS: Record<GapRule, [label: string, hint: string]> = {
  operator: ['The operator', 'Principals bear none of it. Shares that were booked to them are reversed.'],
  spend: ['Everyone, by spend', 'In proportion to what each spent with that provider.'],
  cause: ['Whoever caused each part', 'As far as the bills and the spans show it.'],
};

function SettlementPreview({ request }: { request: OperationInput<'settleBills'> }) {
  const input = { ...request, preview: true };
  const { data, error } = useQuery({ queryKey: ['settleBills', input], queryFn: () => callApi('settleBills', input) });
  if (error)
    return (
      <Notice tone="warn" role="alert">
        <TextWithCode text={error.message} />
      </Notice>
    );
  return (
    <Table
      label="What would be booked"
      rows={data?.shares ?? []}
      getRowKey={(_, index) => index}
      columns={[
        { header: 'Would pay', cell: ({ principal }) => <Principal name={principal} /> },
        { header: 'Provider', cell: ({ provider }) => provider },
        { header: 'Amount', usd: ({ usd }) => usd },
      ]}
    />
  );
}

type ProviderGap = OperationOutput<'compareBills'>['providers'][number];

function SettleGap({ period, providers }: { period: Period; providers: ProviderGap[] }) {
  const [provider, setProvider] = useState('');
  const [chosenRule, setRule] = useState<GapRule>();
  const [complete, setComplete] = useState(false);
  const selected = providers.filter((row) => !provider || row.provider === provider);
  const partial = selected.some(({ uncoveredDays }) => uncoveredDays.length > 0);
  const currentRules = [...new Set(selected.map((row) => row.rule ?? 'operator'))];
  const rule = chosenRule ?? (currentRules.length === 1 ? currentRules[0] : undefined);
  // An omitted field keeps its stored value.
  const request = { period, provider: provider || undefined, rule: chosenRule, complete: complete || undefined };
  return (
    <DialogAction
      label="Book the gap"
      title={`Who bears the gap of ${formatPeriod(period)}?`}
      submitLabel="Book it"
      onSubmit={() => callApi('settleBills', request)}
    >
      {providers.length > 1 && (
        <Select label="For" value={provider} onChange={(event) => setProvider(event.target.value)}>
          <option value="">Every provider</option>
          {providers.map((row) => (
            <option key={row.provider} value={row.provider}>
              {row.provider}
            </option>
          ))}
        </Select>
      )}
      <fieldset className="stack tight" aria-label="Who bears it">
        {currentRules.length > 1 && (
          <Choice
            name="rule"
            label="Each provider’s own rule"
            checked={!chosenRule}
            onChange={() => setRule(undefined)}
          />
        )}
        {(Object.keys(GAP_RULE_LABELS) as GapRule[]).map((key) => (
          <Choice
            key={key}
            name="rule"
            label={GAP_RULE_LABELS[key][0]}
            hint={GAP_RULE_LABELS[key][1]}
            checked={key === rule}
            onChange={() => setRule(key)}
          />
        ))}
      </fieldset>
      {partial && (
        <Choice
          type="checkbox"
          label="The bills are complete"
          hint="They leave out days on which the ledger has calls."
          checked={complete}
          onChange={(event) => setComplete(event.target.checked)}
        />
      )}
      <SettlementPreview request={request} />
    </DialogAction>
  );
}

export function TieOut({ period }: { period: Period }) {
  const query = useApi('compareBills', { period });
  const providers = query.data?.providers ?? [];
  const settleAction = providers.length > 0 && <SettleGap period={period} providers={providers} />;
  return (
    <Card
      title="Tie-out"
      description="Each provider’s bill against the ledger."
      actions={
        <>
          <ImportBills />
          {settleAction}
        </>
      }
    >
      <QueryResult query={query}>
        {({ withoutBill, causes, settledShares }) => (
          <>
            <Table
              label="Providers"
              getRowKey={({ provider }) => provider}
              rows={[
                ...providers,
                ...withoutBill.map((row) => ({ ...row, providerUsd: undefined, gapUsd: undefined })),
              ]}
              empty={
                <EmptyState icon={FileUp} title="Nothing to tie out">
                  This month has no calls and no bills.
                </EmptyState>
              }
              columns={[
                { header: 'Provider', cell: ({ provider }) => <strong>{provider}</strong> },
                {
                  header: 'Its bill',
                  numeric: true,
                  cell: ({ providerUsd }) =>
                    providerUsd ? <Amount usd={providerUsd} /> : <span className="muted">Not imported</span>,
                },
                { header: 'The ledger', usd: ({ ledgerUsd }) => ledgerUsd, zeroAsDash: true },
                {
                  header: 'Gap',
                  usd: ({ gapUsd }) => gapUsd,
                  strong: true,
                },
              ]}
            />
            <Table
              label="What was booked"
              rows={settledShares}
              getRowKey={(_, index) => index}
              columns={[
                { header: 'Booked to', cell: ({ principal }) => <Principal name={principal} /> },
                {
                  header: 'Gap to',
                  cell: ({ provider }) => {
                    const rule = providers.find((row) => row.provider === provider)?.rule;
                    return (
                      <>
                        {provider}
                        <Detail>{rule && GAP_RULE_LABELS[rule][0]}</Detail>
                      </>
                    );
                  },
                },
                { header: 'Amount', usd: ({ usd }) => usd },
              ]}
            />
            <Table
              label="Causes of the gap"
              rows={causes}
              getRowKey={(_, index) => index}
              columns={[
                {
                  header: 'Why they differ',
                  cell: ({ problem, fix }) => (
                    <>
                      <TextWithCode text={problem} />
                      <Detail>
                        <AdviceText text={fix} />
                      </Detail>
                    </>
                  ),
                },
                { header: 'Amount', usd: ({ usd }) => usd },
              ]}
            />
          </>
        )}
      </QueryResult>
    </Card>
  );
}
