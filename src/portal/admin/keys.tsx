import { useState } from 'react';
import { callApi, type ItemOf, useAllPages } from '../api/client.js';
import { formatDate, formatRelative } from '../format.js';
import { useCurrentUser } from '../shell/session.js';
import { PrincipalPicker, usePrincipalNames, useScope } from '../ui/filters.js';
import { Choice, DialogAction, Input } from '../ui/forms.js';
import { Badge, Card, Page } from '../ui/layout.js';
import { Principal } from '../ui/principal.js';
import { Notice, QueryResult } from '../ui/states.js';
import { Detail, Table } from '../ui/table.js';

type ApiKey = ItemOf<'listKeys'>;

const ROLES: Record<ApiKey['role'], [label: string, description: string]> = {
  principal: ['Principal', 'Sends spans, signs in and answers cases, for one principal.'],
  'send-only': ['Send only', 'Sends one principal’s spans, and nothing else. Give this one to agents.'],
  collector: ['Collector', 'Sends spans for any principal.'],
  viewer: ['Viewer', 'Reads everything, or one principal’s data, and changes nothing.'],
  operator: ['Operator', 'Sees and does everything.'],
};

const renderToken = ({ token }: { token: string }) => (
  <>
    <code className="secret">{token}</code>
    <Notice tone="warn">Copy it now. Only its hash is kept, so it cannot be shown again.</Notice>
  </>
);

function CreateKey() {
  const [role, setRole] = useState<ApiKey['role']>('principal');
  const principalNames = usePrincipalNames();
  return (
    <DialogAction
      label="Make a key"
      buttonClass="primary"
      title="Make a key"
      submitLabel="Make the key"
      successContent={renderToken}
      onSubmit={(field) =>
        callApi('createKey', { role, principal: field('principal') || undefined, label: field('label') || undefined })
      }
    >
      <fieldset className="stack tight" aria-label="Role">
        {(Object.keys(ROLES) as ApiKey['role'][]).map((key) => (
          <Choice
            key={key}
            name="role"
            label={ROLES[key][0]}
            hint={ROLES[key][1]}
            checked={key === role}
            onChange={() => setRole(key)}
          />
        ))}
      </fieldset>
      {role !== 'collector' && role !== 'operator' && (
        <Input
          label="For which principal"
          name="principal"
          list="principals"
          required={role !== 'viewer'}
          hint={role === 'viewer' && 'Leave it empty for every principal.'}
        />
      )}
      <datalist id="principals">
        {principalNames.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <Input
        label="Label (optional)"
        name="label"
        hint="Who or what uses it. Decisions are recorded under this name."
      />
    </DialogAction>
  );
}

function KeyActions({ row: { id: keyId, state, role }, keys }: { row: ApiKey; keys: ApiKey[] }) {
  const isLastOperatorKey =
    role === 'operator' && !keys.some((key) => key.id !== keyId && key.role === 'operator' && key.state === 'active');
  const { isOperator } = useCurrentUser();
  const renderLabel = (verb: string) => (
    <>
      {verb}
      <span className="visually-hidden"> key {keyId}</span>
    </>
  );
  return (
    <div className="row">
      {isOperator && (
        <DialogAction
          label={renderLabel('Rotate')}
          buttonClass="small"
          disabled={state !== 'active'}
          title={`Rotate key ${keyId}`}
          submitLabel="Make the new key"
          successContent={renderToken}
          onSubmit={(field) => callApi('rotateKey', { keyId, overlapHours: Number(field('hours')) })}
        >
          <Input
            label="Hours for which the old key still works"
            name="hours"
            type="number"
            min={1}
            max={720}
            defaultValue={24}
            required
          />
        </DialogAction>
      )}
      <DialogAction
        label={renderLabel('Revoke')}
        buttonClass="small"
        title={`Revoke key ${keyId}`}
        submitLabel="Revoke"
        onSubmit={(getField) => callApi('revokeKey', { keyId, force: getField('force') !== '' })}
      >
        {isLastOperatorKey && (
          <Choice
            type="checkbox"
            name="force"
            required
            label="Revoke the last operator key"
            hint="Unless a group has the operator role, only someone with access to the server can make another."
          />
        )}
        <p className="muted">It stops working, and whoever signed in with it is signed out. This cannot be undone.</p>
      </DialogAction>
    </div>
  );
}

export function KeysPage() {
  const { isOperator } = useCurrentUser();
  return (
    <Page
      title="Keys"
      description={`A key sends spans, calls the API or signs in here.${isOperator ? '' : ' The operator makes new ones.'}`}
      actions={
        isOperator && (
          <>
            <PrincipalPicker />
            <CreateKey />
          </>
        )
      }
    >
      <Card>
        <QueryResult query={useAllPages('listKeys', { principal: useScope() })}>
          {(keys) => (
            <Table
              label="Keys"
              rows={keys}
              getRowKey={({ id }) => id}
              empty={<p className="muted">This principal has no key.</p>}
              columns={[
                {
                  header: 'Key',
                  cell: ({ id, label, hint, endsAt }) => (
                    <>
                      <strong>{label ?? id}</strong>{' '}
                      {endsAt && <Badge tone="warn">Ends {formatRelative(endsAt)}</Badge>}
                      <Detail>
                        {label && `${id} · `}
                        <code>…{hint}</code>
                      </Detail>
                    </>
                  ),
                },
                { header: 'Role', cell: ({ role }) => ROLES[role][0] },
                isOperator && {
                  header: 'Speaks for',
                  cell: ({ principal }) => (principal ? <Principal name={principal} /> : 'Everyone'),
                },
                { header: 'Made', cell: ({ createdAt }) => formatDate(createdAt) },
                { header: 'Last used', cell: ({ lastUsedAt }) => (lastUsedAt ? formatRelative(lastUsedAt) : 'Never') },
                { header: 'Actions', hideHeader: true, cell: (row) => <KeyActions row={row} keys={keys} /> },
              ]}
            />
          )}
        </QueryResult>
      </Card>
    </Page>
  );
}
