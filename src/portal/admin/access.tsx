import { useState } from 'react';
import { buildDownloadUrl, callApi, useApi, usePagedList } from '../api/client.js';
import { formatTime } from '../format.js';
import { formatRole, type Role } from '../shell/session.js';
import { DownloadLink } from '../ui/download-link.js';
import { usePrincipalNames } from '../ui/filters.js';
import { DialogAction, Input, Select } from '../ui/forms.js';
import { Card, Page } from '../ui/layout.js';
import { PagedQueryResult, QueryResult } from '../ui/states.js';
import { Detail, Table } from '../ui/table.js';

function AddGroupRole() {
  const [role, setRole] = useState<Role['role']>('principal');
  const principalNames = usePrincipalNames();
  return (
    <DialogAction
      label="Give a group a role"
      buttonClass="primary"
      title="Give a group a role"
      submitLabel="Give the role"
      onSubmit={(getField) =>
        callApi('addGroupRole', { group: getField('group'), role, principal: getField('principal') || undefined })
      }
    >
      <Input label="Group" name="group" required hint="Its name or id, exactly as the identity provider sends it." />
      <Select label="Role" value={role} onChange={(event) => setRole(event.target.value as Role['role'])}>
        <option value="principal">Acts for one principal</option>
        <option value="viewer">Viewer: only reads</option>
        <option value="operator">Operator: sees and does everything</option>
      </Select>
      {role !== 'operator' && (
        <Select label="Principal" name="principal" required={role === 'principal'}>
          <option value="">{role === 'viewer' ? 'Every principal' : 'Choose one'}</option>
          {principalNames.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </Select>
      )}
    </DialogAction>
  );
}

function GroupRoles() {
  return (
    <Card title="Groups" description="With single sign-on, a person has the roles of their groups, and no others.">
      <QueryResult query={useApi('listGroupRoles', {})}>
        {({ items }) => (
          <Table
            label="Groups"
            rows={items}
            getRowKey={({ id }) => id}
            empty={<p className="muted">No group has a role, so only keys can sign in.</p>}
            columns={[
              { header: 'Group', cell: ({ group }) => group },
              { header: 'Role', cell: formatRole },
              {
                header: 'Actions',
                hideHeader: true,
                cell: (row) => (
                  <DialogAction
                    label="Remove"
                    buttonClass="small"
                    title={`Remove a role of ${row.group}`}
                    submitLabel="Remove"
                    onSubmit={() => callApi('removeGroupRole', { groupRoleId: row.id })}
                  >
                    <p className="muted">
                      Its members lose the role “{formatRole(row)}” at once. That includes you, if you have it through
                      this group.
                    </p>
                  </DialogAction>
                ),
              },
            ]}
          />
        )}
      </QueryResult>
    </Card>
  );
}

const formatDetails = (details: Record<string, unknown>): string =>
  Object.entries(details)
    .map(([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`)
    .join(' · ');

function AuditTrail() {
  return (
    <Card
      title="Audit trail"
      description="Sign-ins and changes, newest first."
      actions={<DownloadLink url={buildDownloadUrl('exportAudit', {})}>CSV</DownloadLink>}
    >
      <PagedQueryResult query={usePagedList('listAuditEntries', { limit: 20 })}>
        {(entries) => (
          <Table
            label="Audit trail"
            rows={entries}
            initialRowCount={Infinity}
            getRowKey={({ id }) => id}
            columns={[
              {
                header: 'Action',
                cell: ({ action, details }) => (
                  <>
                    {action}
                    <Detail>{formatDetails(details)}</Detail>
                  </>
                ),
              },
              {
                header: 'By',
                cell: ({ actor, subject }) => (
                  <>
                    {actor}
                    <Detail>{subject}</Detail>
                  </>
                ),
              },
              { header: 'From', cell: ({ address }) => address },
              { header: 'Time', cell: ({ at }) => formatTime(at) },
            ]}
          />
        )}
      </PagedQueryResult>
    </Card>
  );
}

export function AccessPage() {
  return (
    <Page title="Access and audit" description="Who can sign in, and what they did." actions={<AddGroupRole />}>
      <GroupRoles />
      <AuditTrail />
    </Page>
  );
}
