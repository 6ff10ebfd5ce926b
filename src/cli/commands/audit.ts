import type { Command } from 'commander';
import type { OperationInput } from '../../api/operations/index.js';
import { createPeriodOption, defineCommand, parseIntegerArgument } from '../command.js';
import { renderTable } from '../layout.js';
import { printResult } from '../output.js';
import { fetchAllPages, openSession } from '../session.js';
import { formatTimestamp } from '../text.js';

export function addAuditCommand(program: Command): void {
  defineCommand(program, 'audit', 'List sign-ins and changes, newest first', [
    'audit --subject key:K3',
    'audit --period 2026-11 --limit 1000000 --json',
  ])
    .addOption(createPeriodOption())
    .option('--subject <subject>', 'only this key or person')
    .option('--limit <number>', 'the maximum number to list', parseIntegerArgument, 50)
    .action(async ({ limit, ...filter }: OperationInput<'listAuditEntries'>) => {
      const { call } = await openSession();
      const entries = await fetchAllPages((page) => call('listAuditEntries', { ...filter, ...page }), limit);
      await printResult(entries, (rows) =>
        rows.length === 0
          ? 'There are no entries.'
          : renderTable(rows, [
              { title: 'Time', cell: ({ at }) => formatTimestamp(at) },
              { title: 'Actor', cell: ({ actor }) => actor },
              { title: 'Action', cell: ({ action }) => action },
              { title: 'Details', cell: ({ details }) => JSON.stringify(details) },
            ]),
      );
    });
}
