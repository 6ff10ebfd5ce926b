import type { Command } from 'commander';
import { formatCount } from '../../common/format.js';
import { createPrincipalOption, defineCommand, parseIntegerArgument } from '../command.js';
import { renderTable } from '../layout.js';
import { createLimitOption, printList } from '../lists.js';
import { applyRuleChange } from '../rule-change.js';
import { openSession } from '../session.js';
import { sanitizeText } from '../text.js';

interface TemplateNames {
  template?: string;
  agent?: string;
  service?: string;
}

const formatTemplateName = ({ template, agent, service }: TemplateNames): string =>
  template ?? (agent === undefined ? `every call of service ${service}` : `every call of agent ${agent}`);

export function addTemplatesCommand(program: Command): void {
  const templates = defineCommand(program, 'templates', 'Register the expected input size of prompt templates', [
    'templates register draft@3 --principal writer --max-input 6000',
    'templates list',
  ]);

  defineCommand(templates, 'list', 'List registered templates', ['templates list --principal writer'])
    .addOption(createPrincipalOption('only templates that apply to this principal'))
    .addOption(createLimitOption())
    .action(async ({ principal, limit }: { principal?: string; limit?: number }) => {
      const { call } = await openSession();
      await printList({
        fetchPage: (page) => call('listTemplates', { principal, ...page }),
        render: (items) =>
          renderTable(items, [
            { title: 'Id', cell: ({ id }) => String(id) },
            { title: 'Template', cell: formatTemplateName },
            { title: 'Principal', cell: (item) => item.principal ?? '(all)' },
            { title: 'Max input', cell: ({ maxInputTokens }) => formatCount(maxInputTokens), alignRight: true },
          ]),
        emptyMessage: 'No template is registered.',
        limit,
      });
    });

  defineCommand(
    templates,
    'register [template]',
    "Register a template. Undecided calls that it explains are released. Its name is the spans' spanledger.template.hash, or a prompt's NAME@VERSION. With --agent or --service, the spans need no attribute.",
    [
      'templates register draft@3 --principal writer --max-input 6000',
      'templates register --service writer-agent --max-input 6000',
      'templates register --agent summarizer --principal writer --max-input 2000',
    ],
  )
    .option('--agent <name>', 'match every call of the agent with this name')
    .option('--service <name>', 'match every call of the service with this service.name')
    .requiredOption('--max-input <tokens>', 'the maximum expected input tokens', parseIntegerArgument)
    .addOption(createPrincipalOption('operator only: the principal that it applies to (default: all)'))
    .action(
      (
        template: string | undefined,
        { maxInput, principal, agent, service }: TemplateNames & { maxInput: number; principal?: string },
      ) =>
        applyRuleChange(
          (call) => call('putTemplate', { template, agent, service, principal, maxInputTokens: maxInput }),
          () =>
            `Registered ${sanitizeText(formatTemplateName({ template, agent, service }))}, for up to ${formatCount(maxInput)} input tokens.`,
        ),
    );

  defineCommand(templates, 'remove', 'Remove a template', ['templates remove 3'])
    .argument('<id>', 'the id shown by `templates list`', parseIntegerArgument)
    .action((templateId: number) =>
      applyRuleChange(
        (call) => call('removeTemplate', { templateId }),
        () => `Removed template ${templateId}.`,
      ),
    );
}
