import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { type Command, type CommandOptions, InvalidArgumentError, Option } from 'commander';
import { UserError } from '../common/errors.js';
import { PERIOD_PATTERN } from '../common/time.js';
import { decodeUtf8 } from '../common/utf8.js';

const examplesByCommand = new WeakMap<Command, readonly string[]>();

/** Returns the shell command lines shown in the command's help. */
export const getCommandExamples = (command: Command): readonly string[] => examplesByCommand.get(command) ?? [];

/**
 * Adds a command, such as `show <id>`. The first sentence of `description` is its summary. Each example is the text
 * after `spanledger`, unless it contains that word itself.
 */
export function defineCommand(
  parent: Command,
  usage: string,
  description: string,
  examples: readonly string[],
  options?: CommandOptions,
): Command {
  const exampleLines = examples.map((example) =>
    /(^| )spanledger /.test(example) ? example : `spanledger ${example}`,
  );
  const command = parent
    .command(usage, options)
    .summary(description.split('. ')[0] ?? description)
    .description(description)
    .addHelpText('after', ['\nExamples:', ...exampleLines].join('\n  '));
  examplesByCommand.set(command, exampleLines);
  return command;
}

export const createPatternParser = (pattern: RegExp, errorMessage: string) => (value: string) => {
  if (!pattern.test(value)) throw new InvalidArgumentError(errorMessage);
  return value;
};

// Argument and option parsers. They reject invalid input before any service starts.

export const parsePeriodArgument = createPatternParser(PERIOD_PATTERN, 'Expected a month as YYYY-MM, such as 2026-11.');
export const parseDayArgument = createPatternParser(
  /^\d{4}-\d\d-\d\d$/,
  'Expected a day as YYYY-MM-DD, such as 2026-11-03.',
);
export const parseTraceIdArgument = createPatternParser(
  /^[\da-f]{32}$/i,
  'Expected a trace id of 32 hexadecimal digits.',
);
export const parseSpanIdArgument = createPatternParser(
  /^[\da-f]{16}$/i,
  'Expected a span id of 16 hexadecimal digits.',
);
export const parseIntegerArgument = (value: string): number =>
  Number(createPatternParser(/^\d{1,15}$/, 'Expected a non-negative integer.')(value));

/** Also accepts the format that tables print, such as `$1,234.50`. */
export const parseUsdArgument = (value: string): string =>
  createPatternParser(
    /^(\d{1,18}|\d{1,3}(,\d{3})+(?=\.))(\.\d{1,12})?$/,
    'Expected an amount in dollars with at most 12 decimal places, such as 12.50.',
  )(value.replace(/^\$/, '').replace(/^\./, '0.')).replaceAll(',', '');

export const collectRepeated =
  <T>(parse: (value: string) => T) =>
  (value: string, previous: T[] = []): T[] => [...previous, parse(value)];

/** Splits `NAME=VALUE` at the last equals sign. */
export function parsePairArgument(value: string): [string, string] {
  const separatorIndex = createPatternParser(/^.+=/s, 'Expected NAME=VALUE.')(value).lastIndexOf('=');
  return [value.slice(0, separatorIndex), value.slice(separatorIndex + 1)];
}

export const createPeriodOption = (description = 'only this month'): Option =>
  new Option('--period <month>', `${description}, such as 2026-11`).argParser(parsePeriodArgument);

export const createPrincipalOption = (description: string): Option => new Option('--principal <name>', description);

/** Reads a whole file into memory, or standard input if `path` is `-`. */
export async function readTextFile(path: string): Promise<string> {
  try {
    return decodeUtf8(path, await (path === '-' ? buffer(process.stdin) : readFile(path)));
  } catch (cause) {
    if (cause instanceof UserError) throw cause;
    const reason = /^[A-Z]+: ([^,]+)/.exec((cause as Error).message)?.[1] ?? (cause as Error).message;
    throw new UserError('invalid', `Cannot read ${path}: ${reason}`);
  }
}

export async function readJsonFile(path: string): Promise<unknown> {
  const content = await readTextFile(path);
  try {
    return JSON.parse(content);
  } catch {
    // The parser's message quotes the file's content, which may be a private key.
    throw new UserError('invalid', `Cannot read ${path}: invalid JSON`);
  }
}
