// Rewrites the generated section of docs/settings.md from the settings schema. Run it from the project root.
import { readFileSync, writeFileSync } from 'node:fs';
import { listSettings, type SettingDefinition, type SettingType } from '../src/settings/setting-definition.js';
import { SETTINGS_SCHEMA } from '../src/settings/settings-schema.js';

export const REFERENCE_PATH = 'docs/settings.md';
const START_MARKER = '<!-- Generated from src/settings/settings-schema.ts by `npm run docs`. Do not edit. -->';
const END_MARKER = '<!-- End of generated section. -->';

const formatNumber = (value: number): string => value.toLocaleString('en-US', { maximumSignificantDigits: 6 });

function formatType(type: SettingType): string {
  switch (type.kind) {
    case 'number':
    case 'integer':
      return `${type.kind}, ${type.excludesMin ? 'above ' : ''}${formatNumber(type.min)} to ${formatNumber(type.max)}`;
    case 'optional':
    case 'map':
      return `${formatType(type.value)}, or \`null\``;
    case 'list':
      return `list of up to ${type.maxLength}: ${formatType(type.item)}`;
    default:
      return type.kind;
  }
}

function formatValue(value: unknown): string {
  if (typeof value === 'number') return formatNumber(value);
  if (Array.isArray(value)) return value.map(formatValue).join(', ');
  if (typeof value === 'object' && value !== null) {
    return Object.entries(value)
      .map(([key, entry]) => `\`${key}=${entry}\``)
      .join(', ');
  }
  return value === undefined ? '' : `\`${value}\``;
}

function formatRow([name, { type, default: defaultValue, description }]: [string, SettingDefinition]): string {
  const nameCell = type.kind === 'map' ? `\`${name}\`, set as \`${name}.NAME\`` : `\`${name}\``;
  return `| ${nameCell} | ${formatType(type)} | ${formatValue(defaultValue) || 'none'} | ${description} |`;
}

function formatSections(): string {
  return Object.entries(SETTINGS_SCHEMA)
    .map(([name, member]) =>
      [
        `## ${name.charAt(0).toUpperCase()}${name.slice(1)}\n`,
        ...(member.node === 'group' ? [`${member.description}\n`] : []),
        '| Setting | Type | Default | Description |',
        '| --- | --- | --- | --- |',
        ...listSettings({ [name]: member }).map(formatRow),
      ].join('\n'),
    )
    .join('\n\n');
}

/** Returns `page` with the text between its markers regenerated. */
export function updateSettingsReference(page: string): string {
  const [start, end] = [page.indexOf(START_MARKER), page.indexOf(END_MARKER)];
  if (start < 0 || end < start) throw new Error(`${REFERENCE_PATH} must contain ${START_MARKER}, then ${END_MARKER}`);
  return `${page.slice(0, start)}${START_MARKER}\n\n${formatSections()}\n\n${page.slice(end)}`;
}

if (import.meta.main) writeFileSync(REFERENCE_PATH, updateSettingsReference(readFileSync(REFERENCE_PATH, 'utf8')));
