import { CircleCheck } from 'lucide-react';
import { formatPlural } from '../../common/format.js';
import { getHealthCountLabel } from '../../common/health-labels.js';
import type { Period } from '../../common/time.js';
import { callApi, type OperationOutput, useApi } from '../api/client.js';
import { formatCount, formatRelative } from '../format.js';
import { ReconcileButton } from '../month-end/month-end-page.js';
import { useCurrentUser } from '../shell/session.js';
import { AdviceText } from '../ui/advice-text.js';
import { PrincipalPicker, useScope, WithPeriod } from '../ui/filters.js';
import { DialogAction, Form, TextArea } from '../ui/forms.js';
import { Card, DescriptionItem, Page, TextWithCode } from '../ui/layout.js';
import { Principal } from '../ui/principal.js';
import { EmptyState, Notice, QueryResult } from '../ui/states.js';
import { Table } from '../ui/table.js';
import { UnpricedModels } from './unpriced-models.js';

const renderVerifyResult = ({ ok, head, checks }: OperationOutput<'verify'>) => (
  <>
    <Notice tone={ok ? 'good' : 'bad'}>
      {ok
        ? `All ${formatPlural(checks.length, 'check')} pass, up to transaction ${head.seq}.`
        : 'The ledger has faults.'}
    </Notice>
    {checks.flatMap(({ name, faults }) =>
      faults.map((violation) => (
        <p key={name + violation}>
          <strong>{name}:</strong> {violation}
        </p>
      )),
    )}
  </>
);

function BacklogCard() {
  const verifyAction = (
    <DialogAction
      label="Verify the ledger"
      title="Verify the ledger"
      submitLabel="Verify"
      successContent={renderVerifyResult}
      onSubmit={() => callApi('verify', {})}
    >
      <p className="muted">
        This checks the hash chain and every invariant. It reads every trace, so it takes a while on a large ledger.
      </p>
    </DialogAction>
  );
  return (
    <Card
      title="Intake"
      actions={
        <>
          <ReconcileButton />
          {verifyAction}
        </>
      }
    >
      <QueryResult query={useApi('getBacklog', {}, { refetchInterval: 15_000 })}>
        {({ spans, packs, oldestAt, lastPostedAt }) => (
          <dl className="description-list">
            <DescriptionItem label="Waiting to be reconciled">
              {packs === 0 ? 'Nothing' : spans > 0 ? formatPlural(spans, 'span') : formatPlural(packs, 'trace')}
            </DescriptionItem>
            {oldestAt && <DescriptionItem label="The oldest arrived">{formatRelative(oldestAt)}</DescriptionItem>}
            <DescriptionItem label="Last posted">
              {lastPostedAt ? formatRelative(lastPostedAt) : 'Never'}
            </DescriptionItem>
          </dl>
        )}
      </QueryResult>
    </Card>
  );
}

function HealthIssues({ period, principal }: { period: Period; principal: string | undefined }) {
  const { isOperator } = useCurrentUser();
  const retryForm = (
    <Form
      submitLabel="Try them again"
      secondary
      successContent="The next reconcile run takes those that were kept."
      onSubmit={() => callApi('retrySetAside', {})}
    />
  );
  const dismissAction = !principal && (
    <DialogAction
      label="Dismiss"
      title="Dismiss this month’s set-aside spans"
      submitLabel="Dismiss"
      onSubmit={(getField) => callApi('dismissSetAside', { period, reason: getField('reason') })}
    >
      <TextArea
        label="Reason"
        name="reason"
        required
        hint="They leave the checklist, and any calls among them are not billed."
      />
    </DialogAction>
  );
  return (
    <QueryResult query={useApi('getReport', { period, principal })}>
      {({ health, setAside }) => (
        <>
          {health.length + setAside.length === 0 && (
            <Card>
              <EmptyState icon={CircleCheck} title="Nothing to mend">
                No span of this month was set aside, and nothing had to be assumed.
              </EmptyState>
            </Card>
          )}
          {health.length > 0 && (
            <Card title="What makes the bill less sure">
              <ul className="issues">
                {[...Map.groupBy(health, ({ problem }) => problem)].map(([problem, issues]) => (
                  <li key={problem}>
                    <div>
                      <h3>
                        <TextWithCode text={problem} />
                      </h3>
                      <p className="muted small">
                        <AdviceText text={issues[0].fix} />
                      </p>
                    </div>
                    <Table
                      label={problem}
                      rows={issues}
                      initialRowCount={5}
                      getRowKey={(_, index) => index}
                      columns={[
                        {
                          header: 'Service',
                          cell: (issue) => (
                            <>
                              {!principal && (
                                <>
                                  <Principal name={issue.principal} />{' '}
                                </>
                              )}
                              {issue.service}
                            </>
                          ),
                        },
                        {
                          header: getHealthCountLabel(issues[0].code),
                          numeric: true,
                          cell: ({ count }) => formatCount(count),
                        },
                        { header: 'Cost', usd: ({ usd = '0' }) => usd, zeroAsDash: true },
                        ...(issues.some((issue) => issue.alternativeUsd)
                          ? [
                              {
                                header: 'Other reading',
                                usd: ({ alternativeUsd = '0' }) => alternativeUsd,
                                zeroAsDash: true,
                              },
                            ]
                          : []),
                      ]}
                    />
                  </li>
                ))}
              </ul>
            </Card>
          )}
          {setAside.length > 0 && (
            <Card
              title="Spans set aside"
              description="They could not be used, so any calls among them are not counted."
              actions={
                isOperator && (
                  <>
                    {retryForm}
                    {dismissAction}
                  </>
                )
              }
            >
              <Table
                label="Spans set aside"
                rows={setAside}
                getRowKey={({ reason }) => reason}
                columns={[
                  { header: 'Reason', cell: ({ reason }) => reason },
                  { header: 'Spans', numeric: true, cell: ({ spans }) => formatCount(spans) },
                ]}
              />
            </Card>
          )}
        </>
      )}
    </QueryResult>
  );
}

export function HealthPage() {
  const { isOperator } = useCurrentUser();
  const principal = useScope();
  return (
    <WithPeriod>
      {(period, picker) => (
        <Page
          title="Data health"
          description="What the spans leave out, and how to mend it."
          actions={
            <>
              <PrincipalPicker />
              {picker}
            </>
          }
        >
          {isOperator && <BacklogCard />}
          <UnpricedModels period={period} principal={principal} />
          <HealthIssues period={period} principal={principal} />
        </Page>
      )}
    </WithPeriod>
  );
}
