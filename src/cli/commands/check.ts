import type { Command } from 'commander';
import type { PriceRule } from '../../pricing/price-rules.js';
import { addCheckSourceOptions, type CheckSourceOptions, resolveCheckSource } from '../check-source.js';
import { collectRepeated, defineCommand, parseIntegerArgument, parsePairArgument, readTextFile } from '../command.js';
import { createLimitOption } from '../lists.js';
import { printDiagnostic, printResult } from '../output.js';
import { createProgressBar } from '../progress.js';
import { createByOption, createWhereOption, resolveRowLimit } from '../spend-options.js';
import { renderReport } from '../views/report.js';
import { renderBreakdown } from '../views/spend.js';

type Pairs = [string, string][];

interface CheckOptions extends CheckSourceOptions {
  by?: string[];
  where?: string[];
  limit?: number;
  prices?: string;
  settings?: string;
  set?: Pairs;
  principalAttribute?: string;
  service?: Pairs;
  template?: [string, number][];
  agentTemplate?: [string, number][];
  serviceTemplate?: [string, number][];
}

// These two functions import zod dynamically, so that a check with no options does not load it.

async function loadPriceRules({ prices: path }: CheckOptions): Promise<PriceRule[]> {
  if (path === undefined) return [];
  const [text, { parsePriceFile }, { getRuleWarnings }, { createPriceBook }, { loadBundledCatalogue }] =
    await Promise.all([
      readTextFile(path),
      import('../../pricing/price-file.js'),
      import('../../pricing/rule-warnings.js'),
      import('../../pricing/price-book.js'),
      import('../../pricing/catalogue.js'),
    ]);
  const rules = parsePriceFile(text, path);
  const book = createPriceBook([{ catalogue: await loadBundledCatalogue(), adoptedUs: 0 }], rules);
  for (const warning of getRuleWarnings(book, rules, Date.now() * 1000)) printDiagnostic(`warning: ${warning}`);
  return rules;
}

async function loadCheckSettings({ settings: path, set = [], principalAttribute, service = [] }: CheckOptions) {
  const pairs: Pairs = [
    ...set,
    ...service.map(([name, owner]): Pairs[number] => [`principals.services.${name}`, owner]),
  ];
  if (principalAttribute) pairs.push(['principals.attribute', principalAttribute]);
  if (path === undefined && pairs.length === 0) return undefined;
  const { parseSettingPairs, readSettingsFile, applyChangesToDefaults } = await import('../settings-input.js');
  const optionChange = parseSettingPairs(pairs);
  return applyChangesToDefaults(path === undefined ? [optionChange] : [await readSettingsFile(path), optionChange]);
}

function parseTemplateArgument(text: string): [string, number] {
  const [name, tokens] = parsePairArgument(text);
  return [name, parseIntegerArgument(tokens)];
}

async function runCheck(files: string[], options: CheckOptions): Promise<void> {
  const readSource = await resolveCheckSource(files, options);
  const [{ checkBatches, checkFiles }, { sanitizeLabel }, prices, settings] = await Promise.all([
    import('../../check/check-files.js'),
    import('../../common/label.js'),
    loadPriceRules(options),
    loadCheckSettings(options),
  ]);
  const limitsBySelector = {
    template: options.template,
    agent: options.agentTemplate,
    service: options.serviceTemplate,
  };
  const templates = Object.entries(limitsBySelector).flatMap(([selector, limits = []]) =>
    limits.map(([name, maxInputTokens]) => ({ principal: undefined, [selector]: sanitizeLabel(name), maxInputTokens })),
  );
  const onProgress = createProgressBar('Reading');
  const { by = [], where = [] } = options;
  const limit = Math.max(1, resolveRowLimit(options.limit));
  const rules = { prices, settings, templates, spend: by.length + where.length > 0 ? { by, where, limit } : undefined };
  const { report, received, spend } = readSource
    ? await checkBatches(readSource(onProgress), rules)
    : await checkFiles(files, { ...rules, onProgress });
  if (spend) return printResult(spend, (result) => renderBreakdown(by, result));
  await printResult(report, (result) =>
    renderReport(result, { stored: false, duplicateCount: received - report.spans }),
  );
}

export function addCheckCommand(program: Command): void {
  const check = defineCommand(
    program,
    'check [files...]',
    'Print the report for span files or a range of a store, without storing anything. It needs no services. It reads OTLP (JSON or protobuf), Jaeger, Tempo and Langfuse exports, plain or compressed, directories, and - for standard input.',
    [
      'check traces.jsonl',
      'check exports/ --prices prices.yaml --principal-attribute team',
      'check traces.jsonl --service checkout-api=payments',
      'check traces.jsonl --set dimensions.feature=app.feature --by feature,model',
      'check traces.jsonl --set attribution.spanRatio=5',
      'check --type clickhouse --url http://clickhouse:8123 --from 2026-11-01 --to 2026-12-01',
      'cat *.jsonl | spanledger check - --json',
    ],
  )
    .option('--prices <file>', 'your own rates, discounts and aliases, in YAML')
    .option('--principal-attribute <name>', 'the attribute that names the principal')
    .option(
      '--service <name=principal>',
      'assign a service to a principal; repeatable',
      collectRepeated(parsePairArgument),
    )
    .option(
      '--template <name=tokens>',
      "a template's maximum input tokens; repeatable",
      collectRepeated(parseTemplateArgument),
    )
    .option(
      '--agent-template <name=tokens>',
      "the maximum input tokens of an agent's calls; repeatable",
      collectRepeated(parseTemplateArgument),
    )
    .option(
      '--service-template <name=tokens>',
      "the maximum input tokens of a service's calls; repeatable",
      collectRepeated(parseTemplateArgument),
    )
    .option('--set <name=value>', 'override a setting; repeatable', collectRepeated(parsePairArgument))
    .option('--settings <file>', 'settings in YAML or JSON; other options override them')
    .addOption(createByOption('instead of the report, print cost grouped by these'))
    .addOption(createWhereOption())
    .addOption(createLimitOption());
  addCheckSourceOptions(check).action(runCheck);
}
