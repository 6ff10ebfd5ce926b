import type { Command } from 'commander';
import { formatCount, formatPlural } from '../../common/format.js';
import { createPeriodOption, createPrincipalOption, defineCommand } from '../command.js';
import { renderTable } from '../layout.js';
import { createLimitOption, printList } from '../lists.js';
import { printResult } from '../output.js';
import { applyRuleChange } from '../rule-change.js';
import { openSession, runOperation } from '../session.js';

export function addDeadLettersCommand(program: Command): void {
  const parent = defineCommand(program, 'set-aside', 'List, retry and dismiss spans that could not be processed', [
    'set-aside list',
    'set-aside retry',
  ]);

  defineCommand(parent, 'list', 'List set-aside spans, newest first', ['set-aside list --principal writer'])
    .addOption(createPrincipalOption("only this principal's spans"))
    .addOption(createLimitOption())
    .addOption(createPeriodOption())
    .action(async ({ principal, period, limit }: { principal?: string; period?: string; limit?: number }) => {
      const { call } = await openSession();
      await printList({
        fetchPage: (page) => call('listSetAside', { principal, period, ...page }),
        render: (items) =>
          renderTable(items, [
            { title: 'Id', cell: ({ id }) => id, optional: true },
            { title: 'Month', cell: (item) => item.period, optional: true },
            { title: 'Principal', cell: (item) => item.principal ?? '' },
            { title: 'Trace', cell: ({ traceId }) => traceId ?? '' },
            { title: 'Span', cell: ({ spanId }) => spanId ?? '', optional: true },
            { title: 'Spans', cell: ({ spans }) => formatCount(spans), alignRight: true },
            { title: 'Reason', cell: ({ reason, retryable }) => `${reason}${retryable ? ' (can be retried)' : ''}` },
            {
              title: 'Dismissed',
              cell: ({ dismissal }) => (dismissal ? `by ${dismissal.actor}: ${dismissal.reason}` : ''),
            },
          ]),
        emptyMessage: 'No span has been set aside.',
        limit,
      });
    });

  defineCommand(
    parent,
    'dismiss [id]',
    'Accept that set-aside spans will not be billed: one entry, or all of a month',
    ['set-aside dismiss --period 2026-11 --reason "A load test with broken ids"'],
  )
    .addOption(createPeriodOption())
    .requiredOption('--reason <text>', 'why they need not be billed')
    .action(async (id: string | undefined, options: { period?: string; reason: string }) =>
      printResult(
        await runOperation('dismissSetAside', { id, ...options }),
        ({ spans }) => `Dismissed ${formatPlural(spans, 'span')}.`,
      ),
    );

  defineCommand(
    parent,
    'retry',
    'Retry the set-aside spans that are stored. Others must be corrected and sent again.',
    ['set-aside retry'],
  ).action(() =>
    applyRuleChange(
      async (call) => ({ tracesToRework: (await call('retrySetAside', {})).packs }),
      ({ tracesToRework }) =>
        tracesToRework > 0 ? 'The set-aside spans are pending again.' : 'There is nothing to retry.',
    ),
  );
}
