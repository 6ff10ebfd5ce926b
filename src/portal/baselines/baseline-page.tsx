import { useState } from 'react';
import { useParams } from 'react-router';
import { describeNormal, describeReset } from '../../common/baseline-text.js';
import { callApi, type OperationOutput, useApi } from '../api/client.js';
import { formatCount, formatDate, formatTime } from '../format.js';
import { DialogAction, Input } from '../ui/forms.js';
import { Card, Page } from '../ui/layout.js';
import { Notice, QueryResult } from '../ui/states.js';
import { Table } from '../ui/table.js';
import { BaselineState, describeSite, formatSiteName } from './baselines-page.js';
import { Distribution } from './distribution.js';

type Baseline = OperationOutput<'getBaseline'>;

const INITIAL_DAY_COUNT = 10;

/** The form submits the day of the preview that it shows, so no reset happens before its amount is seen. */
function ResetFields({ baseline: { id, latest } }: { baseline: Baseline }) {
  const [fromDay, setFromDay] = useState(latest?.day ?? '');
  const preview = useApi(
    'resetBaseline',
    { baselineId: id, fromDay: fromDay || undefined, dryRun: true },
    { gcTime: 0 },
  );
  return (
    <>
      <Input
        label="Learn again from"
        type="date"
        value={fromDay}
        onChange={(event) => setFromDay(event.target.value)}
      />
      <QueryResult query={preview}>
        {(reset) => (
          <Notice tone={reset.heldCalls > 0 ? 'warn' : 'info'} role="status">
            {describeReset(reset)}
            <input type="hidden" name="fromDay" value={reset.fromDay} />
          </Notice>
        )}
      </QueryResult>
    </>
  );
}

function ResetAction({ baseline }: { baseline: Baseline }) {
  async function submitReset(fromDay: string) {
    if (!fromDay) throw new Error('Wait until the amount to be released is shown.');
    await callApi('resetBaseline', { baselineId: baseline.id, fromDay });
  }
  return (
    <DialogAction
      label="Reset"
      title="Accept the new size as normal"
      submitLabel="Reset the baseline"
      onSubmit={(getField) => submitReset(getField('fromDay'))}
      successContent="The baseline is reset. The next reconcile run releases the calls that it explains."
    >
      <ResetFields baseline={baseline} />
    </DialogAction>
  );
}

function BaselineBody({ baseline: { measure, state, current, days, resets } }: { baseline: Baseline }) {
  return (
    <>
      {state === 'shifted' && (
        <Notice tone="warn">
          Most calls on the latest day were above the limit. They are not learned from until the baseline is reset.
        </Notice>
      )}
      <Card title="What is normal" description={current && describeNormal(measure, current)}>
        {current ? (
          <Distribution distribution={current} />
        ) : (
          <p className="muted">It has too few calls for a baseline.</p>
        )}
        {resets.map(({ fromDay, actor, at }) => (
          <p key={at} className="muted small">
            Reset from {formatDate(fromDay)} by {actor}, {formatTime(at)}.
          </p>
        ))}
      </Card>
      <Card title="Latest days" description="Every call, anomalous or not.">
        <Table
          label="Latest days"
          rows={days.toReversed()}
          initialRowCount={INITIAL_DAY_COUNT}
          getRowKey={({ day }) => day}
          columns={[
            { header: 'Day', cell: ({ day }) => formatDate(day) },
            { header: 'Calls', numeric: true, cell: ({ count }) => formatCount(count) },
            { header: 'Median', numeric: true, cell: ({ median }) => formatCount(median) },
            { header: 'Largest', numeric: true, cell: ({ max }) => formatCount(max) },
          ]}
        />
      </Card>
    </>
  );
}

export function BaselinePage() {
  const { baselineId = '' } = useParams();
  const query = useApi('getBaseline', { baselineId });
  const baseline = query.data;
  return (
    <Page
      title={baseline ? formatSiteName(baseline) : 'Baseline'}
      badge={baseline && <BaselineState baseline={baseline} />}
      description={baseline && `${describeSite(baseline)}. In ${baseline.principal}'s service ${baseline.service}.`}
      back={{ to: '/baselines', label: 'Baselines' }}
      actions={baseline && <ResetAction baseline={baseline} />}
    >
      <QueryResult query={query}>{(loaded) => <BaselineBody baseline={loaded} />}</QueryResult>
    </Page>
  );
}
