import { type Command, Option } from 'commander';
import type { OperationInput } from '../../api/operations/index.js';
import { createPeriodOption, createPrincipalOption, defineCommand } from '../command.js';
import { createLimitOption, printList } from '../lists.js';
import { printResult } from '../output.js';
import { openSession, runOperation } from '../session.js';
import { renderFinding, renderFindings } from '../views/findings.js';

export function addFindingsCommand(program: Command): void {
  const findings = defineCommand(
    program,
    'findings',
    'List, inspect and close findings: leaks, drift and anomalous scores',
    ['findings list', 'findings show finding-b52f031f6d9898bc'],
  );

  defineCommand(findings, 'list', 'List findings, most severe first', [
    'findings list --kind credential_leak',
    'findings list --state all --sort newest',
  ])
    .addOption(createPeriodOption())
    .addOption(createPrincipalOption("only findings that involve this principal's spans"))
    .addOption(
      new Option('--kind <kind>', 'only findings of this kind').choices([
        'credential_leak',
        'prompt_leak',
        'tool_drift',
        'score',
      ]),
    )
    .addOption(
      new Option('--state <state>', 'only findings in this state')
        .choices(['open', 'dismissed', 'all'])
        .default('open'),
    )
    .addOption(new Option('--sort <order>', 'the sort order').choices(['severity', 'newest']))
    .addOption(createLimitOption())
    .action(async ({ limit, ...filter }: OperationInput<'listFindings'>) => {
      const { call } = await openSession();
      await printList({
        fetchPage: (page) => call('listFindings', { ...filter, ...page }),
        render: renderFindings,
        emptyMessage: 'No findings match.',
        limit,
      });
    });

  defineCommand(
    findings,
    'show <finding>',
    'Show a finding: its causes, their echoes, and the cost of the affected calls',
    ['findings show finding-b52f031f6d9898bc'],
  ).action(async (findingId: string) => printResult(await runOperation('getFinding', { findingId }), renderFinding));

  defineCommand(findings, 'dismiss <finding>', 'Close a finding. Drift that continues is reported again.', [
    'findings dismiss finding-b52f031f6d9898bc --reason "the key was rotated"',
  ])
    .requiredOption('--reason <text>', 'the reason, recorded with the finding')
    .action(async (findingId: string, { reason }: { reason: string }) => {
      await printResult(await runOperation('dismissFinding', { findingId, reason }), ({ id }) => `${id} is dismissed.`);
    });

  defineCommand(findings, 'accept-drift <finding>', "Accept a drift as the tool's new baseline", [
    'findings accept-drift finding-b52f031f6d9898bc --reason "the API takes both"',
  ])
    .option('--reason <text>', 'the reason, recorded with the finding')
    .action(async (findingId: string, { reason }: { reason?: string }) => {
      const accepted = await runOperation('acceptDrift', { findingId, reason });
      await printResult(accepted, ({ id, tool }) => `${id} is closed, and the drift is now the baseline for ${tool}.`);
    });
}
