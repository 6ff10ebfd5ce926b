// Rewrites the command reference in docs/cli.md from the command definitions. The text around it is left unchanged.
import { readFileSync, writeFileSync } from 'node:fs';
import type { Command, Option } from 'commander';
import { getCommandExamples } from '../src/cli/command.js';
import { createProgram } from '../src/cli/program.js';

const START_MARKER = '<!-- BEGIN GENERATED: edit src/cli/commands, then run `npm run docs` -->';
const END_MARKER = '<!-- END GENERATED -->';

const getCommandPath = (command: Command): string =>
  command.parent?.parent ? `${getCommandPath(command.parent)} ${command.name()}` : command.name();

/** Escapes Markdown syntax outside code spans. */
const escapeMarkdown = (text: string): string =>
  text.replace(/`[^`]*`|[*<]/g, (match) => (match.startsWith('`') ? match : `\\${match}`));

const endSentence = (text: string): string => (text.endsWith('.') ? text : `${text}.`);

function formatUsage(command: Command): string {
  const argumentTerms = command.registeredArguments.map((argument) => {
    const name = `${argument.name()}${argument.variadic ? '...' : ''}`;
    return argument.required ? `<${name}>` : `[${name}]`;
  });
  return [getCommandPath(command), ...argumentTerms].join(' ');
}

function formatOption(command: Command, option: Option): string {
  const description = command.createHelp().optionDescription(option).replaceAll('"', '');
  return `- \`${option.flags}\`${option.mandatory ? ' (required)' : ''}: ${escapeMarkdown(description)}`;
}

/** Returns the paragraphs for a command and its subcommands. */
function formatCommand(command: Command): string[] {
  const { options, commands: subcommands } = command;
  return [
    `**\`${formatUsage(command)}\`**: ${escapeMarkdown(endSentence(command.description()))}`,
    options.map((option) => formatOption(command, option)).join('\n'),
    ...subcommands.flatMap(formatCommand),
  ].filter(Boolean);
}

const formatSection = (command: Command): string[] => [
  `### ${command.name()}`,
  ['```sh', ...getCommandExamples(command), '```'].join('\n'),
  ...formatCommand(command),
];

function formatReference(program: Command): string {
  const groups = Map.groupBy(program.commands, (command) => command.helpGroup().replace(/:$/, ''));
  const indexRows = [...groups].map(([group, commands]) => {
    const links = commands.map((command) => `[\`${command.name()}\`](#${command.name()})`);
    return `| ${group} | ${links.join(', ')} |`;
  });
  const index = ['| Group | Commands |', '| --- | --- |', ...indexRows].join('\n');
  return [index, ...program.commands.flatMap(formatSection)].join('\n\n');
}

/** Returns `page` with the text between the markers regenerated. */
export function updateCliReference(page: string): string {
  const [start, end] = [page.indexOf(START_MARKER), page.indexOf(END_MARKER)];
  if (start < 0 || end < start) throw new Error(`docs/cli.md must contain ${START_MARKER} and then ${END_MARKER}`);
  return `${page.slice(0, start)}${START_MARKER}\n\n${formatReference(createProgram())}\n\n${page.slice(end)}`;
}

if (import.meta.main) {
  const pageUrl = new URL('docs/cli.md', import.meta.resolve('spanledger/package.json'));
  writeFileSync(pageUrl, updateCliReference(readFileSync(pageUrl, 'utf8')));
}
