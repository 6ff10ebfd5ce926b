import { type ReactNode, useState } from 'react';
import { useNavigate } from 'react-router';
import { formatPlural } from '../../common/format.js';
import { formatExactUsd } from '../../common/money.js';
import { callApi, type OperationInput, useApi } from '../api/client.js';
import { useIdempotentRequest } from '../api/use-idempotent-request.js';
import { buildCaseHref } from '../links.js';
import { DialogAction, Input, TextArea } from '../ui/forms.js';
import { Notice, QueryResult } from '../ui/states.js';

type CallFilter = OperationInput<'previewContest'>;

interface ContestProps {
  label: string;
  buttonClass?: string;
  /** A description of the charges, for the dialog title. */
  chargeDescription: string;
  calls: CallFilter;
  /** Fields that narrow `calls`, each named as the filter that it sets. */
  children?: ReactNode;
}

/** Shows what will be held, and submits that amount so that the server rejects any other. */
function ContestTotal({ calls }: { calls: CallFilter }) {
  return (
    <QueryResult query={useApi('previewContest', calls, { gcTime: 0 })}>
      {({ usd, calls: callCount }) =>
        callCount === 0 ? (
          <Notice tone="warn">None of these charges is still billed. They may already be in a case.</Notice>
        ) : (
          <Notice tone="info" role="status">
            <input type="hidden" name="expectedUsd" value={usd} />
            <strong>
              {formatExactUsd(usd)} for {formatPlural(callCount, 'call')}
            </strong>{' '}
            comes off the bill, and is held in a case until it is decided. If you withdraw, it goes back.
          </Notice>
        )
      }
    </QueryResult>
  );
}

const readFilters = (data: FormData) =>
  Object.fromEntries(['day', 'service', 'model'].flatMap((name) => (data.get(name) ? [[name, data.get(name)]] : [])));

function ContestFields({ calls, children }: Pick<ContestProps, 'calls' | 'children'>) {
  const [filters, setFilters] = useState({});
  return (
    <>
      {children && (
        <fieldset
          className="stack"
          onChange={({ currentTarget: { form } }) => setFilters(readFilters(new FormData(form ?? undefined)))}
        >
          {children}
        </fieldset>
      )}
      <ContestTotal calls={{ ...calls, ...filters }} />
      <Input
        label="Who should pay instead"
        name="respondent"
        hint="A principal’s name. Leave it empty to ask the operator."
      />
      <TextArea label="Reason" name="reason" required />
    </>
  );
}

export function ContestAction({ label, buttonClass, chargeDescription, calls, children }: ContestProps) {
  const navigate = useNavigate();
  const sendIdempotent = useIdempotentRequest();
  return (
    <DialogAction
      label={label}
      buttonClass={buttonClass}
      title={`Contest ${chargeDescription}`}
      submitLabel="Open a contest"
      onSubmit={async (getField, data) => {
        const [expectedUsd, respondent, reason] = [
          getField('expectedUsd'),
          getField('respondent') || undefined,
          getField('reason'),
        ];
        if (!expectedUsd) throw new Error('A contest can be opened once its amount is shown.');
        const contest: OperationInput<'contestCharges'> = {
          ...calls,
          ...readFilters(data),
          expectedUsd,
          respondent,
          reason,
        };
        const { id } = await sendIdempotent(contest, (input) => callApi('contestCharges', input));
        await navigate(buildCaseHref(id));
      }}
    >
      <ContestFields calls={calls}>{children}</ContestFields>
    </DialogAction>
  );
}
