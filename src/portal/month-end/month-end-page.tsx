import { CircleCheck, CircleDashed } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { formatPlural } from '../../common/format.js';
import type { Period } from '../../common/time.js';
import { callApi, type OperationOutput, useApi } from '../api/client.js';
import { formatPeriod, formatTime } from '../format.js';
import { buildHref } from '../links.js';
import { WithPeriod } from '../ui/filters.js';
import { DialogAction, Form } from '../ui/forms.js';
import { Badge, Card, Page } from '../ui/layout.js';
import { Notice, QueryResult } from '../ui/states.js';
import { Detail } from '../ui/table.js';
import { ImportedBills } from './bills.js';
import { TieOut } from './tie-out.js';

type Checklist = OperationOutput<'getChecklist'>;
type ChecklistStep = Checklist['steps'][number];

export const ReconcileButton = () => (
  <Form submitLabel="Reconcile now" secondary onSubmit={() => callApi('reconcile', {})} />
);

function CloseActions({ checklist: { period, steps, needsApproval, graceEndsAt } }: { checklist: Checklist }) {
  const remainingSteps = steps.filter(({ done, step }) => !done && step !== 'approval');
  const month = formatPeriod(period);
  const warning = remainingSteps.length > 0 && (
    <Notice tone="warn">
      <strong>{formatPlural(remainingSteps.length, 'step is', 'steps are')} not done.</strong> Whatever changes later is
      a correction in a later month.
      <ul>
        {remainingSteps.map(({ step, summary }) => (
          <li key={step}>{summary}</li>
        ))}
      </ul>
    </Notice>
  );
  return (
    <div className="row">
      {needsApproval && (
        <DialogAction
          label="Approve"
          buttonClass="primary"
          title={`Approve ${month}`}
          submitLabel="Approve"
          successContent="Approved. The statements are issued once the grace time is over."
          onSubmit={() => callApi('approvePeriod', { period })}
        >
          <p className="muted">
            The statements are then issued as soon as the grace time is over ({formatTime(graceEndsAt)}).
          </p>
          {warning}
        </DialogAction>
      )}
      <DialogAction
        label="Close now"
        buttonClass={needsApproval ? '' : 'primary'}
        title={`Close ${month}`}
        submitLabel="Close and issue statements"
        onSubmit={() => callApi('closePeriod', { period })}
      >
        <p className="muted">
          This reconciles what is pending, applies standing answers, divides pools, settles again by the month’s rules
          and issues every statement. It cannot be undone.
        </p>
        {warning}
      </DialogAction>
    </div>
  );
}

/** For each checklist step, an explanation and the action that completes it. */
function buildStepHelp(checklist: Checklist): Record<ChecklistStep['step'], [explanation: string, action: ReactNode]> {
  const { period } = checklist;
  const renderLink = (to: string, label: string) => (
    <Link className="button" to={to}>
      {label}
    </Link>
  );
  return {
    sources: [
      'The month cannot close until each source is complete for it, or is waived.',
      <Link key="sources" className="button small" to="/sources">
        Open the sources
      </Link>,
    ],
    pending: ['Spans that have arrived and are not yet priced.', <ReconcileButton key="pending" />],
    'set-aside': [
      'Spans that could not be used may hide calls.',
      renderLink(buildHref('/health', { period }), 'See why'),
    ],
    unpriced: [
      'They are on no statement until they have a rate.',
      renderLink(buildHref('/health', { period }), 'See which'),
    ],
    quarantined: [
      'Nobody is billed for these until they are accepted or ruled on.',
      renderLink(buildHref('/cases', { period, kind: 'quarantine' }), 'See the cases'),
    ],
    cases: [
      'Held money is carried forward, and billed when its case settles.',
      renderLink(buildHref('/cases', { period }), 'See the cases'),
    ],
    'tie-out': [
      'The ledger should equal what the providers charge.',
      renderLink(`?period=${period}#tie-out`, 'Tie out'),
    ],
    approval: [
      `Late spans are taken until ${formatTime(checklist.graceEndsAt)}, unless you close earlier.`,
      checklist.state === 'ended' && <CloseActions key="close" checklist={checklist} />,
    ],
  };
}

function ChecklistCard({ period }: { period: Period }) {
  return (
    <QueryResult query={useApi('getChecklist', { period }, { refetchInterval: 15_000 })}>
      {(checklist) => (
        <Card
          title={formatPeriod(period)}
          description={`${checklist.steps.filter(({ done }) => done).length} of ${checklist.steps.length} steps done.`}
          actions={
            checklist.state === 'closed' ? (
              <>
                <Badge tone="good">Closed</Badge>
                <Link to={buildHref('/statements', { period })}>See the statements</Link>
              </>
            ) : (
              <Badge tone={checklist.ready ? 'good' : 'plain'}>
                {checklist.state === 'open' ? 'Still running' : checklist.ready ? 'Ready to close' : 'Not closed'}
              </Badge>
            )
          }
        >
          <ol className="checklist">
            {checklist.steps.map(({ step, done, summary }) => {
              const [explanation, action] = buildStepHelp(checklist)[step];
              return (
                <li key={step} className={done ? 'good' : 'warn'}>
                  {done ? <CircleCheck role="img" aria-label="Done" /> : <CircleDashed role="img" aria-label="To do" />}
                  <div className="row space-between">
                    <p>
                      {done ? (
                        summary
                      ) : (
                        <>
                          <strong>{summary}</strong>
                          <Detail>{explanation}</Detail>
                        </>
                      )}
                    </p>
                    {!done && action}
                  </div>
                </li>
              );
            })}
          </ol>
        </Card>
      )}
    </QueryResult>
  );
}

export const MonthEndPage = () => (
  <WithPeriod ended>
    {(period, picker) => (
      <Page
        title="Month end"
        description="What stands between a month and statements that need no correction."
        actions={picker}
      >
        <ChecklistCard period={period} />
        <div id="tie-out">
          <TieOut key={period} period={period} />
        </div>
        <ImportedBills period={period} />
      </Page>
    )}
  </WithPeriod>
);
