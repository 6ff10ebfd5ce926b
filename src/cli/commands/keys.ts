import { type Command, Option } from 'commander';
import type { OperationOutput } from '../../api/operations/index.js';
import { UserError } from '../../common/errors.js';
import { defineCommand, parseIntegerArgument } from '../command.js';
import { renderTable, wrapText } from '../layout.js';
import { joinBlocks, type Lines, printResult } from '../output.js';
import { fetchAllPages, openSession, runOperation } from '../session.js';
import { bold, formatTimestamp } from '../text.js';

type Key = OperationOutput<'listKeys'>['items'][number];

interface RoleOptions {
  principal?: string;
  sendOnly?: boolean;
  collector?: boolean;
  viewer?: boolean;
  operator?: boolean;
}

function getRole({ principal, sendOnly, collector, viewer, operator }: RoleOptions): Key['role'] {
  if (viewer) return 'viewer';
  if (collector) return 'collector';
  if (operator) return 'operator';
  if (principal !== undefined) return sendOnly ? 'send-only' : 'principal';
  throw new UserError('invalid', "Specify the key's role: --principal NAME, --collector, --viewer or --operator.");
}

const describePermissions = ({ role, principal }: Key): string =>
  ({
    principal: `sends spans, reads charges and decides cases as ${principal}`,
    'send-only': `only sends spans, as ${principal}`,
    collector: 'only sends spans, for any principal',
    viewer: `only reads, for ${principal ?? 'every principal'}`,
    operator: 'administers the ledger',
  })[role];

const renderNewKey = (key: Key & { token: string }): Lines =>
  joinBlocks(
    wrapText(`Key ${key.id} ${describePermissions(key)}. Its token is shown only once:`),
    `  ${bold(key.token)}`,
    'Send it in the header "Authorization: Bearer TOKEN".',
  );

const renderKeys = (keys: Key[]): Lines =>
  keys.length === 0
    ? 'There are no keys.'
    : renderTable(keys, [
        { title: 'Key', cell: (key) => key.id },
        { title: 'Role', cell: (key) => key.role },
        { title: 'Principal', cell: (key) => key.principal ?? '' },
        { title: 'Label', cell: (key) => key.label ?? '' },
        { title: 'Token', cell: (key) => `…${key.hint}` },
        { title: 'Last used', cell: (key) => key.lastUsedAt?.slice(0, 10) ?? 'never' },
        {
          title: 'Ends',
          cell: (key) => (key.state === 'revoked' ? key.state : key.endsAt ? formatTimestamp(key.endsAt) : ''),
        },
      ]);

export function addKeysCommand(program: Command): void {
  const keys = defineCommand(program, 'keys', 'Create, rotate and revoke keys', [
    'keys create --operator',
    'keys list',
  ]);

  defineCommand(keys, 'create', 'Create a key, and print its token once', [
    'keys create --principal search --send-only',
    'keys create --principal search --label "search on-call"',
    'keys create --collector --json | jq -r .token',
  ])
    .option('--principal <name>', 'a key that acts as this principal')
    .option('--send-only', 'with --principal: the key can only send spans')
    .addOption(
      new Option('--collector', 'a key that can only send spans, for any principal').conflicts([
        'principal',
        'operator',
      ]),
    )
    .addOption(
      new Option('--viewer', 'a key that only reads: everything, or with --principal one principal').conflicts([
        'sendOnly',
        'collector',
        'operator',
      ]),
    )
    .addOption(new Option('--operator', 'a key that administers the ledger').conflicts(['principal', 'sendOnly']))
    .option('--label <text>', 'who or what uses it, for the audit trail')
    .action(async (options: RoleOptions & { label?: string }) => {
      const { principal, label } = options;
      await printResult(await runOperation('createKey', { role: getRole(options), principal, label }), renderNewKey);
    });

  defineCommand(keys, 'list', 'List keys, without their tokens', [
    'keys list',
    'keys list --principal search --revoked',
  ])
    .option('--principal <name>', "only this principal's keys")
    .option('--revoked', 'include revoked keys')
    .action(async ({ principal, revoked }: { principal?: string; revoked?: boolean }) => {
      const { call } = await openSession();
      await printResult(
        await fetchAllPages((page) => call('listKeys', { principal, includeRevoked: revoked, ...page })),
        renderKeys,
      );
    });

  defineCommand(keys, 'rotate <key>', 'Replace a key. The old key stays valid during the overlap.', [
    'keys rotate K3',
    'keys rotate K3 --overlap-hours 0',
  ])
    .option('--overlap-hours <hours>', 'how long the old key stays valid (default: 24)', parseIntegerArgument)
    .action(async (keyId: string, options: { overlapHours?: number }) => {
      await printResult(await runOperation('rotateKey', { keyId, ...options }), (key) =>
        joinBlocks(
          renderNewKey(key),
          key.replaces.endsAt && `Key ${keyId} stops working at ${formatTimestamp(key.replaces.endsAt)}.`,
        ),
      );
    });

  defineCommand(keys, 'revoke <key>', 'Revoke a key immediately', ['keys revoke K3'])
    .option('--force', 'revoke it even if it is the last operator key')
    .action(async (keyId: string, { force }: { force?: boolean }) => {
      await printResult(await runOperation('revokeKey', { keyId, force }), (key) => `Key ${key.id} is revoked.`);
    });
}
