import { createRequire } from 'node:module';
import { Command } from 'commander';
import { COMMAND_GROUPS } from './commands/index.js';
import { useJsonOutput } from './output.js';

const { version } = createRequire(import.meta.url)('spanledger/package.json') as { version: string };

const HELP_FOOTER = `
Examples:
  spanledger demo                       run the whole process on a sample month
  spanledger check traces.jsonl         price these spans without storing them
  spanledger reconcile traces.jsonl     post them to the ledger
  spanledger cases accept --help        show a command's options and examples

Environment:
  SPANLEDGER_HOME                   the data directory of the embedded servers
  DATABASE_URL, TEMPORAL_ADDRESS    use your own Postgres and Temporal
  SPANLEDGER_URL, SPANLEDGER_TOKEN  use a running server's API, with this key`;

/** The program throws instead of calling `process.exit`, so that open resources are always released. */
export function createProgram(): Command {
  const program = new Command('spanledger')
    .description('Exact, disputable chargeback for AI agents, from their OpenTelemetry spans.')
    .version(version, '-V, --version', 'print the version')
    .option('--json', 'print only JSON on standard output')
    .helpOption('-h, --help', 'print this help')
    .on('option:json', useJsonOutput)
    .configureHelp({
      showGlobalOptions: true,
      subcommandTerm: (command) => command.name(),
      visibleCommands: (command) => [...command.commands],
    })
    .configureOutput({ outputError: () => {} })
    .exitOverride()
    .addHelpText('after', HELP_FOOTER);

  for (const [group, registrars] of Object.entries(COMMAND_GROUPS)) {
    program.commandsGroup(`${group}:`);
    for (const register of registrars) register(program);
  }

  return program;
}
