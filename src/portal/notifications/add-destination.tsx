import { useState } from 'react';
import { callApi, type ItemOf, type OperationOutput } from '../api/client.js';
import { useCurrentUser } from '../shell/session.js';
import { usePrincipalNames, useScope } from '../ui/filters.js';
import { DialogAction, Input, Select } from '../ui/forms.js';
import { Notice } from '../ui/states.js';

type Format = ItemOf<'listWebhooks'>['format'];

export const FORMAT_LABELS: Record<Format, string> = { email: 'E-mail', slack: 'Slack', standard: 'Webhook' };

const renderAdded = ({ secret }: OperationOutput<'addWebhook'>) => (
  <>
    <p>Added. It receives events from now on.</p>
    {secret && (
      <>
        <code className="secret">{secret}</code>
        <Notice tone="warn">Copy this signing secret now. It cannot be shown again.</Notice>
      </>
    )}
  </>
);

export function AddDestination() {
  const [format, setFormat] = useState<Format>('email');
  const [scope, principalNames, { isOperator }] = [useScope(), usePrincipalNames(), useCurrentUser()];
  return (
    <DialogAction
      label="Add a destination"
      buttonClass="primary"
      title="Add a destination"
      submitLabel="Add"
      successContent={renderAdded}
      onSubmit={(getField) =>
        callApi('addWebhook', {
          format,
          url: (format === 'email' ? 'mailto:' : '') + getField('url'),
          principal: getField('principal') || undefined,
        })
      }
    >
      <Select label="Send by" value={format} onChange={(event) => setFormat(event.target.value as Format)}>
        {Object.entries(FORMAT_LABELS).map(([key, text]) => (
          <option key={key} value={key}>
            {text}
          </option>
        ))}
      </Select>
      {format === 'email' ? (
        <Input label="E-mail address" name="url" type="email" required />
      ) : (
        <Input
          label="URL"
          name="url"
          type="url"
          required
          hint={format === 'slack' && 'The channel’s incoming webhook.'}
        />
      )}
      {isOperator && (
        <Select label="Whose events" name="principal" defaultValue={scope}>
          <option value="">Everyone’s, for the operator</option>
          {principalNames.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </Select>
      )}
    </DialogAction>
  );
}
