// Parses settings from the command line (`attribution.spanRatio=4`) and from YAML or JSON files.

import { parseInput } from '../api/input.js';
import type { OperationInput } from '../api/operations/index.js';
import { UserError } from '../common/errors.js';
import { parseSettingValue, toNestedChange } from '../settings/setting-names.js';
import { applySettingsChange, settingsChangeSchema } from '../settings/settings-change.js';
import { DEFAULT_SETTINGS, type Settings } from '../settings/settings-schema.js';
import { readTextFile } from './command.js';

export type SettingsChange = OperationInput<'changeSettings'>;

const validateChange = (change: unknown): SettingsChange => {
  parseInput(settingsChangeSchema, change);
  return change as SettingsChange;
};

export const buildSettingsChange = (values: readonly (readonly [name: string, value: unknown])[]): SettingsChange =>
  validateChange(toNestedChange(values));

/** Parses `NAME=VALUE` pairs, with each value converted to its setting's type. */
export const parseSettingPairs = (pairs: readonly (readonly [name: string, text: string])[]): SettingsChange =>
  buildSettingsChange(pairs.map(([name, text]) => [name, parseSettingValue(name, text)]));

/** Also accepts the output of `settings show --json`. */
export async function readSettingsFile(path: string): Promise<SettingsChange> {
  const [text, { parse }] = await Promise.all([readTextFile(path), import('yaml')]);
  try {
    const document = parse(text, { logLevel: 'error' });
    return validateChange(document?.settings ?? document);
  } catch (error) {
    throw new UserError('invalid', `Cannot read ${path}: ${(error as Error).message.split('\n')[0]}`);
  }
}

/** Applies `changes` in order to the default settings. */
export const applyChangesToDefaults = (changes: SettingsChange[]): Settings =>
  changes.reduce<Settings>(
    (settings, change) => applySettingsChange(settings, parseInput(settingsChangeSchema, change)),
    DEFAULT_SETTINGS,
  );
