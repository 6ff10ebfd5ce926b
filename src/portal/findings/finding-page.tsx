import { lazy, Suspense } from 'react';
import { Link, useParams } from 'react-router';
import { formatPlural } from '../../common/format.js';
import { callApi, type OperationOutput, useApi } from '../api/client.js';
import { formatCount, formatDate, formatDay, formatTime, truncateId } from '../format.js';
import { formatFindingTitle } from '../labels.js';
import { buildTraceHref } from '../links.js';
import { TraceExplorer } from '../trace/explorer.js';
import { Legend } from '../ui/bars.js';
import { DialogAction, TextArea } from '../ui/forms.js';
import { Card, DescriptionItem, Page } from '../ui/layout.js';
import { Amount } from '../ui/money.js';
import { Principal } from '../ui/principal.js';
import { Notice, QueryResult } from '../ui/states.js';
import { Detail, Table } from '../ui/table.js';
import { FindingEvents } from './events.js';
import { Severity } from './findings-page.js';

const DriftChart = lazy(() => import('../charts/drift-chart.js'));

type Finding = OperationOutput<'getFinding'>;

const ADVICE: Record<Finding['kind'], string> = {
  credential_leak:
    'A credential appeared in this trace. Rotate it, and remove it where it began. Its value is not stored.',
  prompt_leak: 'A system prompt was repeated in output. Look at the span where it began.',
  tool_drift: 'Calls to this tool have changed. If that was meant, accept it as the new normal.',
  score: 'A scorer found these spans unusual.',
};

function DriftCard({ drift }: { drift: NonNullable<Finding['drift']> }) {
  return (
    <Card
      title="Over time"
      description={`Traces that called the tool. The drift began on ${formatTime(drift.onsetUs / 1000)}.`}
      actions={
        <Legend
          items={[
            { fill: 'own', label: 'As before' },
            { fill: 'excess', label: 'Drifted' },
          ]}
        />
      }
    >
      <div className="chart">
        <Suspense>
          <DriftChart drift={drift} />
        </Suspense>
      </div>
      <details>
        <summary className="small">Show as a table</summary>
        <Table
          label="Drift by day"
          rows={drift.days}
          getRowKey={({ day }) => day}
          columns={[
            { header: 'Day', cell: ({ day }) => formatDay(day) },
            { header: 'Traces', numeric: true, cell: ({ traces }) => formatCount(traces) },
            { header: 'Drifted', numeric: true, cell: ({ drifted }) => formatCount(drifted) },
          ]}
        />
      </details>
    </Card>
  );
}

function FindingSummary({
  finding: { day, principals, drift, affected, correlation, recurrences },
}: {
  finding: Finding;
}) {
  return (
    <Card>
      <dl className="description-list">
        <DescriptionItem label="First seen">{formatDate(day)}</DescriptionItem>
        <DescriptionItem label="Concerns">
          <span className="row">
            {principals.map((name) => (
              <Principal key={name} name={name} />
            ))}
          </span>
        </DescriptionItem>
        {drift && (
          <DescriptionItem label="Traces that drifted">
            {formatCount(drift.days.reduce((sum, { drifted }) => sum + drifted, 0))}
          </DescriptionItem>
        )}
        {affected.calls > 0 && (
          <DescriptionItem label="Calls affected">
            {formatCount(affected.calls)}
            <Detail>
              {affected.calls > affected.unpricedCalls && (
                <>
                  costing <Amount usd={affected.usd} />{' '}
                </>
              )}
              {affected.unpricedCalls > 0 && `(${formatCount(affected.unpricedCalls)} unpriced)`}
            </Detail>
          </DescriptionItem>
        )}
        {correlation && (
          <DescriptionItem label="Correlation of scores">
            {correlation.measured?.toFixed(2) ?? 'Not measured yet'}
            <Detail>
              {correlation.exceeded ? 'counts as over' : 'within'} the bound of {correlation.bound}
            </Detail>
          </DescriptionItem>
        )}
        {recurrences && (
          <DescriptionItem label="Seen again">
            in {formatPlural(recurrences.traces, 'trace')}, last on {formatDay(recurrences.lastDay)}
            {recurrences.traceIds.slice(0, 5).map((id) => (
              <Detail key={id}>
                <Link to={buildTraceHref(id)}>Trace {truncateId(id)}</Link>
              </Detail>
            ))}
          </DescriptionItem>
        )}
      </dl>
    </Card>
  );
}

function FindingActions({ finding: { id: findingId, kind } }: { finding: Finding }) {
  return (
    <>
      {kind === 'tool_drift' && (
        <DialogAction
          label="Accept as normal"
          title="Accept this drift as the new normal"
          submitLabel="Accept"
          onSubmit={(getField) => callApi('acceptDrift', { findingId, reason: getField('reason') || undefined })}
        >
          <TextArea
            label="Note (optional)"
            name="reason"
            hint="Later calls are compared with how the tool is called now."
          />
        </DialogAction>
      )}
      <DialogAction
        label="Dismiss"
        title="Dismiss this finding"
        submitLabel="Dismiss"
        onSubmit={(getField) => callApi('dismissFinding', { findingId, reason: getField('reason') })}
      >
        <TextArea label="Reason" name="reason" required hint="It stays on record, under Dismissed." />
      </DialogAction>
    </>
  );
}

export function FindingPage() {
  const { findingId = '' } = useParams();
  const query = useApi('getFinding', { findingId });
  const { data } = query;
  return (
    <Page
      title={data ? formatFindingTitle(data) : 'Finding'}
      badge={data && <Severity finding={data} />}
      description={data && ADVICE[data.kind]}
      back={{ to: '/findings', label: 'Findings' }}
      actions={data?.mayDismiss && <FindingActions finding={data} />}
    >
      <QueryResult query={query}>
        {(finding) => (
          <>
            {finding.dismissed && (
              <Notice tone="good" role="status">
                Closed by {finding.dismissed.by} on {formatDate(finding.dismissed.at)}: {finding.dismissed.reason}
              </Notice>
            )}
            <FindingSummary finding={finding} />
            {finding.drift && <DriftCard drift={finding.drift} />}
            <FindingEvents finding={finding} />
            <Card
              title={finding.drift ? 'The first trace affected' : 'The trace'}
              actions={<Link to={buildTraceHref(finding.traceId)}>Open the trace</Link>}
            >
              <TraceExplorer traceId={finding.traceId} startFiltered />
            </Card>
          </>
        )}
      </QueryResult>
    </Page>
  );
}
