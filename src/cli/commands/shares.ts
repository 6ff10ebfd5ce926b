import type { Command } from 'commander';
import type { OperationOutput } from '../../api/operations/index.js';
import {
  createPatternParser,
  createPrincipalOption,
  defineCommand,
  parseDayArgument,
  parseIntegerArgument,
} from '../command.js';
import { renderTable } from '../layout.js';
import { createLimitOption, printList } from '../lists.js';
import { applyRuleChange } from '../rule-change.js';
import { openSession } from '../session.js';

type Share = OperationOutput<'putShare'>['share'];

const parsePercentArgument = createPatternParser(
  /^(100(\.00?)?|\d{1,2}(\.\d{1,2})?)%?$/,
  'Expected a percentage from 0 to 100, such as 12.5.',
);
const parseBasisPoints = (text: string): number => Math.round(Number.parseFloat(parsePercentArgument(text)) * 100);
const formatSharePercent = ({ basisPoints }: Share): string => `${basisPoints / 100}%`;

const describeShare = (share: Share): string =>
  `${share.supplier} pays ${formatSharePercent(share)} of the context that ${share.emitter ?? 'any emitter'} inherits from it, ` +
  `from ${share.fromDay}${share.untilDay ? ` until ${share.untilDay}` : ''}.`;

interface ShareOptions {
  supplier?: string;
  emitter?: string;
  percent: number;
  from?: string;
  until?: string;
}

export function addSharesCommand(program: Command): void {
  const shares = defineCommand(
    program,
    'shares',
    'Set standing shares, by which a supplier pays part of the context that others inherit',
    ['shares set --supplier retriever --emitter writer --percent 25', 'shares list'],
  );

  defineCommand(shares, 'list', 'List standing shares', ['shares list --principal retriever'])
    .addOption(createPrincipalOption('only shares that this principal pays or can receive'))
    .addOption(createLimitOption())
    .action(async ({ principal, limit }: { principal?: string; limit?: number }) => {
      const { call } = await openSession();
      await printList({
        fetchPage: (page) => call('listShares', { principal, ...page }),
        render: (items) =>
          renderTable(items, [
            { title: 'Id', cell: ({ id }) => String(id) },
            { title: 'Supplier', cell: ({ supplier }) => supplier },
            { title: 'Emitter', cell: ({ emitter }) => emitter ?? '(any)' },
            { title: 'Share', cell: formatSharePercent, alignRight: true },
            { title: 'From', cell: ({ fromDay }) => fromDay },
            { title: 'Until', cell: ({ untilDay }) => untilDay ?? '' },
          ]),
        emptyMessage: 'There are no standing shares.',
        limit,
      });
    });

  defineCommand(shares, 'set', 'Agree to a standing share, as its supplier', [
    'shares set --supplier retriever --emitter writer --percent 25',
    'shares set --supplier retriever --percent 10 --from 2026-11-01',
  ])
    .requiredOption('--percent <number>', 'the percentage of the charge that the supplier pays', parseBasisPoints)
    .option('--supplier <principal>', 'operator only: the principal that pays')
    .option('--emitter <principal>', "only this emitter's calls (default: all emitters)")
    .option(
      '--from <day>',
      'the first day on which it applies (default: today, or tomorrow if it lowers the share)',
      parseDayArgument,
    )
    .option('--until <day>', 'the first day on which it no longer applies', parseDayArgument)
    .action(({ percent, from, until, ...parties }: ShareOptions) =>
      applyRuleChange(
        (call) => call('putShare', { ...parties, basisPoints: percent, fromDay: from, untilDay: until }),
        ({ share }) => describeShare(share),
      ),
    );

  defineCommand(shares, 'end', 'End a standing share', ['shares end 3', 'shares end 3 --until 2026-12-01'])
    .argument('<id>', 'the id shown by `shares list`', parseIntegerArgument)
    .option('--until <day>', 'the first day on which it no longer applies (default: tomorrow)', parseDayArgument)
    .action((shareId: number, { until }: { until?: string }) =>
      applyRuleChange(
        (call) => call('endShare', { shareId, untilDay: until }),
        ({ share }) => (share ? describeShare(share) : `Removed share ${shareId}.`),
      ),
    );
}
