import { useEffect, useRef, useState } from 'react';
import { formatPartyName, formatPlural } from '../../common/format.js';
import { formatUsd } from '../../common/money.js';
import { OPERATOR } from '../../common/operator.js';
import { requireAmount } from '../amounts.js';
import { callApi } from '../api/client.js';
import { hasErrorCode } from '../api/http.js';
import { useIdempotentRequest } from '../api/use-idempotent-request.js';
import { formatDate, formatRelative, formatTime, toSentenceCase } from '../format.js';
import { useCurrentUser } from '../shell/session.js';
import { Choice, type FieldGetter, Form, Input, TextArea } from '../ui/forms.js';
import { Card } from '../ui/layout.js';
import { Amount } from '../ui/money.js';
import { Principal } from '../ui/principal.js';
import { Notice } from '../ui/states.js';
import { Table } from '../ui/table.js';
import { type Decision, getDecisionOptions } from './decision-options.js';
import { PayerFields, readPayers } from './payer-fields.js';
import { type Case, needsDecision } from './status.js';

const formatClaimSummary = ({ claimUsd, calls }: Case) => `${formatUsd(claimUsd)} for ${formatPlural(calls, 'call')}`;

/** A decision carries the revision that the user read. The user must acknowledge a newer revision before submitting. */
function DecisionForm({ caseDetail, decide }: { caseDetail: Case; decide(decision: Decision): Promise<void> }) {
  const [acknowledgedCase, setAcknowledgedCase] = useState(caseDetail);
  const [label, setLabel] = useState<string>();
  const options = getDecisionOptions(caseDetail);
  const option = options.find((candidate) => candidate.label === label);
  const hasNewRevision = acknowledgedCase.revision !== caseDetail.revision;
  const needsReason = option?.decision.action === 'dispute' || option?.decision.action === 'rule';

  async function submitDecision(getField: FieldGetter, data: FormData) {
    if (!option) return;
    await decide({
      ...option.decision,
      ...(option.extraInput === 'amount' && { usd: requireAmount(getField('usd')) }),
      ...(option.extraInput === 'payers' && { payers: readPayers(data) }),
      revision: acknowledgedCase.revision,
      reason: getField('reason') || undefined,
    });
  }

  return (
    <Form
      submitLabel={option?.submitLabel ?? 'Choose an answer'}
      disabled={!option || hasNewRevision}
      onSubmit={submitDecision}
    >
      <fieldset className="stack tight" aria-label="Answer">
        {options.map((candidate) => (
          <Choice
            key={candidate.label}
            name="answer"
            label={candidate.label}
            hint={candidate.hint}
            checked={candidate === option}
            onChange={() => setLabel(candidate.label)}
          />
        ))}
      </fieldset>
      {option?.extraInput === 'amount' && (
        <Input
          label="Your offer, in dollars"
          name="usd"
          inputMode="decimal"
          required
          hint={
            <>
              Less than the claim of <Amount usd={caseDetail.claimUsd} />.
            </>
          }
        />
      )}
      {option?.extraInput === 'payers' && <PayerFields caseDetail={caseDetail} />}
      {option && (
        <TextArea label={needsReason ? 'Reason' : 'Note (optional)'} name="reason" rows={2} required={needsReason} />
      )}
      {hasNewRevision && (
        <Notice tone="warn" role="alert">
          <p>
            This case has changed since you opened it. It was {formatClaimSummary(acknowledgedCase)}, and is now{' '}
            {formatClaimSummary(caseDetail)}.
          </p>
          <button type="button" className="button small" onClick={() => setAcknowledgedCase(caseDetail)}>
            Answer it as it is now
          </button>
        </Notice>
      )}
    </Form>
  );
}

function PendingDecision({ caseDetail }: { caseDetail: Case }) {
  const { party } = useCurrentUser();
  const { state, waitingFor = OPERATOR, deadline, offerUsd, respondent } = caseDetail;
  const offer = offerUsd && (
    <strong>
      {toSentenceCase(formatPartyName(respondent))} offers <Amount usd={offerUsd} />.{' '}
    </strong>
  );
  if (state === 'escalated') {
    return (
      <p className="muted">
        {offer}
        {party === OPERATOR
          ? 'Your ruling is final, and moves the money at once.'
          : 'The operator will rule on this case. Until then, the money stays held.'}
      </p>
    );
  }
  return (
    <p className="muted">
      {offer}
      {waitingFor === party ? 'Due' : `${toSentenceCase(formatPartyName(waitingFor))} has to answer`} by{' '}
      <time dateTime={deadline}>{formatTime(deadline)}</time>, {formatRelative(deadline)}. After that, the operator
      rules.
    </p>
  );
}

function Outcome({ caseDetail: { payers = [], outcome, settledAt } }: { caseDetail: Case }) {
  if (outcome === 'released') return <p className="muted">The calls were released, and are billed like any others.</p>;
  return (
    <>
      <p className="muted">
        {settledAt ? `Settled on ${formatDate(settledAt)}.` : 'It is decided, and the money is about to move.'}
      </p>
      <Table
        label="Who pays"
        rows={payers}
        getRowKey={({ principal }) => principal}
        columns={[
          { header: 'Who pays', cell: ({ principal }) => <Principal name={principal} /> },
          {
            header: 'Amount',
            usd: ({ usd }) => usd,
            strong: true,
          },
        ]}
      />
    </>
  );
}

export function DecisionCard({ caseDetail }: { caseDetail: Case }) {
  const { party } = useCurrentUser();
  const sendIdempotent = useIdempotentRequest();
  // Stored in this component because the form unmounts once the user can no longer decide the case.
  const [result, setResult] = useState<{ tone: 'good' | 'bad'; text: string }>();
  const noticeRef = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (result) noticeRef.current?.focus();
  }, [result]);

  async function decide(decision: Decision) {
    setResult(undefined);
    try {
      await sendIdempotent({ ...decision, caseId: caseDetail.id, as: party }, (input) => callApi('decideCase', input));
      setResult({ tone: 'good', text: `Your ${decision.action === 'rule' ? 'ruling' : 'answer'} is recorded.` });
    } catch (error) {
      if (!hasErrorCode(error, 'already_decided', 'stale_revision')) throw error;
      setResult({ tone: 'bad', text: `Your answer was not recorded. ${(error as Error).message}` });
    }
  }

  const { outcome, actions, offerUsd } = caseDetail;
  const isWaitingForUser = needsDecision(caseDetail);
  const title = outcome
    ? 'Outcome'
    : !isWaitingForUser
      ? 'What happens next'
      : actions.includes('rule')
        ? 'Your ruling'
        : 'Your answer';
  return (
    <Card title={title} className={isWaitingForUser ? 'needs-decision' : ''}>
      {result && (
        <div ref={noticeRef} tabIndex={-1} className="result-notice">
          <Notice tone={result.tone} role="status">
            {result.text}
          </Notice>
        </div>
      )}
      {outcome ? <Outcome caseDetail={caseDetail} /> : <PendingDecision caseDetail={caseDetail} />}
      {getDecisionOptions(caseDetail).length > 0 && (
        <DecisionForm key={`${actions} ${offerUsd}`} caseDetail={caseDetail} decide={decide} />
      )}
    </Card>
  );
}
