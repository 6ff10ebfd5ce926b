import { useState } from 'react';
import type { CaseStep } from '../../cases/types.js';
import { OPERATOR } from '../../common/operator.js';
import { callApi } from '../api/client.js';
import { useIdempotentRequest } from '../api/use-idempotent-request.js';
import { formatTime } from '../format.js';
import { Form, TextArea } from '../ui/forms.js';
import { Card } from '../ui/layout.js';
import { Amount } from '../ui/money.js';
import { Principal } from '../ui/principal.js';
import type { Case } from './status.js';

/** The text of each step, and whether it is prefixed with the acting party's name. */
const STEP_LABELS: Record<CaseStep, [text: string, byParty: boolean]> = {
  opened: ['The case opened', false],
  contested: ['contested', true],
  accepted: ['accepted', true],
  offered: ['offered', true],
  disputed: ['disputed', true],
  withdrawn: ['withdrew', true],
  ruled: ['ruled', true],
  commented: ['commented', true],
  reminded: ['A reminder went out', false],
  expired: ['The deadline passed with no answer', false],
  released: ['The calls were released', false],
  settled: ['The money moved, and the case is settled', false],
  signal_ignored: ['A signal was ignored', false],
};

function HistoryEntry({ step: { step, at, actor, onBehalfOf, usd, reason } }: { step: Case['history'][number] }) {
  const [text, byParty] = STEP_LABELS[step as CaseStep];
  return (
    <li>
      <p>
        {byParty && <Principal name={onBehalfOf ?? OPERATOR} />} {text}{' '}
        {usd && ['offered', 'contested', 'accepted'].includes(step) && <Amount usd={usd} />}
      </p>
      <p className="muted small">
        {formatTime(at)}
        {byParty && ` · ${actor}`}
      </p>
      {reason && <blockquote>{reason}</blockquote>}
    </li>
  );
}

export function CaseHistory({ caseDetail: { id: caseId, history, actions } }: { caseDetail: Case }) {
  const sendIdempotent = useIdempotentRequest();
  const [text, setText] = useState('');
  const submitComment = () =>
    sendIdempotent({ caseId, action: 'comment' as const, reason: text.trim() }, (input) =>
      callApi('decideCase', input),
    );
  return (
    <Card title="History">
      <ol className="history">
        {history.map((step, index) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: steps are only added, at the end
          <HistoryEntry key={index} step={step} />
        ))}
      </ol>
      {actions.includes('comment') && (
        <Form submitLabel="Add comment" secondary onSubmit={submitComment} onDone={() => setText('')}>
          <TextArea
            label="Comment"
            hint="The other party and the operator see it. It decides nothing."
            rows={2}
            required
            value={text}
            onChange={(event) => setText(event.target.value)}
          />
        </Form>
      )}
    </Card>
  );
}
