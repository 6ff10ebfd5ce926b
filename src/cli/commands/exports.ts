import { type Command, Option } from 'commander';
import { defineCommand } from '../command.js';
import { streamToStdout } from '../output.js';
import { runOperation } from '../session.js';
import { createCurrencyOption, createRequiredPeriodOption, rejectJsonOutput } from './statements.js';

const EXPORTS = [
  ['focus', 'exportFocus', "Write a month's bookings as FOCUS 1.3 cost and usage"],
  ['journal', 'exportJournal', 'Write a balanced journal entry, with cost centres'],
  ['calls', 'exportCalls', 'Write every call billed in a month'],
] as const;

export function addExportCommand(program: Command): void {
  const formatExample = (name: string) => `export ${name} --period 2026-11 > ${name}.csv`;
  const parent = defineCommand(program, 'export', 'Write CSV for FinOps tools, accounting or audit', [
    formatExample('focus'),
  ]);
  for (const [name, operation, description] of EXPORTS) {
    const command = defineCommand(parent, name, description, [formatExample(name)])
      .addOption(createRequiredPeriodOption())
      .option('--principal <name>', "only this principal's rows")
      .action(async (input: { period: string; principal?: string }) => {
        rejectJsonOutput(`\`export ${name}\``);
        await streamToStdout((await runOperation(operation, input)).body);
      });
    if (name !== 'journal') continue;
    command
      .addOption(createCurrencyOption())
      .addOption(new Option('--by <line>', 'one line for each').choices(['principal', 'department']));
  }
}
