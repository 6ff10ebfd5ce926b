import { Building2 } from 'lucide-react';
import { callApi, useApi } from '../api/client.js';
import { formatDate } from '../format.js';
import { usePrincipalNames } from '../ui/filters.js';
import { DialogAction, Input, Select } from '../ui/forms.js';
import { Card, Page } from '../ui/layout.js';
import { Principal } from '../ui/principal.js';
import { EmptyState, QueryResult } from '../ui/states.js';
import { Table } from '../ui/table.js';

const AssignAction = () => (
  <DialogAction
    label="Assign a principal"
    buttonClass="primary"
    title="Assign a principal to a department"
    submitLabel="Assign"
    onSubmit={(getField) =>
      callApi('assignDepartment', {
        principal: getField('principal'),
        department: getField('department') || null,
        from: getField('from'),
      })
    }
  >
    <Select label="Principal" name="principal" required>
      {usePrincipalNames().map((name) => (
        <option key={name} value={name}>
          {name}
        </option>
      ))}
    </Select>
    <Input label="Department" name="department" hint="Leave it empty to take the principal out of its department." />
    <Input label="From" name="from" type="date" required hint="Its earlier costs stay where they are." />
  </DialogAction>
);

export const DepartmentsPage = () => (
  <Page
    title="Departments"
    description="Groups of principals, for spend, budgets and the journal."
    actions={<AssignAction />}
  >
    <Card>
      <QueryResult query={useApi('listDepartments', {})}>
        {({ items }) => (
          <Table
            label="Memberships"
            rows={items}
            getRowKey={({ principal, from }) => from + principal}
            empty={
              <EmptyState icon={Building2} title="No departments yet">
                A department exists from its first member.
              </EmptyState>
            }
            columns={[
              { header: 'Department', cell: ({ department }) => department },
              { header: 'Principal', cell: ({ principal }) => <Principal name={principal} /> },
              { header: 'From', cell: ({ from }) => formatDate(from) },
              { header: 'Until', cell: ({ until }) => (until ? formatDate(until) : '–') },
            ]}
          />
        )}
      </QueryResult>
    </Card>
  </Page>
);
