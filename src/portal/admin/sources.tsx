import { DatabaseZap } from 'lucide-react';
import { formatIsoRange, formatSeconds } from '../../common/time-format.js';
import { callApi, type ItemOf, type OperationInput, useApi } from '../api/client.js';
import { formatCount, formatPeriod, formatRelative } from '../format.js';
import { DialogAction, type FieldGetter, Input, Select, TextArea } from '../ui/forms.js';
import { Badge, Card, DescriptionItem, Page } from '../ui/layout.js';
import { Principal } from '../ui/principal.js';
import { EmptyState, Notice, QueryResult } from '../ui/states.js';
import { Detail } from '../ui/table.js';

type Source = ItemOf<'listSources'>;

const REFRESH_INTERVAL_MS = 5000;

const TYPE_TITLES: Record<Source['type'], string> = {
  clickhouse: 'ClickHouse',
  signoz: 'SigNoz',
  s3: 'S3',
  tempo: 'Tempo',
  jaeger: 'Jaeger',
  langfuse: 'Langfuse',
  litellm: 'LiteLLM',
};

const OPTIONAL_FIELDS = {
  user: ['User', 'The user name, access key id or public key.'],
  secretEnv: ['Secret variable', 'The name of a variable on the server, which starts with SPANLEDGER_SOURCE_.'],
  endpoint: ['Endpoint', 'For S3-compatible storage other than AWS.'],
  table: ['Table', 'For ClickHouse and SigNoz.'],
  tenant: ['Tenant', 'For Tempo and Jaeger.'],
  principal: ['Principal', 'Assigns every span of the store to one principal.'],
};

const submitSource = (getField: FieldGetter) =>
  callApi('addSource', {
    name: getField('name'),
    type: getField('type') as OperationInput<'addSource'>['type'],
    url: getField('url'),
    ...Object.fromEntries(Object.keys(OPTIONAL_FIELDS).map((name) => [name, getField(name) || undefined])),
  });

function AddSource() {
  return (
    <DialogAction
      label="Add a source"
      buttonClass="primary"
      title="Add a source"
      submitLabel="Add"
      onSubmit={submitSource}
    >
      <Input label="Name" name="name" required />
      <Select label="Type" name="type">
        {Object.entries(TYPE_TITLES).map(([type, title]) => (
          <option key={type} value={type}>
            {title}
          </option>
        ))}
      </Select>
      <Input label="URL" name="url" hint="Without a password. For S3, s3://BUCKET/PREFIX." required />
      {Object.entries(OPTIONAL_FIELDS).map(([name, [label, hint]]) => (
        <Input key={name} label={`${label} (optional)`} name={name} hint={hint} />
      ))}
    </DialogAction>
  );
}

function SourceActions({ name }: { name: string }) {
  const getActionProps = (verb: string) => ({
    label: (
      <>
        {verb}
        <span className="visually-hidden"> source {name}</span>
      </>
    ),
    title: `${verb} ${name}`,
    submitLabel: verb,
    buttonClass: 'small',
  });
  return (
    <>
      <DialogAction
        {...getActionProps('Test')}
        successContent={() => <Notice tone="good">The store is reachable, and accepts the credentials.</Notice>}
        onSubmit={() => callApi('testSource', { name })}
      >
        <p className="muted">This checks the address and the credentials, and stores nothing.</p>
      </DialogAction>
      <DialogAction
        {...getActionProps('Sync')}
        onSubmit={(field) => callApi('syncSource', { name, from: field('from'), to: field('to'), wait: false })}
      >
        <p className="muted">This fetches the range and posts it. Spans that the ledger already has are billed once.</p>
        <Input label="First day" name="from" type="date" required />
        <Input label="The day after the last" name="to" type="date" required />
      </DialogAction>
      <DialogAction
        {...getActionProps('Waive')}
        onSubmit={(field) => callApi('waiveSource', { name, period: field('period'), reason: field('reason') })}
      >
        <p className="muted">The month can then close without the spans that this source has not returned.</p>
        <Input label="Month" name="period" type="month" placeholder="2026-11" required />
        <TextArea label="Reason" name="reason" required />
      </DialogAction>
      <DialogAction {...getActionProps('Remove')} onSubmit={() => callApi('removeSource', { name })}>
        <p className="muted">Its spans stay in the ledger, and months close without waiting for it.</p>
      </DialogAction>
    </>
  );
}

function SourceCard({ source }: { source: Source }) {
  const { name, type, url, principal, lagSeconds, lastError, complete, syncs, waivers } = source;
  return (
    <Card title={name} description={`${TYPE_TITLES[type]} at ${url}`} actions={<SourceActions name={name} />}>
      {lastError && (
        <Notice tone="bad">
          Last error, {formatRelative(lastError.at)}: {lastError.message}
        </Notice>
      )}
      <dl className="description-list">
        <DescriptionItem label="Lag">
          {lagSeconds === undefined ? <Badge tone="warn">Never read</Badge> : formatSeconds(lagSeconds)}
        </DescriptionItem>
        <DescriptionItem label="Complete">{complete.map(formatIsoRange).join(', ') || 'Nothing yet'}</DescriptionItem>
        <DescriptionItem label="Speaks for">{principal ? <Principal name={principal} /> : 'Everyone'}</DescriptionItem>
        {syncs.map((sync) => (
          <DescriptionItem key={`${sync.tail} ${sync.from} ${sync.to}`} label="Unfinished sync">
            {formatCount(sync.windowsDone)} of {formatCount(sync.windows)} windows, {formatCount(sync.spans)} spans
            <Detail>{formatIsoRange(sync)}</Detail>
          </DescriptionItem>
        ))}
        {waivers.map(({ period, actor, reason }) => (
          <DescriptionItem key={period} label={`Waived for ${formatPeriod(period)}`}>
            {reason}
            <Detail>{actor}</Detail>
          </DescriptionItem>
        ))}
      </dl>
    </Card>
  );
}

export function SourcesPage() {
  return (
    <Page
      title="Sources"
      description="Stores from which spans are fetched. A month closes only when each is complete for it, or is waived."
      actions={<AddSource />}
    >
      <QueryResult query={useApi('listSources', {}, { refetchInterval: REFRESH_INTERVAL_MS })}>
        {({ items }) =>
          items.length > 0 ? (
            items.map((source) => <SourceCard key={source.name} source={source} />)
          ) : (
            <Card>
              <EmptyState icon={DatabaseZap} title="There are no sources">
                Add one to bill the spans that a trace store, a bucket or a LiteLLM proxy already keeps.
              </EmptyState>
            </Card>
          )
        }
      </QueryResult>
    </Page>
  );
}
