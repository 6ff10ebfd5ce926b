import { expect, test, vi } from 'vitest';
import { parseUsdArgument } from '../../src/cli/command.js';
import { createProgram } from '../../src/cli/program.js';
import { createUsdFormatter } from '../../src/common/money.js';
import { runCli } from '../support/services.js';
import { writeTemporaryFile } from './support.js';

const flattenCommands = (command) => [command, ...command.commands.flatMap(flattenCommands)];
const getCommandPath = (command) =>
  command.parent ? `${getCommandPath(command.parent)} ${command.name()}` : command.name();

function getExamples(command): string[] {
  let help = '';
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  return help.split('Examples:\n')[1]?.split('\n\n')[0].trimEnd().split('\n') ?? [];
}

/** Returns the arguments that the shell would pass to `spanledger`. */
function parseExampleArguments(example: string): string[] {
  const line = /spanledger (.*?)(?: [|<>#] |$)/.exec(example)[1];
  return line.match(/"[^"]*"|'[^']*'|\S+/g).map((word) => word.replace(/^["']|["']$/g, ''));
}

const commands = flattenCommands(createProgram()).slice(1);

test.each(commands.map((command) => [getCommandPath(command), command]))(
  '%s has examples that it accepts',
  async (_, command) => {
    const examples = getExamples(command);
    expect(examples.length).toBeGreaterThan(0);
    for (const example of examples) {
      const program = createProgram();
      const action = vi.fn();
      for (const subcommand of flattenCommands(program).slice(1)) subcommand.action(action);
      await program.parseAsync(parseExampleArguments(example), { from: 'user' });
      expect(action, example).toHaveBeenCalledOnce();
    }
  },
);

test('--help loads no library but commander', async () => {
  const hooks = writeTemporaryFile(
    'hooks.mjs',
    `import { writeSync } from 'node:fs';
    export const load = (url, context, next) => (writeSync(2, url + '\\n'), next(url, context));`,
  );
  const register = writeTemporaryFile('register.mjs', `(await import('node:module')).register('file://${hooks}');`);
  const { code, stdout, stderr } = await runCli(['--help'], { NODE_OPTIONS: `--import ${register}` });
  expect({ code, usage: stdout.startsWith('Usage: spanledger') }).toEqual({ code: 0, usage: true });
  expect(new Set(stderr.match(/(?<=node_modules\/)[^/]+/g))).toEqual(new Set(['commander']));
});

test('parses amounts in the format that tables print, and rejects a decimal comma', () => {
  expect(['$1,234.50', '.5', '0.000000000001', '12'].map(parseUsdArgument)).toEqual([
    '1234.50',
    '0.5',
    '0.000000000001',
    '12',
  ]);
  for (const text of ['1,50', '1,500', '-1', '1e3', '', '0.0000000000001'])
    expect(() => parseUsdArgument(text)).toThrow();
});

test('formats related amounts with the same precision', () => {
  expect(['0.1075', '0.007', '0.00000001'].map(createUsdFormatter('0.1145'))).toEqual([
    '$0.1075',
    '$0.0070',
    '$0.00000001',
  ]);
  expect(['1234.567', '-0.5', '0.004', '0'].map(createUsdFormatter('2000'))).toEqual([
    '$1,234.57',
    '-$0.50',
    '$0.004',
    '$0.00',
  ]);
});
