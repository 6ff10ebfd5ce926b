import type { Command } from 'commander';
import { describeReset } from '../../common/baseline-text.js';
import { createPrincipalOption, defineCommand, parseDayArgument } from '../command.js';
import { wrapText } from '../layout.js';
import { createLimitOption, printList } from '../lists.js';
import { printDiagnostic, printResult, sanitizeStrings } from '../output.js';
import { applyRuleChange } from '../rule-change.js';
import { openSession } from '../session.js';
import { renderBaseline, renderBaselines } from '../views/baseline.js';

const EXAMPLE_ID = 'i3f9a1c0b7e21-9c01d2aa';

async function resetBaseline(baselineId: string, { from: fromDay, dryRun }: { from?: string; dryRun?: boolean }) {
  const previewInput = { baselineId, fromDay, dryRun: true };
  if (dryRun) {
    const { call } = await openSession();
    return printResult(await call('resetBaseline', previewInput), (preview) => wrapText(describeReset(preview)));
  }
  return applyRuleChange(
    async (call) => {
      const preview = await call('resetBaseline', previewInput);
      printDiagnostic(describeReset(sanitizeStrings(preview)));
      return call('resetBaseline', { baselineId, fromDay: preview.fromDay });
    },
    (reset) => `Reset the baseline from ${reset.fromDay}.`,
  );
}

export function addBaselinesCommand(program: Command): void {
  const baselines = defineCommand(program, 'baselines', 'Show what each call site normally takes', [
    'baselines list',
    `baselines show ${EXAMPLE_ID}`,
  ]);

  defineCommand(baselines, 'list', 'List learned baselines', ['baselines list --principal writer'])
    .addOption(createPrincipalOption("only this principal's call sites"))
    .addOption(createLimitOption())
    .action(async ({ principal, limit }: { principal?: string; limit?: number }) => {
      const { call } = await openSession();
      await printList({
        fetchPage: (page) => call('listBaselines', { principal, ...page }),
        render: renderBaselines,
        emptyMessage: 'No call site has been observed.',
        limit,
      });
    });

  defineCommand(baselines, 'show <id>', "Show a baseline's distribution and latest days", [
    `baselines show ${EXAMPLE_ID}`,
  ]).action(async (baselineId: string) => {
    const { call } = await openSession();
    await printResult(await call('getBaseline', { baselineId }), renderBaseline);
  });

  defineCommand(
    baselines,
    'reset <id>',
    'Accept what a call site now takes as normal, and learn again. Undecided holds from that day are released, and the emitter pays them.',
    [`baselines reset ${EXAMPLE_ID} --dry-run`, `baselines reset ${EXAMPLE_ID} --from 2026-11-12`],
  )
    .option('--from <day>', 'the first day to learn from (default: the latest day that has a call)', parseDayArgument)
    .option('--dry-run', 'only show the amount that would be released')
    .action(resetBaseline);
}
