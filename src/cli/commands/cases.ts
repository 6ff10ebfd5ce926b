import { type Command, Option } from 'commander';
import type { OperationInput } from '../../api/operations/index.js';
import { CASE_STATES } from '../../cases/types.js';
import { CASE_KINDS } from '../../ledger/holds.js';
import { createPeriodOption, createPrincipalOption, defineCommand } from '../command.js';
import { createLimitOption, printList } from '../lists.js';
import { printResult } from '../output.js';
import { getViewer, openSession } from '../session.js';
import { renderCase, renderCaseCalls, renderCases } from '../views/case-detail.js';
import { addDecisionCommands } from './decisions.js';

async function printCase(caseId: string): Promise<void> {
  const session = await openSession();
  const [caseDetail, viewer] = await Promise.all([session.call('getCase', { caseId }), getViewer(session)]);
  let workflowId: string | undefined;
  if (session.ledger) {
    const [{ findLedgerIdentity }, workflowNames] = await Promise.all([
      import('../../database/connection.js'),
      import('../../workflows/names.js'),
    ]);
    workflowId = workflowNames.getCaseWorkflowId(
      workflowNames.getTaskQueue((await findLedgerIdentity(session.ledger.db)).id),
      caseDetail.id,
    );
  }
  await printResult({ ...caseDetail, workflowId }, (result) => renderCase(result, viewer));
}

export function addCasesCommand(program: Command): void {
  const cases = defineCommand(program, 'cases', 'List, inspect and decide cases', [
    'cases list',
    'cases show C1',
    'cases accept C1 --as retriever',
  ]);

  defineCommand(cases, 'list', 'List cases', [
    'cases list --my-turn',
    'cases list --state open --period 2026-11 --json',
  ])
    .addOption(createPeriodOption())
    .addOption(createPrincipalOption('only cases that this principal is a party to'))
    .addOption(new Option('--state <state>', 'only cases in this state').choices([...CASE_STATES, 'unsettled']))
    .addOption(new Option('--kind <kind>', 'only cases of this kind').choices(CASE_KINDS))
    .option('--my-turn', 'only cases that are waiting for you, or for --principal')
    .addOption(
      new Option('--sort <order>', 'the sort order (default: deadline)').choices(['deadline', 'amount', 'newest']),
    )
    .addOption(createLimitOption())
    .action(async ({ limit, ...filter }: OperationInput<'listCases'>) => {
      const { call } = await openSession();
      await printList({
        fetchPage: (page) => call('listCases', { ...filter, ...page }),
        render: renderCases,
        emptyMessage: 'No cases match.',
        limit,
        isPriority: filter.sort ? undefined : ({ state }) => state !== 'settled',
      });
    });

  defineCommand(cases, 'show <case>', 'Show a case: its claim, evidence, history and available decisions', [
    'cases show C1',
  ]).action(printCase);

  defineCommand(cases, 'calls <case>', "List a case's calls, largest held amount first", ['cases calls C1 --limit 10'])
    .addOption(createLimitOption())
    .action(async (caseId: string, { limit }: { limit?: number }) => {
      const { call } = await openSession();
      await printList({
        fetchPage: (page) => call('listCaseCalls', { caseId, ...page }),
        render: renderCaseCalls,
        emptyMessage: 'The case has no calls.',
        limit,
      });
    });

  addDecisionCommands(cases);
}
