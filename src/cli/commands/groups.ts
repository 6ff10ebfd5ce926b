import { type Command, Option } from 'commander';
import type { OperationOutput } from '../../api/operations/index.js';
import { UserError } from '../../common/errors.js';
import { defineCommand, parseIntegerArgument } from '../command.js';
import { renderTable } from '../layout.js';
import { type Lines, printResult } from '../output.js';
import { runOperation } from '../session.js';

type GroupRole = OperationOutput<'addGroupRole'>;

const describeRole = ({ role, principal }: GroupRole): string =>
  ({
    principal: `acts for ${principal}`,
    viewer: `reads ${principal ?? 'everything'}`,
    operator: 'administers the ledger',
  })[role];

const renderGroupRoles = (groupRoles: GroupRole[]): Lines =>
  groupRoles.length === 0
    ? 'No group has a role, so nobody can use single sign-on.'
    : renderTable(groupRoles, [
        { title: 'Id', cell: ({ id }) => String(id) },
        { title: 'Group', cell: ({ group }) => group },
        { title: 'Role', cell: describeRole },
      ]);

export function addGroupsCommand(program: Command): void {
  const groups = defineCommand(program, 'groups', "Give roles to the identity provider's groups", ['groups list']);

  defineCommand(groups, 'add <group>', 'Give a role to everyone in a group', [
    'groups add search-leads --principal search',
    'groups add finance --viewer',
  ])
    .option('--principal <name>', 'its members act for this principal')
    .option('--viewer', 'its members only read: everything, or with --principal one principal')
    .addOption(new Option('--operator', 'its members administer the ledger').conflicts(['principal', 'viewer']))
    .action(
      async (
        group: string,
        { principal, viewer, operator }: { principal?: string; viewer?: true; operator?: true },
      ) => {
        if (!principal && !viewer && !operator) {
          throw new UserError('invalid', "Specify the group's role: --principal NAME, --viewer or --operator.");
        }
        const role = operator ? 'operator' : viewer ? 'viewer' : 'principal';
        await printResult(
          await runOperation('addGroupRole', { group, role, principal }),
          (added) => `Group ${added.group} ${describeRole(added)}.`,
        );
      },
    );

  defineCommand(groups, 'list', 'List the roles of groups', ['groups list']).action(async () =>
    printResult((await runOperation('listGroupRoles', {})).items, renderGroupRoles),
  );

  defineCommand(groups, 'remove <id>', 'Take a role from a group, immediately', ['groups remove 3']).action(
    async (id: string) => {
      const removed = await runOperation('removeGroupRole', { groupRoleId: parseIntegerArgument(id) });
      await printResult(removed, (groupRole) => `Group ${groupRole.group} no longer ${describeRole(groupRole)}.`);
    },
  );
}
