import { Bell } from 'lucide-react';
import { formatCount } from '../../common/format.js';
import { callApi, type ItemOf, type OperationOutput, useApi } from '../api/client.js';
import { formatTime } from '../format.js';
import { useCurrentUser } from '../shell/session.js';
import { DialogAction, Form } from '../ui/forms.js';
import { Badge, Card, Page } from '../ui/layout.js';
import { Principal } from '../ui/principal.js';
import { EmptyState, Notice, QueryResult } from '../ui/states.js';
import { Detail, Table } from '../ui/table.js';
import { AddDestination, FORMAT_LABELS } from './add-destination.js';

type Destination = ItemOf<'listWebhooks'>;

const RECENT_DELIVERY_COUNT = 10;

const renderTestResult = ({ delivered, answer }: OperationOutput<'testWebhook'>) => (
  <Notice tone={delivered ? 'good' : 'bad'}>
    {delivered ? 'The test was delivered.' : `The test failed: ${answer}.`}
  </Notice>
);

function DestinationActions({ destination: { id: webhookId, origin } }: { destination: Destination }) {
  return (
    <div className="row">
      <DialogAction
        label="Test"
        buttonClass="small"
        title="Send a test"
        submitLabel="Send"
        successContent={renderTestResult}
        onSubmit={() => callApi('testWebhook', { webhookId })}
      >
        <p className="muted">One test message goes to {origin} now.</p>
      </DialogAction>
      <DialogAction
        label="Remove"
        buttonClass="small"
        title={`Remove ${origin}`}
        submitLabel="Remove"
        onSubmit={() => callApi('removeWebhook', { webhookId })}
      >
        <p className="muted">It receives nothing more, and its undelivered events are dropped.</p>
      </DialogAction>
    </div>
  );
}

function DestinationStatus({ destination: { disabledAt, failed, pending } }: { destination: Destination }) {
  if (disabledAt) return <Badge tone="bad">Disabled</Badge>;
  if (failed > 0) return <Badge tone="bad">{formatCount(failed)} failed</Badge>;
  return pending > 0 ? <Badge tone="warn">{formatCount(pending)} waiting</Badge> : <Badge tone="good">Active</Badge>;
}

function FailedDeliveries({
  destination: { id: webhookId, origin, failed, disabledAt },
}: {
  destination: Destination;
}) {
  const query = useApi('listDeliveries', {
    webhookId,
    state: failed > 0 ? 'failed' : 'pending',
    limit: RECENT_DELIVERY_COUNT,
  });
  const deliveries = query.data?.items.filter(({ state, answer }) => state === 'failed' || answer) ?? [];
  if (deliveries.length === 0 && !disabledAt) return null;
  return (
    <Card
      title={`Not delivered to ${origin}`}
      description={disabledAt && 'It responded that it is gone (HTTP 410), so nothing is sent to it.'}
      actions={
        <Form
          secondary
          submitLabel={disabledAt ? 'Enable and retry' : 'Retry now'}
          onSubmit={() => callApi('retryWebhook', { webhookId })}
        />
      }
    >
      <Table
        label="Failed deliveries"
        rows={deliveries}
        getRowKey={({ eventId }) => eventId}
        columns={[
          { header: 'Event', cell: ({ type }) => type.replace(/\B[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`) },
          { header: 'Result', cell: ({ answer }) => answer ?? 'Not sent' },
          { header: 'Last attempt', cell: ({ attemptedAt }) => attemptedAt && formatTime(attemptedAt) },
          { header: 'Next attempt', cell: ({ nextAttemptAt }) => (nextAttemptAt ? formatTime(nextAttemptAt) : 'None') },
        ]}
      />
    </Card>
  );
}

export function NotificationsPage() {
  const { seesAll } = useCurrentUser();
  return (
    <Page
      title="Notifications"
      description="Cases, statements and budget alerts, each with its amount, deadline and link."
      actions={<AddDestination />}
    >
      <QueryResult query={useApi('listWebhooks', {}, { refetchInterval: 15_000 })}>
        {({ items }) => (
          <>
            <Card>
              <Table
                label="Destinations"
                rows={items}
                getRowKey={({ id }) => id}
                empty={
                  <EmptyState icon={Bell} title="Nobody is notified">
                    Without a destination, a new claim is seen only by visiting.
                  </EmptyState>
                }
                columns={[
                  {
                    header: 'Destination',
                    cell: ({ origin, format, label }) => (
                      <>
                        <strong>{label ?? FORMAT_LABELS[format]}</strong>
                        <Detail>{origin}</Detail>
                      </>
                    ),
                  },
                  seesAll && {
                    header: 'Events of',
                    cell: ({ principal }) => (principal ? <Principal name={principal} /> : 'Everyone'),
                  },
                  { header: 'Added by', cell: ({ createdBy }) => createdBy },
                  { header: 'Status', cell: (row) => <DestinationStatus destination={row} /> },
                  { header: 'Actions', hideHeader: true, cell: (row) => <DestinationActions destination={row} /> },
                ]}
              />
            </Card>
            {items
              .filter(({ failed, pending, disabledAt }) => failed + pending > 0 || disabledAt)
              .map((destination) => (
                <FailedDeliveries key={destination.id} destination={destination} />
              ))}
          </>
        )}
      </QueryResult>
    </Page>
  );
}
