import { useState } from 'react';
import { formatUsd } from '../../common/money.js';
import { requireAmount } from '../amounts.js';
import { callApi, type OperationOutput, useApi } from '../api/client.js';
import { formatTime } from '../format.js';
import { useCurrentUser } from '../shell/session.js';
import { useScope } from '../ui/filters.js';
import { Choice, Form, Input } from '../ui/forms.js';
import { Card, Page } from '../ui/layout.js';
import { QueryResult } from '../ui/states.js';
import { Detail, Table } from '../ui/table.js';

type Principal = OperationOutput<'getPrincipal'>;

function StandingAnswersForm({
  principal: { name, acceptsQuarantine, acceptsClaimsUpToUsd },
}: {
  principal: Principal;
}) {
  const [acceptsClaims, setAcceptsClaims] = useState(acceptsClaimsUpToUsd !== undefined);
  return (
    <Form
      submitLabel="Save"
      successContent="Saved."
      onSubmit={async (getField) =>
        callApi('setStandingAnswers', {
          principal: name,
          acceptsQuarantine: getField('quarantine') !== '',
          acceptsClaimsUpToUsd: acceptsClaims ? requireAmount(getField('limit')) : null,
        })
      }
    >
      <Choice
        type="checkbox"
        name="quarantine"
        defaultChecked={acceptsQuarantine}
        label="Accept my quarantined calls"
        hint="Pay for your own calls whose cause is unknown."
      />
      <Choice
        type="checkbox"
        checked={acceptsClaims}
        onChange={(event) => setAcceptsClaims(event.target.checked)}
        label="Accept witnessed claims, up to a limit"
        hint="Only claims with evidence that your agents supplied the text. Inferred ones always wait for you."
      />
      {acceptsClaims && (
        <Input
          label="Limit for each month, in dollars"
          name="limit"
          inputMode="decimal"
          required
          defaultValue={acceptsClaimsUpToUsd}
        />
      )}
    </Form>
  );
}

function describeChange({
  acceptsQuarantine,
  acceptsClaimsUpToUsd: limit,
  costCentre,
}: Record<string, unknown>): string {
  const parts = [
    acceptsQuarantine !== undefined && (acceptsQuarantine ? 'Accepts quarantines' : 'Accepts no quarantine'),
    limit !== undefined &&
      (typeof limit === 'string' ? `Accepts claims up to ${formatUsd(limit)}` : 'Accepts no claim'),
    costCentre !== undefined && `Cost centre: ${costCentre ?? 'none'}`,
  ];
  return parts.filter(Boolean).join('. ');
}

function StandingAnswers({ principal }: { principal: string }) {
  return (
    <QueryResult query={useApi('getPrincipal', { principal })}>
      {(principalDetail) => (
        <div className="columns">
          <Card title={`Answers of ${principalDetail.name}`}>
            <StandingAnswersForm key={principalDetail.name} principal={principalDetail} />
          </Card>
          <Card title="Changes">
            <Table
              label="Changes"
              rows={principalDetail.changes}
              initialRowCount={8}
              getRowKey={(_, index) => index}
              empty={<p className="muted">None yet. Every case waits for a person.</p>}
              columns={[
                {
                  header: 'Newest first',
                  cell: ({ change, at, actor }) => (
                    <>
                      {describeChange(change)}
                      <Detail>
                        {formatTime(at)} · {actor}
                      </Detail>
                    </>
                  ),
                },
              ]}
            />
          </Card>
        </div>
      )}
    </QueryResult>
  );
}

export function StandingAnswersPage() {
  const principal = useScope();
  const backLink = useCurrentUser().isOperator ? { to: '/principals', label: 'Principals' } : undefined;
  return (
    <Page
      title="Standing answers"
      back={backLink}
      description="They run once, just before a month closes, on cases that are still unanswered. Each is recorded as the principal’s own decision."
    >
      {principal ? <StandingAnswers principal={principal} /> : <p>Choose a principal under Principals.</p>}
    </Page>
  );
}
