import { type Command, Option } from 'commander';
import type { OperationInput, OperationOutput } from '../../api/operations/index.js';
import { UserError } from '../../common/errors.js';
import { formatCount, formatPlural } from '../../common/format.js';
import { DELIVERY_STATES, WEBHOOK_FORMATS } from '../../database/notification-tables.js';
import { defineCommand, parseIntegerArgument, readTextFile } from '../command.js';
import { renderTable, wrapText } from '../layout.js';
import { joinBlocks, type Lines, printResult } from '../output.js';
import { fetchAllPages, openSession, runOperation } from '../session.js';
import { bold, formatCommand, formatTimestamp } from '../text.js';

type NewWebhook = OperationInput<'addWebhook'>;

const collectEventTypes = (value: string, previous: string[] = []): string[] => [
  ...previous,
  ...value.split(/\s*,\s*/),
];

const createRecentLimitOption = () =>
  new Option('--limit <number>', 'the maximum number to list').argParser(parseIntegerArgument).default(50);

const renderSecret = (intro: string, secret: string | undefined): Lines =>
  secret ? joinBlocks(wrapText(`${intro} Its secret is shown only once:`), `  ${bold(secret)}`) : wrapText(intro);

const renderWebhooks = (webhooks: OperationOutput<'listWebhooks'>['items']): Lines =>
  webhooks.length === 0
    ? 'There are no webhooks.'
    : renderTable(webhooks, [
        { title: 'Webhook', cell: (webhook) => webhook.id },
        { title: 'Principal', cell: (webhook) => webhook.principal ?? '' },
        { title: 'Label', cell: (webhook) => webhook.label ?? '' },
        { title: 'Sends to', cell: (webhook) => webhook.origin + (webhook.disabledAt ? ' (disabled)' : '') },
        { title: 'Format', cell: (webhook) => webhook.format },
        { title: 'Types', cell: (webhook) => webhook.types?.join(', ') ?? 'all' },
        { title: 'Pending', cell: (webhook) => formatCount(webhook.pending), alignRight: true },
        { title: 'Failed', cell: (webhook) => formatCount(webhook.failed), alignRight: true },
      ]);

const renderDeliveries = (deliveries: OperationOutput<'listDeliveries'>['items']): Lines =>
  deliveries.length === 0
    ? 'There are no deliveries.'
    : renderTable(deliveries, [
        { title: 'Event', cell: (delivery) => delivery.eventId },
        { title: 'Type', cell: (delivery) => delivery.type },
        { title: 'State', cell: (delivery) => delivery.state },
        { title: 'Attempts', cell: (delivery) => formatCount(delivery.attempts), alignRight: true },
        { title: 'Last response', cell: (delivery) => delivery.answer ?? '' },
        { title: 'Next attempt', cell: ({ nextAttemptAt }) => (nextAttemptAt ? formatTimestamp(nextAttemptAt) : '') },
      ]);

const renderEvents = (events: OperationOutput<'listEvents'>['items']): Lines =>
  events.length === 0
    ? 'There are no events.'
    : renderTable(events, [
        { title: 'Time', cell: (event) => formatTimestamp(event.timestamp) },
        { title: 'Type', cell: (event) => event.type },
        { title: 'About', cell: ({ data }) => String(data.caseId ?? data.id ?? data.principal ?? '') },
        { title: 'Event', cell: (event) => event.id },
      ]);

export function addWebhooksCommand(program: Command): void {
  const webhooks = defineCommand(program, 'webhooks', 'Send events to webhooks, chat channels and e-mail addresses', [
    'webhooks add https://ops.example.com/hooks/spanledger',
    'webhooks list',
  ]);

  defineCommand(webhooks, 'add <url>', 'Send future events to a URL. With -, the URL is read from standard input.', [
    'webhooks add https://ops.example.com/hooks/spanledger',
    'webhooks add mailto:search-leads@example.com --principal search',
    'webhooks add - --format slack --types CaseOpened,CaseEscalated < slack-url.txt',
  ])
    .addOption(new Option('--format <format>', 'signed JSON, a chat message or an e-mail').choices(WEBHOOK_FORMATS))
    .option('--types <types>', 'only these event types, separated by commas', collectEventTypes)
    .option('--principal <name>', "only this principal's cases, statements and budgets")
    .option('--label <text>', 'a description of the webhook')
    .action(async (urlArgument: string, options: Omit<NewWebhook, 'url'>) => {
      const url = urlArgument === '-' ? (await readTextFile(urlArgument)).trim() : urlArgument;
      await printResult(await runOperation('addWebhook', { url, ...options }), ({ id, origin, secret }) =>
        joinBlocks(
          renderSecret(`Webhook ${id} sends events to ${origin} while \`spanledger serve\` runs.`, secret),
          `Try it with ${formatCommand(`webhooks test ${id}`)}`,
        ),
      );
    });

  defineCommand(webhooks, 'list', 'List webhooks, with their pending and failed deliveries', ['webhooks list']).action(
    async () => printResult((await runOperation('listWebhooks', {})).items, renderWebhooks),
  );

  defineCommand(webhooks, 'test <webhook>', 'Send a test event now', ['webhooks test W1']).action(
    async (webhookId: string) => {
      const testResult = await runOperation('testWebhook', { webhookId });
      if (!testResult.delivered)
        throw new UserError('unavailable', `Webhook ${webhookId} failed: ${testResult.answer}.`);
      await printResult(testResult, ({ answer }) => `Webhook ${webhookId} responded with ${answer}.`);
    },
  );

  defineCommand(webhooks, 'deliveries <webhook>', 'List deliveries, newest first', [
    'webhooks deliveries W1 --state failed',
  ])
    .addOption(new Option('--state <state>', 'only deliveries in this state').choices(DELIVERY_STATES))
    .addOption(createRecentLimitOption())
    .action(async (webhookId: string, { state, limit }: OperationInput<'listDeliveries'>) => {
      const { call } = await openSession();
      await printResult(
        await fetchAllPages((page) => call('listDeliveries', { webhookId, state, ...page }), limit),
        renderDeliveries,
      );
    });

  defineCommand(webhooks, 'retry <webhook>', 'Retry all pending and failed deliveries now', [
    'webhooks retry W1',
  ]).action(async (webhookId: string) => {
    await printResult(
      await runOperation('retryWebhook', { webhookId }),
      ({ deliveries }) => `${formatPlural(deliveries, 'delivery', 'deliveries')} will be tried again.`,
    );
  });

  defineCommand(
    webhooks,
    'rotate <webhook>',
    'Replace the signing secret. For one day, deliveries are signed with both secrets.',
    ['webhooks rotate W1'],
  ).action(async (webhookId: string) => {
    await printResult(await runOperation('rotateWebhook', { webhookId }), ({ id, secret }) =>
      renderSecret(`For a day, webhook ${id} signs with its old secret as well as the new.`, secret),
    );
  });

  defineCommand(webhooks, 'remove <webhook>', 'Remove a webhook', ['webhooks remove W1']).action(
    async (webhookId: string) => {
      await printResult(await runOperation('removeWebhook', { webhookId }), ({ id }) => `Webhook ${id} is removed.`);
    },
  );

  defineCommand(program, 'events', 'List recent events, newest first', ['events', 'events --type CaseOpened --json'])
    .option('--type <type>', 'only events of this type')
    .addOption(createRecentLimitOption())
    .action(async ({ type, limit }: OperationInput<'listEvents'>) => {
      const { call } = await openSession();
      await printResult(await fetchAllPages((page) => call('listEvents', { type, ...page }), limit), renderEvents);
    });
}
