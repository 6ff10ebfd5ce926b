import { type Command, Option } from 'commander';
import { UserError } from '../../common/errors.js';
import { formatPlural } from '../../common/format.js';
import { getQuoteQuantity } from '../../common/price-units.js';
import { UNITS } from '../../pricing/units.js';
import { defineCommand, parseDayArgument, parseIntegerArgument, readJsonFile, readTextFile } from '../command.js';
import { printResult } from '../output.js';
import { applyRuleChange } from '../rule-change.js';
import { runOperation } from '../session.js';
import { renderPriceList, renderRates } from '../views/prices.js';

const UNIT_OPTIONS = UNITS.map((unit) => {
  const flag = unit.replace(/[A-Z]|\d\w/g, (start) => `-${start.toLowerCase()}`);
  return {
    unit,
    option: new Option(
      `--${flag} <usd>`,
      `dollars per ${getQuoteQuantity(unit) === 1000n ? 'thousand uses' : 'million tokens'}`,
    ),
  };
});

const addScopeOptions = (ruleCommand: Command): Command =>
  ruleCommand
    .option('--host <name>', 'only for calls to this host')
    .option('--from <day>', 'the first day on which it applies (default: no start date)', parseDayArgument)
    .option('--until <day>', 'the first day on which it no longer applies', parseDayArgument);

/** Validates the rule locally first, so that invalid input starts no service and the error names the option. */
async function submitPriceRule(input: object): Promise<void> {
  const [{ priceRuleSchema }, { getRuleKey }, { parseInput }] = await Promise.all([
    import('../../pricing/rule-schema.js'),
    import('../../pricing/rule-key.js'),
    import('../../api/input.js'),
  ]);
  const rule = parseInput(priceRuleSchema, input);
  await applyRuleChange(
    (call) => call('putPrices', { rules: [rule] }),
    () => `Set ${getRuleKey(rule)}.`,
  );
}

function setRate(provider: string, model: string, options: Record<string, string>): Promise<void> {
  const { tier, aboveTokens, host, from, until } = options;
  const prices = UNIT_OPTIONS.map(({ unit, option }) => [unit, options[option.attributeName()]]).filter(
    ([, usd]) => usd,
  );
  if (prices.length === 0) throw new UserError('invalid', 'Specify at least one price, such as --input 2.50.');
  return submitPriceRule({
    kind: 'rate',
    provider,
    model,
    tier,
    aboveTokens,
    host,
    from,
    until,
    prices: Object.fromEntries(prices),
  });
}

async function importRules(path: string): Promise<void> {
  const rules = (await import('../../pricing/price-file.js')).parsePriceFile(await readTextFile(path), path);
  await applyRuleChange(
    (call) => call('putPrices', { rules }),
    (change) => `Imported ${formatPlural(change.rules, 'rule')}.`,
  );
}

const removePriceRule = (idOrKey: string): Promise<void> =>
  applyRuleChange(
    async (call) => {
      const storedRule = (await call('listPrices', {})).rules.find(
        ({ id, key }) => String(id) === idOrKey || key === idOrKey,
      );
      if (!storedRule)
        throw new UserError('not_found', `There is no price rule ${idOrKey}. See \`spanledger prices list\`.`);
      return { ...(await call('removePrice', { priceId: storedRule.id })), key: storedRule.key };
    },
    ({ key }) => `Removed ${key}.`,
  );

async function updateCatalogue(
  file: string | undefined,
  options: { fetch?: boolean; url?: string; repriceFrom?: string },
): Promise<void> {
  const data = file === undefined ? undefined : await readJsonFile(file);
  await applyRuleChange(
    (call) => call('updateCatalogue', { data, ...options }),
    ({ version, adopted }) => (adopted ? `Adopted ${version}.` : `${version} is already active.`),
  );
}

export function addPricesCommand(program: Command): void {
  const prices = defineCommand(program, 'prices', 'Show prices, and set your own rates, discounts and aliases', [
    'prices show gpt-4o',
    'prices set openai gpt-4o --input 2.10 --output 8.50',
    'prices import prices.yaml',
  ]);

  defineCommand(prices, 'list', 'List your price rules and the adopted catalogues', ['prices list']).action(async () =>
    printResult(await runOperation('listPrices', {}), renderPriceList),
  );

  defineCommand(prices, 'show <model>', "Show a model's rates, by tier and prompt size", [
    'prices show gpt-4o',
    'prices show claude-sonnet-4-5 --provider aws --day 2026-11-03',
  ])
    .option('--provider <name>', "the provider that bills the model (default: the model's maker)")
    .option('--host <name>', 'the host that is called, for regional prices and rules limited to a host')
    .option('--day <day>', 'the rates on this day (default: now)', parseDayArgument)
    .action(async (model: string, options: { provider?: string; host?: string; day?: string }) =>
      printResult(await runOperation('getPrice', { model, ...options }), renderRates),
    );

  const setCommand = defineCommand(
    prices,
    'set <provider> <model>',
    'Set your rate for a model. Units that you omit keep their price.',
    [
      'prices set openai gpt-4o --input 2.10 --output 8.50 --from 2026-11-01',
      'prices set self-hosted llama-3.3-70b --input 0.20 --output 0.35',
    ],
  );
  for (const { option } of UNIT_OPTIONS) setCommand.addOption(option);
  addScopeOptions(setCommand)
    .option('--tier <name>', 'the service tier, such as batch (default: standard)')
    .option('--above-tokens <n>', 'only for prompts larger than this', parseIntegerArgument)
    .action(setRate);

  addScopeOptions(
    defineCommand(prices, 'discount <provider>', 'Apply a percentage discount to catalogue prices', [
      'prices discount anthropic --percent 12.5',
      'prices discount azure --model gpt-4o --percent -10',
    ]),
  )
    .requiredOption('--percent <number>', 'the discount; a negative value is a surcharge')
    .option('--model <name>', 'only for this model')
    .action((provider: string, options: object) => submitPriceRule({ kind: 'discount', provider, ...options }));

  addScopeOptions(
    defineCommand(prices, 'alias <name>', 'Map a deployment name to a model or a provider', [
      'prices alias prod-chat --provider azure --model gpt-4.1-mini',
      'prices alias gpt-oss-120b --host vllm.internal --provider self-hosted',
    ]),
  )
    .option('--model <name>', 'the model that the name stands for')
    .option('--provider <name>', 'the provider that bills it')
    .action((name: string, options: object) => submitPriceRule({ kind: 'alias', name, ...options }));

  defineCommand(prices, 'import <file>', 'Add the rules of a YAML price file', ['prices import prices.yaml']).action(
    importRules,
  );

  defineCommand(prices, 'remove <rule>', 'Remove a rule, by its id or key', [
    'prices remove 3',
    'prices remove discount,anthropic',
  ]).action(removePriceRule);

  defineCommand(
    prices,
    'update [file]',
    'Adopt a newer catalogue. It reads the installed catalogue, a genai-prices data.json or a download, and changes no existing price.',
    ['prices update --fetch', 'prices update data.json --reprice-from 2026-11-01'],
  )
    .option('--fetch', 'download the current data from the prices.catalogueUrl setting')
    .option('--url <url>', 'download the data from this URL')
    .option('--reprice-from <day>', 'also reprice calls made on or after this day', parseDayArgument)
    .action(updateCatalogue);
}
