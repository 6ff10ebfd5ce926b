import type { Command } from 'commander';
import type { OperationOutput } from '../../api/operations/index.js';
import { collectRepeated, defineCommand, parsePairArgument } from '../command.js';
import { renderTable, wrapText } from '../layout.js';
import { joinBlocks, printResult } from '../output.js';
import { openSession, runOperation } from '../session.js';
import type { SettingsChange } from '../settings-input.js';
import { bold, dim, formatTimestamp, sanitizeText } from '../text.js';

const importSettingNames = () => import('../../settings/setting-names.js');
const importSettingsInput = () => import('../settings-input.js');

const formatSettingValue = (value: unknown): string =>
  (typeof value === 'number' ? String(Number(value.toPrecision(6))) : [value].flat().join(',')) || '(none)';

async function printSettings(): Promise<void> {
  const [current, { flattenSettings }] = await Promise.all([runOperation('getSettings', {}), importSettingNames()]);
  await printResult(current, ({ settings, defaults: defaultSettings, version, changedAt, changedBy }) => {
    const defaults = flattenSettings(defaultSettings);
    const rows = [...flattenSettings(settings)].map(([name, value]) => {
      const [text, defaultText] = [formatSettingValue(value), formatSettingValue(defaults.get(name))];
      return text === defaultText ? { name, text, defaultText: '' } : { name, text: bold(text), defaultText };
    });
    return joinBlocks(
      renderTable(rows, [
        { title: 'Setting', cell: (row) => row.name },
        { title: 'Value', cell: (row) => row.text },
        { title: 'Default', cell: (row) => row.defaultText },
      ]),
      dim(`Version ${version}, set by ${changedBy} at ${formatTimestamp(changedAt)}`),
    );
  });
}

async function submitSettingsChange(change: SettingsChange): Promise<void> {
  const [{ call }, { flattenSettings }] = await Promise.all([openSession(), importSettingNames()]);
  const before = flattenSettings((await call('getSettings', {})).settings);
  await printResult(await call('changeSettings', change), ({ settings }: OperationOutput<'changeSettings'>) => {
    const after = flattenSettings(settings);
    const rows = [...new Set([...before.keys(), ...after.keys()])]
      .map((name) => ({ name, from: formatSettingValue(before.get(name)), to: formatSettingValue(after.get(name)) }))
      .filter(({ from, to }) => from !== to);
    if (rows.length === 0) return 'Nothing changed.';
    return joinBlocks(
      renderTable(rows, [
        { title: 'Setting', cell: (row) => sanitizeText(row.name) },
        { title: 'Before', cell: (row) => sanitizeText(row.from) },
        { title: 'After', cell: (row) => row.to },
      ]),
      wrapText(
        'The change applies from now on. A trace that was already evaluated keeps the settings that it was evaluated with.',
      ),
    );
  });
}

export function addSettingsCommand(program: Command): void {
  const settings = defineCommand(program, 'settings', 'Show and change thresholds, timings and principal naming', [
    'settings show',
    'settings set attribution.spanRatio=4',
  ]);

  defineCommand(settings, 'show', 'Show every setting', ['settings show', 'settings show --json > settings.json'])
    .alias('list')
    .action(printSettings);

  defineCommand(settings, 'set', 'Change settings. Separate the items of a list with commas.', [
    'settings set attribution.spanRatio=4 periods.requireApproval=true',
    'settings set principals.attribute=team',
    'settings set principals.services.checkout-api=payments',
    'settings set cases.reminderHours=48,12',
  ])
    .argument('<name=value...>', 'a name from `settings show`, and its value', collectRepeated(parsePairArgument))
    .action(async (pairs: [string, string][]) => {
      const { parseSettingPairs } = await importSettingsInput();
      await submitSettingsChange(parseSettingPairs(pairs));
    });

  defineCommand(settings, 'reset <names...>', 'Reset settings to their defaults', [
    'settings reset attribution.spanRatio',
  ]).action(async (names: string[]) => {
    const [{ buildSettingsChange }, { getSettingDefault }] = await Promise.all([
      importSettingsInput(),
      importSettingNames(),
    ]);
    await submitSettingsChange(buildSettingsChange(names.map((name) => [name, getSettingDefault(name)])));
  });

  defineCommand(settings, 'import <file>', 'Apply the settings in a YAML or JSON file', [
    'settings import settings.yaml',
  ]).action(async (path: string) => submitSettingsChange(await (await importSettingsInput()).readSettingsFile(path)));
}
