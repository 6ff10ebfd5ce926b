import { type Command, Option } from 'commander';
import type { OperationOutput } from '../../api/operations/index.js';
import { formatExactUsd } from '../../common/money.js';
import { defineCommand, parseIntegerArgument, parseUsdArgument, readJsonFile } from '../command.js';
import { formatHeading, renderFields, renderTable, renderTruncatedList } from '../layout.js';
import { createLimitOption, printList } from '../lists.js';
import { joinBlocks, type Lines, printResult } from '../output.js';
import { applyRuleChange } from '../rule-change.js';
import { fetchAllPages, openSession, runOperation } from '../session.js';
import { formatTimestamp } from '../text.js';

type Principal = OperationOutput<'listPrincipals'>['items'][number];
type PrincipalDetail = OperationOutput<'getPrincipal'> & { signingKeys?: OperationOutput<'listSigningKeys'>['items'] };

const MAX_CHANGES_SHOWN = 10;

const describeStandingDecisions = ({ acceptsQuarantine, acceptsClaimsUpToUsd: limit }: Principal): string =>
  [acceptsQuarantine && 'its quarantine', limit && `witnessed claims up to ${formatExactUsd(limit)} a period`]
    .filter(Boolean)
    .join(', and ');

const describeStatus = ({ mergedInto, archivedAt }: Principal): string =>
  mergedInto ? `merged into ${mergedInto}` : archivedAt ? 'archived' : '';

const renderPrincipal = (principal: PrincipalDetail): Lines =>
  joinBlocks(
    [
      formatHeading(principal.name),
      renderFields([
        ['Cost centre', principal.costCentre],
        ['Provider', principal.paysProvider ? 'pays its own' : undefined],
        ['Status', describeStatus(principal)],
        ['Last span', principal.lastSeenAt && formatTimestamp(principal.lastSeenAt)],
        ['Accepts at close', describeStandingDecisions(principal) || 'nothing'],
        ...(principal.signingKeys ?? []).map(({ id, jwk }) => [`Signing key ${id}`, jwk.x] as const),
      ]),
    ],
    renderTruncatedList(principal.changes, MAX_CHANGES_SHOWN, (changes) =>
      renderTable(changes, [
        { title: 'Changed', cell: ({ at }) => formatTimestamp(at) },
        { title: 'By', cell: ({ actor }) => actor },
        {
          title: 'To',
          cell: ({ change }) =>
            Object.entries(change)
              .map(([name, value]) => `${name} ${value ?? 'none'}`)
              .join(', '),
        },
      ]),
    ),
  );

async function addSigningKey(principal: string, file: string): Promise<void> {
  // Validate locally, so that a private key passed by mistake is never sent to the server.
  const jwk = (await import('../../attribution/jwk.js')).parsePublicJwk(await readJsonFile(file));
  await applyRuleChange(
    (call) => call('addSigningKey', { principal, jwk }),
    () => 'Registered the key.',
  );
}

interface StandingDecisionOptions {
  acceptQuarantine?: boolean;
  acceptClaimsUpTo?: string;
  acceptClaims?: boolean;
}

async function setStandingDecisions(
  principal: string,
  { acceptQuarantine, acceptClaimsUpTo, acceptClaims }: StandingDecisionOptions,
) {
  const acceptsClaimsUpToUsd = acceptClaims === false ? null : acceptClaimsUpTo;
  const input = { principal, acceptsQuarantine: acceptQuarantine, acceptsClaimsUpToUsd };
  await printResult(await runOperation('setStandingAnswers', input), renderPrincipal);
}

export function addPrincipalsCommand(program: Command): void {
  const principals = defineCommand(
    program,
    'principals',
    'List principals, and set their standing answers and signing keys',
    ['principals list', 'principals answers writer --accept-quarantine'],
  );

  defineCommand(principals, 'list', 'List principals', ['principals list'])
    .addOption(createLimitOption())
    .option('--all', 'include archived and merged principals')
    .action(async ({ all, limit }: { all?: boolean; limit?: number }) => {
      const { call } = await openSession();
      await printList({
        fetchPage: (page) => call('listPrincipals', { all, ...page }),
        render: (items) =>
          renderTable(items, [
            { title: 'Principal', cell: ({ name }) => name },
            { title: 'Cost centre', cell: ({ costCentre }) => costCentre ?? '' },
            { title: 'Last span', cell: ({ lastSeenAt }) => (lastSeenAt ? formatTimestamp(lastSeenAt) : '') },
            { title: 'Status', cell: describeStatus },
            { title: 'Accepts at close', cell: describeStandingDecisions },
          ]),
        emptyMessage: 'There are no principals yet. A principal is created by its first span or key.',
        limit,
      });
    });

  defineCommand(principals, 'show <principal>', 'Show a principal', ['principals show writer']).action(
    async (principal: string) => {
      const { call } = await openSession();
      const detail = await call('getPrincipal', { principal });
      const signingKeys = await fetchAllPages((page) => call('listSigningKeys', { principal, ...page }));
      await printResult<PrincipalDetail>({ ...detail, signingKeys }, renderPrincipal);
    },
  );

  defineCommand(principals, 'add <principal>', 'Add a principal before its first span or key', [
    'principals add writer',
  ]).action(async (principal: string) =>
    printResult(await runOperation('createPrincipal', { principal }), renderPrincipal),
  );

  defineCommand(principals, 'set <principal>', "Set a principal's cost centre, or that it pays its own provider", [
    'principals set writer --cost-centre CC-4100',
    'principals set partner --pays-provider',
  ])
    .option('--cost-centre <code>', 'shown in statements and exports; an empty value clears it')
    .option('--pays-provider', 'its calls are on its own provider account, in every period that is not closed')
    .option('--no-pays-provider', 'bill it for its calls again')
    .action(
      async (principal: string, { costCentre, paysProvider }: { costCentre?: string; paysProvider?: boolean }) => {
        const input = { principal, costCentre: costCentre === '' ? null : costCentre, paysProvider };
        await printResult(await runOperation('updatePrincipal', input), renderPrincipal);
      },
    );

  for (const [name, operation, description] of [
    ['rename', 'renamePrincipal', 'Bill a principal under a new name. Its agents and issued statements do not change.'],
    ['merge', 'mergePrincipal', "Bill a principal's charges to another. Issued statements do not change."],
  ] as const) {
    defineCommand(principals, `${name} <principal> <target>`, description, [`principals ${name} serach search`]).action(
      async (principal: string, target: string) =>
        printResult(
          await runOperation(operation, { principal, target }),
          () => `${principal} is billed as ${target} in every period that is not closed.`,
        ),
    );
  }

  for (const [name, archived, description] of [
    ['archive', true, 'Hide a principal. It gets a statement only if it has a charge or a case.'],
    ['unarchive', false, 'List an archived principal again'],
  ] as const) {
    defineCommand(principals, `${name} <principal>`, description, [`principals ${name} writer`]).action(
      async (principal: string) =>
        printResult(await runOperation('updatePrincipal', { principal, archived }), renderPrincipal),
    );
  }

  defineCommand(
    principals,
    'answers <principal>',
    'Set which cases are accepted automatically for a principal before each close',
    [
      'principals answers writer --accept-quarantine --accept-claims-up-to 50',
      'principals answers writer --no-accept-claims',
    ],
  )
    .option('--accept-quarantine', 'accept its quarantined calls')
    .option('--no-accept-quarantine', 'stop accepting its quarantined calls')
    .option('--accept-claims-up-to <usd>', 'accept witnessed claims up to this total per period', parseUsdArgument)
    .addOption(new Option('--no-accept-claims', 'stop accepting claims').conflicts('acceptClaimsUpTo'))
    .action(setStandingDecisions);

  defineCommand(
    principals,
    'add-key <principal> <file>',
    'Register a public key (an Ed25519 JWK) for signed manifests',
    ['principals add-key retriever retriever.public.json'],
  ).action(addSigningKey);

  defineCommand(principals, 'remove-key', 'Remove a public key', ['principals remove-key 3'])
    .argument('<id>', 'the id shown by `principals show`', parseIntegerArgument)
    .action((signingKeyId: number) =>
      applyRuleChange(
        (call) => call('removeSigningKey', { signingKeyId }),
        () => `Removed signing key ${signingKeyId}.`,
      ),
    );
}
