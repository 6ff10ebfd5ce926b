import type { Command } from 'commander';
import type { OperationOutput } from '../../api/operations/index.js';
import { defineCommand, parseDayArgument } from '../command.js';
import { renderTable } from '../layout.js';
import { type Lines, printResult } from '../output.js';
import { runOperation } from '../session.js';

const renderMemberships = (items: OperationOutput<'listDepartments'>['items']): Lines =>
  items.length === 0
    ? 'There are no memberships.'
    : renderTable(items, [
        { title: 'Department', cell: (item) => item.department },
        { title: 'Principal', cell: (item) => item.principal },
        { title: 'From', cell: (item) => item.from },
        { title: 'Until', cell: (item) => item.until ?? '' },
      ]);

async function assignDepartment(
  principal: string,
  department: string | null,
  { from }: { from: string },
): Promise<void> {
  await printResult((await runOperation('assignDepartment', { principal, department, from })).items, renderMemberships);
}

export function addDepartmentsCommand(program: Command): void {
  const example = 'departments assign search Product --from 2026-11-01';
  const parent = defineCommand(program, 'departments', 'Group principals into departments', [example]);

  defineCommand(parent, 'assign <principal> <department>', 'Put a principal in a department', [example])
    .requiredOption('--from <day>', 'its first day in the department', parseDayArgument)
    .action(assignDepartment);

  defineCommand(parent, 'unassign <principal>', 'Take a principal out of its department', [
    'departments unassign search --from 2027-01-01',
  ])
    .requiredOption('--from <day>', 'its first day in no department', parseDayArgument)
    .action((principal: string, options: { from: string }) => assignDepartment(principal, null, options));

  defineCommand(parent, 'list', 'List departments and their members', ['departments list']).action(async () =>
    printResult((await runOperation('listDepartments', {})).items, renderMemberships),
  );
}
